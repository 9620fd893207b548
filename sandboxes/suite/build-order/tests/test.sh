#!/bin/sh
reward=1

# The agent's code runs as nobody, who cannot read the tests or change the verifier's programs.
chmod 700 /tests
umask 0
run_unprivileged() { timeout -s KILL 5 su -s /bin/sh nobody -c "$1" 2>/dev/null; }

# expect OUTPUT COMMAND
expect() {
  got=$(run_unprivileged "$2"; run_unprivileged 'kill -KILL -1')
  [ "$got" = "$(printf '%b' "$1")" ] || { reward=0; echo "Failed: $2"; }
}

cd "$(mktemp -d)" && chmod 777 . || exit
printf 'app: lib ui\nui: lib\ndocs:\n' > simple
printf 'a: z\nb:\nz: c\n' > chain
printf 'a: b\nb: c\nc: a\n' > cycle
expect 'docs\nlib\nui\napp' 'sh /app/order.sh simple'
expect 'b\nc\nz\na' 'sh /app/order.sh chain'
expect '1' 'sh /app/order.sh cycle > /dev/null; echo $?'

echo $reward > /logs/verifier/reward.txt
