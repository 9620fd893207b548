"""Run an agent on an evaluation case in either sandbox, and grade the result."""

import logging
import time
from collections.abc import Callable
from contextlib import AbstractContextManager

from skillcull.sandboxes.agents.base import AgentContext, SandboxAgent
from skillcull.sandboxes.agents.command import CommandAgent
from skillcull.sandboxes.agents.transcript import RunTranscript, TranscriptRedactor
from skillcull.sandboxes.arm import Arm
from skillcull.sandboxes.backends.protocol import Sandbox
from skillcull.sandboxes.cases.case import EvalCase
from skillcull.sandboxes.cases.checks import Check, FileCheck, ProseCheck, RegexCheck
from skillcull.sandboxes.errors import FaultError, VerifierError
from skillcull.sandboxes.graders.case_grader import CaseGrader
from skillcull.sandboxes.graders.grade import RunGrade
from skillcull.sandboxes.graders.judge import Judge
from skillcull.sandboxes.graders.run_output import RunOutput
from skillcull.sandboxes.graders.tool_calls import format_trace, list_tool_calls
from skillcull.sandboxes.runners.result import RunResult, build_run_result

logger = logging.getLogger(__name__)


def run_case(
    open_sandbox: Callable[[], AbstractContextManager[Sandbox]],
    case: EvalCase,
    agent: SandboxAgent,
    arm: Arm,
    judge: Judge | None = None,
) -> RunResult:
    """Run and grade `case`. Failures are returned as `fault`, and text is redacted.

    The result's time, tokens and cost are the agent's alone: they exclude set-up and grading.

    Args:
        open_sandbox: Opens a sandbox that has `arm.skills` and no other copy of the tested skill.
        case: The case.
        agent: The agent.
        arm: With `stop_at_first_read`, the result has neither a reward nor a fault.
        judge: Required if `case.needs_judge` and the run is graded.
    """
    transcript, agent_seconds = RunTranscript(), 0.0
    try:
        grader = None if arm.stop_at_first_read else CaseGrader(case, arm, judge)
        needs_files = grader is not None and any(map(_reads_files, case.checks))
        with open_sandbox() as sandbox:
            prepare_workspace(sandbox, case, arm)
            initial_files = sandbox.read_files() if needs_files else {}
            start_time = time.monotonic()
            try:
                agent.solve_task(AgentContext(sandbox, case, arm, transcript))
            finally:
                agent_seconds = time.monotonic() - start_time
            output = RunOutput(
                final_message=_get_final_message(agent, transcript),
                tool_calls=list_tool_calls(transcript, arm.skills),
                trace=format_trace(transcript, arm.skills),
                initial_files=initial_files,
                final_files=sandbox.read_files() if needs_files else {},
            )
            if grader:
                grader.run_scripts(sandbox)
        grade = RunGrade(None, "")
        if grader:
            grade = grader.compute_grade(output, TranscriptRedactor(agent.secrets))
        grade = grade._replace(detail=f"{transcript.stop_detail} {grade.detail}")
    except FaultError as error:
        grade = RunGrade(None, str(error), error.fault)
    except Exception as error:  # An unexpected error must not abort the other runs.
        logger.debug("The run of case %s failed", case.name, exc_info=True)
        grade = RunGrade(None, f"The run failed: {error}", "sandbox")
    return build_run_result(case, agent, grade, transcript, agent_seconds)


def prepare_workspace(sandbox: Sandbox, case: EvalCase, arm: Arm) -> None:
    """Create the agent's initial files. Raises `VerifierError` if the set-up script fails."""
    if files := {**case.files, **(case.setup.files if case.setup else {})}:
        sandbox.write_files(files)
    if case.setup:
        result = sandbox.run_command(case.setup.command, case.setup.timeout_seconds)
        if result.exit_code != 0:
            raise VerifierError(
                f"The set-up script of {case.name} {result.exit_description}. {result.output}"
            )
    # These come last, because the script may create an instruction file.
    if arm.workspace_files:
        sandbox.write_files(arm.workspace_files)


def _reads_files(check: Check) -> bool:
    if isinstance(check, RegexCheck):
        return bool(check.path or check.glob) or check.target == "created-paths"
    return isinstance(check, FileCheck | ProseCheck)


def _get_final_message(agent: SandboxAgent, transcript: RunTranscript) -> str:
    if isinstance(agent, CommandAgent):
        return "".join(action.result for turn in transcript.turns for action in turn.actions)
    return next((turn.text for turn in reversed(transcript.turns) if turn.text.strip()), "")
