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
expect 'a\nlog\nlog.1' 'echo a > log; sh /app/rotate.sh log 2; cat log log.1; ls'
expect 'b\na' 'echo b > log; sh /app/rotate.sh log 2; cat log.1 log.2'
expect 'c\nb\nlog\nlog.1\nlog.2' 'echo c > log; sh /app/rotate.sh log 2; cat log.1 log.2; ls'

echo $reward > /logs/verifier/reward.txt
