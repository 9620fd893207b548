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
printf '[web]\nport = 80\nurl=/a?b=c\n[db]\n;port = 1\nports = 2\n  port =  5432 \nname=\n' > a.ini
expect '80' 'sh /app/ini.sh a.ini web port'
expect '5432' 'sh /app/ini.sh a.ini db port'
expect '/a?b=c' 'sh /app/ini.sh a.ini web url'
expect '1' 'sh /app/ini.sh a.ini db url; echo $?'
expect '0' 'sh /app/ini.sh a.ini db name > /dev/null; echo $?'

echo $reward > /logs/verifier/reward.txt
