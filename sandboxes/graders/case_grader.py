"""Evaluate all checks of a case, and combine them into a reward."""

from skillcull.sandboxes.agents.transcript import TranscriptRedactor, truncate_middle
from skillcull.sandboxes.arm import Arm
from skillcull.sandboxes.backends.protocol import Sandbox
from skillcull.sandboxes.cases.case import EvalCase
from skillcull.sandboxes.cases.checks import ProseCheck, ScriptCheck
from skillcull.sandboxes.errors import JudgeError, VerifierError
from skillcull.sandboxes.graders.checks import evaluate_check, run_script_check
from skillcull.sandboxes.graders.grade import CheckOutcome, CheckResult, RunGrade
from skillcull.sandboxes.graders.judge import Judge
from skillcull.sandboxes.graders.judging import judge_assertions
from skillcull.sandboxes.graders.run_output import RunOutput

_MAX_SCRIPT_OUTPUT_LENGTH = 8_000


class CaseGrader:
    """Grades one run in two steps, so that the sandbox can close before the judge is called."""

    def __init__(self, case: EvalCase, arm: Arm, judge: Judge | None) -> None:
        """Raises `FaultError` if no run of `case` could be graded."""
        self._case, self._arm, self._judge = case, arm, judge
        self._total_weight = sum(check.weight for check in case.checks if check.is_scored)
        self._outcomes: dict[int, CheckOutcome] = {}
        self._script_outputs: list[str] = []
        if self._total_weight <= 0:
            raise VerifierError(f"The case {case.name} has no check that both arms can pass.")
        if case.needs_judge and judge is None:
            raise JudgeError(f"The case {case.name} has prose assertions, and there is no judge.")

    def run_scripts(self, sandbox: Sandbox) -> None:
        for index, check in enumerate(self._case.checks):
            if isinstance(check, ScriptCheck):
                self._outcomes[index], output = run_script_check(check, sandbox)
                self._script_outputs.append(truncate_middle(output, _MAX_SCRIPT_OUTPUT_LENGTH))

    def compute_grade(self, output: RunOutput, redactor: TranscriptRedactor) -> RunGrade:
        """Evaluate the remaining checks. Raises `FaultError` if one cannot be evaluated."""
        checks, outcomes = self._case.checks, self._outcomes
        prose: dict[int, ProseCheck] = {}
        for index, check in enumerate(checks):
            if not isinstance(check, ProseCheck | ScriptCheck):
                outcomes[index] = evaluate_check(check, output)
            # An unscored assertion is about the skill itself, which the judge cannot see.
            elif isinstance(check, ProseCheck) and check.is_scored:
                prose[index] = check
        if prose and self._judge:
            judged = judge_assertions(
                self._judge, list(prose.values()), self._case, self._arm, output, redactor
            )
            outcomes.update(zip(prose, judged, strict=True))
        scored = [(check, outcomes[i].passed) for i, check in enumerate(checks) if check.is_scored]
        failed_names = [check.name for check, passed in scored if not passed]
        return RunGrade(
            sum(check.weight for check, passed in scored if passed) / self._total_weight,
            f"Failed checks: {'; '.join(failed_names)}" if failed_names else "",
            source="judged" if prose else "verified",
            checks=tuple(
                CheckResult(check.name, *outcomes[index], check.is_scored)
                for index, check in enumerate(checks)
                if index in outcomes
            ),
            verifier_output="\n".join(self._script_outputs),
        )
