"""Load every `evals/evals.json` under a directory of repositories: eval_files.py DIRECTORY [-v]

A file loads if it gives at least one case that can be run and scored. With -v, also prints each
file that does not, and each skipped case.
"""

import sys
import time
from collections import Counter
from pathlib import Path

from skillcull.core.errors import SkillcullError
from skillcull.sandboxes.cases.discovery import load_case_suite
from skillcull.sandboxes.cases.trigger_sets import load_trigger_queries


def count_trigger_queries(path: Path) -> int:
    try:
        return len(load_trigger_queries(path))
    except SkillcullError:
        return 0


def main(directory: Path, is_verbose: bool) -> None:
    paths = sorted(directory.rglob("evals/evals.json"))
    outcomes, counts, check_types = Counter(), Counter(), Counter()
    start = time.process_time()
    for path in paths:
        try:
            suite = load_case_suite(path)
        except SkillcullError as error:
            outcome, reasons = "rejected", {"file": str(error)}
        else:
            outcome, reasons = "loaded", suite.skipped
            if not suite.cases:
                outcome = "only trigger queries" if count_trigger_queries(path) else "no case"
            counts.update(cases=len(suite.cases), skipped=len(suite.skipped))
            counts.update({"cases with input files": sum(bool(c.files) for c in suite.cases)})
            check_types.update(
                type(check).__name__ if check.is_scored else "not scored"
                for case in suite.cases
                for check in case.checks
            )
        outcomes[outcome] += 1
        if is_verbose:
            for name, reason in reasons.items():
                print(f"{outcome}: {path.relative_to(directory)}: {name}: {reason}")
    repositories = {path.relative_to(directory).parts[0] for path in paths}
    seconds = time.process_time() - start
    print(f"{len(paths):,} files of {len(repositories)} repositories, in {seconds:.1f} CPU seconds")
    for outcome, count in outcomes.most_common():
        print(f"  {outcome}: {count:,} ({count / len(paths):.1%})")
    for name, count in (*counts.items(), *check_types.most_common()):
        print(f"{name}: {count:,}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), "-v" in sys.argv[2:])
