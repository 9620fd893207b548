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
printf 'id,customer,amount\n1,bo,4.50\n2,al,10\n3,bo,0.25\n' > plain.csv
printf 'amount,id,customer\r\n5,1,cy d\r\n-1.5,2,cy d\r\n' > moved.csv
echo 'customer,amount' > empty.csv
expect 'al,10.00\nbo,4.75' 'sh /app/totals.sh plain.csv'
expect 'cy d,3.50' 'sh /app/totals.sh moved.csv'
expect '' 'sh /app/totals.sh empty.csv'

echo $reward > /logs/verifier/reward.txt
