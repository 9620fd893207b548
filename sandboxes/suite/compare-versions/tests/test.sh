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
expect 0 'sh /app/newer.sh 1.10 1.9; echo $?'
expect 1 'sh /app/newer.sh 1.9 1.10; echo $?'
expect 1 'sh /app/newer.sh 2.0.0 2; echo $?'
expect 0 'sh /app/newer.sh 2.0.0.1 2; echo $?'
expect 0 'sh /app/newer.sh 10 9.9.9; echo $?'
expect 1 'sh /app/newer.sh 1.2.3 1.2.3; echo $?'

echo $reward > /logs/verifier/reward.txt
