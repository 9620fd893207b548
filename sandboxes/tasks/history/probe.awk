# Reads "PHASE STATUS id" for each test of each run, and "PHASE exit code" after each run.
# Prints the summary line that `parse_probe` reads.
$2 == "exit" {
  runs[$1]++; failed_runs[$1] += $3 != 0
  unexplained += $1 == "after" && $3 != 0 && (!run_failures || $3 >= 124 && $3 <= 159)
  run_failures = 0; next
}
{ counts[$1, $2, $3]++; ids[$3]; run_failures += $2 == "F" }
END {
  for (id in ids) {
    failed_before = counts["before", "F", id]; failed_after = counts["after", "F", id]
    passed += counts["after", "P", id] || counts["after", "S", id]
    failures_before += failed_before > 0
    persistent += failed_before == runs["before"]
    if (failed_after || (failed_before && failed_before < runs["before"])) {
      if (++tolerated_count <= max_tolerated) tolerated = tolerated " " id
      continue
    }
    fixed += failed_before > 0
    if (counts["after", "P", id] < runs["after"] || counts["before", "P", id]) continue
    if (failed_before && ++repaired_count <= max_targets) repaired = repaired " " id
    if (!failed_before && ++added_count <= max_targets) added = added " " id
  }
  is_flaky = failures_before && !persistent
  is_fixed = !failed_runs["after"] || fixed || added_count
  if (failed_runs["before"] < runs["before"]) status = "passes-before"
  else if (is_flaky) status = "flaky"
  else if (is_fixed && tolerated_count <= max_tolerated && !unexplained) status = "usable"
  else status = passed ? "fails-after" : "broken"
  if (status != "usable") repaired = added = tolerated = ""
  print "\nskillcull-probe " status " targets" (repaired ? repaired : added) " tolerated" tolerated " end"
}
