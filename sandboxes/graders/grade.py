"""The grade of one run."""

from typing import Literal, NamedTuple

from skillcull.sandboxes.errors import FaultKind

GradeSource = Literal["verified", "judged"]


class CheckOutcome(NamedTuple):
    passed: bool
    detail: str


class CheckResult(NamedTuple):
    name: str
    passed: bool
    detail: str = ""
    is_scored: bool = True


class RunGrade(NamedTuple):
    reward: float | None
    detail: str
    fault: FaultKind | None = None
    violation: str | None = None
    source: GradeSource = "verified"
    checks: tuple[CheckResult, ...] = ()
    verifier_output: str = ""
