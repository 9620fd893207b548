"""Parse test runners' summary lines. Exit codes are unusable, since a pipeline masks them."""

import re
from typing import NamedTuple

_TAIL_LENGTH = 6000
_ANSI_COLOR = re.compile(r"\x1b\[[\d;]*m")

_RUNNER_PATTERNS = {
    "pytest": r"=*\ ?\d+\ [a-z]+(?:,\ \d+\ [a-z\ ]+?)*\ in\ [\d.]+\ ?s.*",
    "unittest": r"Ran\ [1-9]\d*\ tests?\ in\ \S+\s+(?:OK|FAILED).*",
    "jest": r"(?:Test\ (?:Suites|Files):?\ .*\s+)?Tests:?\ +\d+\ [a-z]+.*",
    "mocha": r"\d+\ passing\ \(.*(?:\s+\d+\ (?:pending|failing))*",
    "node": r"[#ℹ]\ pass\ \d+\s+[#ℹ]\ fail\ \d+",
    "bun": r"\d+\ pass(?:\s+\d+\ (?:skip|todo))*\s+\d+\ fail",
    "rspec": r"\d+\ (?:examples?|tests?|runs?),\ (?:\d+\ assertions?,\ )?\d+\ failures?.*",
    "maven": r"(?:\[[A-Z]+\]\ )?Tests\ run:\ \d+,\ Failures:.*",
    "cargo": r"test\ result:\ (?:ok|FAILED)\..*",
    "go": r"(?:ok|FAIL)\ *\t\S+\s+(?:[\d.]+s|\(cached\)|\[\w+\ failed\]).*",
    "dotnet": r"(?:Passed|Failed)!\ +-\ Failed:.*",
    "plain": r"\d+\ (?:passed|failed)(?:,\ \d+\ [a-z]+)*",
}
_PER_PACKAGE_RUNNERS = ("cargo", "go", "dotnet")

_SUMMARY = re.compile(
    # Gemini CLI puts `Output: ` before the first line.
    r"\n(?:Output:)?\ *(?:{})\ *$".format(
        "|".join(f"(?P<{runner}>{line})" for runner, line in _RUNNER_PATTERNS.items())
    ),
    re.MULTILINE | re.VERBOSE,
)
_FAILED = re.compile(
    r"\b[1-9]\d* (?:fail|error)|^FAIL|FAILED|(?:Failures:|Failed:|Errors:|fail) +[1-9]"
)
_PASSED = re.compile(
    r"\b[1-9]\d* (?:pass|test|example|run)|(?:pass|Passed:|run:) +[1-9]|^ok(?!.*no tests)"
)


class TestSummary(NamedTuple):
    passed: bool
    line: str


def parse_test_summary(output: str) -> TestSummary | None:
    """Return the last test summary in `output`, or None if there is none or no test ran."""
    tail = _ANSI_COLOR.sub("", output[-_TAIL_LENGTH:]).replace("\r", "")
    matches = [(m.lastgroup, m[m.lastgroup or 0]) for m in _SUMMARY.finditer(f"\n{tail}")]
    if not matches:
        return None
    runner, last_line = matches[-1]
    lines = (
        [line for name, line in matches if name == runner]
        if runner in _PER_PACKAGE_RUNNERS
        else [last_line]
    )
    for passed, pattern in ((False, _FAILED), (True, _PASSED)):
        if line := next(filter(pattern.search, lines), None):
            return TestSummary(passed, " ".join(line.strip("= ").split()))
    return None
