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
mkdir "my notes" empty
touch "my notes/a b.txt" "my notes/c.txt" "my notes/d.log"
expect 'a b.txt\nc.txt' 'sh /app/backup.sh "my notes" "safe/old copy"; ls "safe/old copy"'
expect '0' 'sh /app/backup.sh empty out; echo $?; ls out'

echo $reward > /logs/verifier/reward.txt
