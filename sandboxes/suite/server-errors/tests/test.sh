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
hit() { echo "192.0.2.1 - - [02/Jan/2027:10:00:00 +0000] \"GET $1 HTTP/1.1\" $2 500" >> log; }
for number in $(seq 10); do hit "/z?page=$number" 503; hit /fine 200; done
for path in /c /b /c /b /a; do hit $path 500; done
hit /a 404
expect '10 /z\n2 /b\n2 /c' 'sh /app/errors.sh log'

echo $reward > /logs/verifier/reward.txt
