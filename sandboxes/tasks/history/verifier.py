"""Build the shell script that probes or grades a task, and parse a probe's output.

A probe runs the tests before and after the solution. It finds the target tests, which a solution
must make pass, and the tolerated tests, which fail regardless or are flaky. Tests are identified by
a checksum of their name, which survives redaction.
"""

import re
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple, cast

from pydantic import BaseModel

ProbeStatus = Literal["usable", "passes-before", "fails-after", "flaky", "broken"]
"""`broken`: no test passes even with the solution, so the environment may be at fault."""

# Test runners load these automatically, so the verifier removes any that the agent added.
HOOK_NAMES = (
    "conftest.py",
    "pytest.ini",
    ".pytest.ini",
    "pytest.toml",
    "pytest.py",
    "unittest.py",
    "sitecustomize.py",
)
# The agent's own tests could fail, or redeclare a name of the restored tests.
_TEST_MODULE_NAMES = ("test_*.py", "*_test.py", "*_test.go", "*.test.[jt]s*", "*.spec.[jt]s*")
_SUMMARY = re.compile(
    r"skillcull-probe (usable|passes-before|fails-after|flaky|broken) "
    r"targets([ \d]*) tolerated([ \d]*) end"
)
_SCRIPT_TEMPLATE = """\
test_command={command}
timeout_seconds={timeout_seconds}
# Checksums of the names of the tests that must pass, and of those that may fail.
targets='{targets}'
tolerated='{tolerated}'
results_program={results_program}
probe_program={probe_program}

remove_stale_files() {{
{removals}  find . \\( -name '.?*' -o -name node_modules -o -name site-packages \\) -type d \\
    -prune -o \\( {names} \\) -exec rm -f -- {{}} +
}}

apply_solution() {{
{solution_removals}  copy_files "$staging/solution"
}}

{functions}
verify_task() {{
  restore_tests && {action}
}}
"""


class ProbeResult(BaseModel):
    status: ProbeStatus
    targets: list[int] = []
    tolerated: list[int] = []
    seconds: float = 0
    is_fault: bool = False
    """Whether the sandbox failed, as when the image cannot be built."""
    detail: str = ""
    """The end of the output, if the status is `broken`."""


class VerifierSpec(NamedTuple):
    command: str
    timeout_seconds: float = 600
    """For one run of `command`."""
    mode: Literal["exit-code", "probe", "grade"] = "exit-code"
    probe: ProbeResult | None = None
    """Required in the mode `grade`."""

    @property
    def total_timeout_seconds(self) -> int:
        run_count = {"exit-code": 1, "grade": 3, "probe": 6}[self.mode]
        return min(round(run_count * self.timeout_seconds), 24 * 3600)


def build_verifier_script(
    spec: VerifierSpec, removed_tests: Sequence[str], removed_paths: Sequence[str]
) -> str:
    """Return shell code that defines `verify_task`, which reads its files from `$staging`.

    Args:
        removed_tests: The test files that the solution deletes.
        removed_paths: All files that the solution deletes.
    """
    names = HOOK_NAMES if spec.mode == "exit-code" else HOOK_NAMES + _TEST_MODULE_NAMES
    is_probe = spec.mode == "probe"
    actions = {"exit-code": 'sh -c "$test_command"', "probe": "probe_tests", "grade": "grade_tests"}
    return _SCRIPT_TEMPLATE.format(
        command=shlex.quote(spec.command),
        timeout_seconds=max(round(spec.timeout_seconds), 1),
        targets=" ".join(map(str, sorted(spec.probe.targets if spec.probe else ()))),
        tolerated=" ".join(map(str, sorted(spec.probe.tolerated if spec.probe else ()))),
        results_program=shlex.quote(_read_resource("results.awk")),
        probe_program=shlex.quote(_read_resource("probe.awk") if is_probe else ""),
        removals=format_removals(removed_tests),
        names=" -o ".join(f"-name {shlex.quote(name)}" for name in names),
        solution_removals=format_removals(removed_paths if is_probe else ()),
        functions=_read_resource("verifier.sh"),
        action=actions[spec.mode],
    )


def format_removals(paths: Sequence[str]) -> str:
    return "".join(f"rm -f -- {shlex.quote(path)}\n" for path in paths)


def parse_probe(output: str) -> ProbeResult:
    """Parse the last summary line of `output`. Without one, the status is `broken`."""
    if not (summaries := list(_SUMMARY.finditer(output))):
        return ProbeResult(status="broken", detail=output)
    summary = summaries[-1]
    status, targets, tolerated = summary.groups()
    return ProbeResult(
        status=cast(ProbeStatus, status),
        targets=list(map(int, targets.split())),
        tolerated=list(map(int, tolerated.split())),
        detail=output[: summary.start()] if status == "broken" else "",
    )


def _read_resource(name: str) -> str:
    return Path(__file__).with_name(name).read_text("utf-8")
