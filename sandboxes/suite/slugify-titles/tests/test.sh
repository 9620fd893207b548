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
printf 'Hello, World!\n  -- C++ & you --\nhello world\nHELLO_WORLD\nv2.0\n' > titles
expect 'hello-world\nc-you\nhello-world-2\nhello-world-3\nv2-0' 'sh /app/slug.sh < titles'

echo $reward > /logs/verifier/reward.txt
