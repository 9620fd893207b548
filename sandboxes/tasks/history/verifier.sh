# The project's tests as the change left them, whatever the agent has done to them.
workspace=$PWD

copy_files() {
  [ -d "$1" ] || return 0
  # cp would write through a symbolic link.
  (cd "$1" && find . ! -type d -exec sh -c 'cd "$0" && rm -f -- "$@"' "$workspace" {} +) &&
    cp -RPf "$1/." .
}

restore_tests() {
  remove_stale_files && copy_files "$staging/files"
}

# Sets `code` to the exit code, and `results` to the output of `results.awk`.
run_tests() {
  output=$(mktemp) || exit
  launcher=
  if command -v timeout >/dev/null; then launcher="timeout $timeout_seconds"; fi
  CI=true NO_COLOR=1 PYTHONDONTWRITEBYTECODE=1 GOFLAGS="$GOFLAGS -v -count=1" \
    PYTEST_ADDOPTS="$PYTEST_ADDOPTS -rfEp --continue-on-collection-errors --maxfail=0" \
    $launcher sh -c "$test_command" >"$output" 2>&1 </dev/null
  code=$?
  results=$(LC_ALL=C awk "$results_program" <"$output")
  output_tail=$(tail -n 40 "$output" | cut -c 1-300)
  rm -f "$output"
}

# Succeeds if the target tests pass, and only tolerated tests fail. Other failures may be flaky.
grade_tests() {
  for attempt in 1 2 3; do
    run_tests
    printf '%s\n' "$output_tail"
    printf '%s\n' "$results" | awk -v code="$code" -v targets="$targets" -v tolerated=" $tolerated " '
      $1 == "P" { passed[$2] }
      $1 == "F" { if (index(tolerated, " " $2 " ")) expected++; else unexpected++ }
      END {
        for (i = split(targets, ids); i > 0; i--) if (!(ids[i] in passed)) exit 2
        exit code != 0 && (code >= 124 && code <= 159 || unexpected || !expected)
      }'
    case $?:$code in 0:*) return 0 ;; 2:* | *:124) return 1 ;; esac
  done
  return 1
}

# Runs the tests of phase $1 three times, or twice if they are slow.
probe_phase() {
  start_time=$(date +%s)
  for attempt in 1 2 3; do
    run_tests
    # The output of a passing run can resemble a failure.
    if [ $code = 0 ]; then results=$(printf '%s\n' "$results" | grep -v '^F'); fi
    log=$log$(printf '%s\nexit %s\n' "$results" $code | sed -n "s/^./$1 &/p")'
'
    case $1:$code in before:0 | *:124 | *:127) break ;; esac
    [ $attempt = 1 ] || [ $(($(date +%s) - start_time)) -lt 30 ] || break
  done
}

probe_tests() {
  log=
  probe_phase before
  if [ $code != 0 ]; then
    apply_solution && restore_tests || return
    probe_phase after
    printf '%s\n' "$output_tail"
  fi
  printf %s "$log" | awk -v max_targets=40 -v max_tolerated=150 "$probe_program"
  return 1
}
