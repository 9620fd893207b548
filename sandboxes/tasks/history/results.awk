# Reads a test runner's output. Prints "P id" for each passed test, "F id" for each failed one, and
# "S id" for each passed test that lives in a source file, which another solution need not have.
function record(name, status,    i, id) {
  sub(/ +\(?[0-9.]+ ?m?s\)?$/, "", name)
  for (i = 1; i <= length(name); i++) id = (id * 131 + codes[substr(name, i, 1)]) % 999999937
  if (results[id + 0] != "F") results[id + 0] = status
}
function record_pytest(name, status) {
  sub(/ - .*/, "", name)
  record(name, status == "P" && name !~ /^[^:]*test/ ? "S" : status)
}
BEGIN { for (i = 1; i < 256; i++) codes[sprintf("%c", i)] = i }
{ gsub(/\033\[[0-9;]*[A-Za-z]|\r/, ""); sub(/^[ \t]+/, ""); line = $0 }

# pytest
/^(PASSED|FAILED|ERROR) [^ ]+(\.py|::)/ { sub(/^[A-Z]+ /, "", line); record_pytest(line, $1 == "PASSED" ? "P" : "F"); next }
/^SUBFAIL.* [^ ]+::/ { match(line, /[^ ]+::/); record_pytest(substr(line, RSTART), "F"); next }
/^[^ ]+::.* PASSED( +\[ *[0-9]+%\])?$/ { sub(/ PASSED[^A-Z]*$/, "", line); record_pytest(line, "P"); next }
# unittest
/^(FAIL|ERROR): [^ ]+ \(/ { record($2 " " $3, "F"); next }
/^[^ ]+ \([^ ]+\) \.\.\. ok$/ { record($1 " " $2, "P"); next }
# go test
/^--- (PASS|FAIL): / { record($3, $2 == "PASS:" ? "P" : "F"); has_go_failure += $2 == "FAIL:"; next }
/^FAIL\t/ { if (!has_go_failure) record($2, "F"); has_go_failure = 0; next }
# cargo test
/^(Running|Doc-tests) / { is_inline = $1 == "Doc-tests" || $2 == "unittests"; next }
/^test .* \.\.\. (ok|FAILED)$/ {
  sub(/( \(line [0-9]+\).*)? \.\.\. [a-zA-Z]+$/, "", line)
  record(line, $NF != "ok" ? "F" : is_inline ? "S" : "P"); next
}
/^error: could not compile/ { record("compilation", "F"); next }
# TAP
/^(not )?ok [0-9]+/ {
  if (tolower(line) ~ /# (skip|todo)/) next
  sub(/^(not )?ok [0-9]+( -)? */, "", line); sub(/ +# time=.*/, "", line)
  record(line, $1 == "ok" ? "P" : "F"); next
}
# Mocha, Jest, Vitest, AVA and node:test
/^(✓|✔|√) / { sub(/^[^ ]+ /, "", line); record(line, "P"); next }
/^(✕|✖|×|✘|●|FAIL|[0-9]+\)) / { sub(/^[^ ]+ +/, "", line); if (line != "Console") record(line, "F") }

END { for (id in results) print results[id], id }
