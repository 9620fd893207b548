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
expect 'x\nx\nx\n7' 'sh /app/retry.sh 3 sh -c "echo x; exit 7"; echo $?'
expect 'a  b\n0' 'sh /app/retry.sh 3 echo "a  b"; echo $?'
expect 'x\nx\n0' 'sh /app/retry.sh 5 sh -c "echo x; [ -e f ] || ! touch f"; echo $?'

echo $reward > /logs/verifier/reward.txt
