"""Count each lint rule's findings on checked-out repositories: lint_rates.py DIRECTORY [RULE]...

Each child of DIRECTORY is checked on its own, with its bundled files and plugin manifests.
For each RULE, also prints a seeded sample of its findings, for labelling.
"""

import json
import random
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from skillcull.contracts.lint.finding import LintRule
from skillcull.core.redaction.redactor import redact

SAMPLE_SIZE = 50
MAX_PER_REPOSITORY = 5
"""One repository can repeat a mistake hundreds of times."""


def main(directory: Path, sampled_rules: list[str], home: str) -> None:
    command = [sys.executable, "-m", "skillcull.cli", "check", "--json", "."]
    skill_count, findings = 0, []
    for repository in sorted(directory.glob("*/")):
        env = {"HOME": home, "PATH": "/usr/bin:/bin"}
        process = subprocess.run(command, env=env, cwd=repository, stdout=subprocess.PIPE)
        result = json.loads(process.stdout)
        skill_count += result["skills"]
        findings += [finding | {"repository": repository} for finding in result["findings"]]
    print(f"{skill_count:,} skills")
    for rule in LintRule:
        rule_findings = [finding for finding in findings if finding["rule"] == rule]
        print(f"{rule}: {len(rule_findings)}")
        if rule in sampled_rules:
            print_sample(rule_findings)


def print_sample(findings: list[dict], seed: int = 1) -> None:
    random.Random(seed).shuffle(findings)
    counts: Counter[Path] = Counter()
    for finding in findings:
        if counts[finding["repository"]] < MAX_PER_REPOSITORY and counts.total() < SAMPLE_SIZE:
            counts[finding["repository"]] += 1
            path = finding["repository"] / finding["file"]
            lines = path.read_text(errors="replace").split("\n") if path.is_file() else [""]
            print(f"  {path}:{finding['line']}: {finding['message']}")
            print(f"    {redact(lines[finding['line'] - 1])[:240]!r}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temp_directory:
        main(Path(sys.argv[1]), sys.argv[2:], temp_directory)
