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
mkdir db
for number in 2 11; do echo "echo $number" > db/$number-step.sh; done
expect '2\n11\n0' 'sh /app/migrate.sh db; echo $?'
echo 'echo 1' > db/1-step.sh
echo 'exit 3' > db/12-bad.sh
echo 'echo 13' > db/13-step.sh
expect '1\n1' 'sh /app/migrate.sh db; echo $?'
expect '2-step.sh\n11-step.sh\n1-step.sh' 'cat db/applied'

echo $reward > /logs/verifier/reward.txt
