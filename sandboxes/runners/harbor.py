"""Run an agent on a Harbor task in a new container, grade the result, and validate tasks."""

import time

from skillcull.core.redaction.redactor import redact
from skillcull.core.utils.text import to_single_line
from skillcull.sandboxes.agents.base import SandboxAgent
from skillcull.sandboxes.agents.transcript import RunTranscript
from skillcull.sandboxes.arm import Arm, SkillFileMap
from skillcull.sandboxes.backends.docker.engine import DockerEngine
from skillcull.sandboxes.backends.docker.sandbox import DEFAULT_SETUP, SandboxSetup
from skillcull.sandboxes.errors import EngineError, FaultError, VerifierError
from skillcull.sandboxes.graders.grade import RunGrade
from skillcull.sandboxes.graders.verifier import VerifierReport, grade_report
from skillcull.sandboxes.graders.verifier_diagnosis import (
    find_download_command,
    find_startup_error,
    has_download_error,
    has_network_error,
)
from skillcull.sandboxes.runners.harbor_attempt import prepare_sandbox as prepare_sandbox
from skillcull.sandboxes.runners.harbor_attempt import run_attempt
from skillcull.sandboxes.runners.harbor_reference import TaskReference
from skillcull.sandboxes.runners.result import RunResult, build_run_result
from skillcull.sandboxes.tasks.loader import SandboxTask

_TAIL_LENGTH = 600


def run_task(
    engine: DockerEngine, task: SandboxTask, agent: SandboxAgent, skills: SkillFileMap
) -> RunResult:
    """Run `agent` with `skills` on `task`. Errors are returned as `fault`, and text is redacted."""
    return run_arm(engine, task, agent, Arm(skills))


def run_arm(
    engine: DockerEngine,
    task: SandboxTask,
    agent: SandboxAgent,
    arm: Arm,
    setup: SandboxSetup = DEFAULT_SETUP,
) -> RunResult:
    """Like `run_task`, in the container that `setup` prepares for `arm`."""
    start_time, transcript = time.monotonic(), RunTranscript()
    reference = TaskReference(engine, task, agent.grants.network)
    try:
        if find_download_command(task) and reference.lacks_network():
            raise VerifierError(_describe_missing_network(task))
        keep_servers = reference.needs_servers()
        start_time = time.monotonic()  # Reference runs are not the agent's time.
        outcome = run_attempt(
            engine, task, agent, arm, transcript, setup, keep_servers=keep_servers
        )
    except Exception as error:  # An unexpected error must not abort the other runs.
        outcome = _build_fault(error)
    duration_seconds = time.monotonic() - start_time
    if isinstance(outcome, VerifierReport):
        outcome = _grade_attempt(outcome, reference)
        outcome = outcome._replace(detail=outcome.detail or transcript.stop_detail)
    return build_run_result(task, agent, outcome, transcript, duration_seconds)


def validate_task(engine: DockerEngine, task: SandboxTask, *, network: bool = False) -> str | None:
    """Check that the verifier works, that an idle agent fails `task`, and that its solution passes.

    Returns:
        The reason why the task is invalid, or None. With no solution, None means unproven.

    Raises:
        EngineError: The engine is unavailable.
    """
    reference = TaskReference(engine, task, network)
    try:
        error = _find_task_error(reference)
    except Exception as failure:  # One task must not abort the validation of the others.
        error = to_single_line(redact(_build_fault(failure).detail))
    if error and not engine.is_available():
        raise EngineError(error)
    return error


def describe_validity(task: SandboxTask, error: str | None) -> str:
    """Describe the result of `validate_task`."""
    unproven = "unproven: it has no solution to show that it can be passed"
    return error or ("valid" if task.has_solution else unproven)


def _grade_attempt(report: VerifierReport, reference: TaskReference) -> RunGrade:
    task, output = reference.task, report.output
    try:
        grade = grade_report(report, reference.get_baseline)
    except Exception as error:
        return _build_fault(error)._replace(verifier_output=output)
    has_failed_download = (
        grade.reward == 0
        and not grade.violation
        and reference.verifier_has_network
        and has_download_error(output)
        and find_download_command(task)
    )
    if has_failed_download and (cause := find_startup_error(task, output)):
        detail = f"A download of the verifier failed, so its tests did not start: {cause}."
        return RunGrade(None, detail, "verifier", verifier_output=output)
    return grade


def _build_fault(error: Exception) -> RunGrade:
    if isinstance(error, FaultError):
        return RunGrade(None, str(error), error.fault)
    return RunGrade(None, f"The sandbox failed: {error}", "docker")


def _find_task_error(reference: TaskReference) -> str | None:
    task = reference.task
    if reference.lacks_network():
        return _describe_missing_network(task)
    idle_run = _run_reference_agent(reference, is_solution=False)
    if idle_run.reward is None:
        return idle_run.detail
    if idle_run.reward == 1:
        return "It passes with an agent that does nothing."
    if not task.has_solution:
        cause = find_startup_error(task, idle_run.verifier_output)
        return cause and to_single_line(
            f"Its verifier cannot start its tests: {cause}. {_quote_verifier(idle_run)}"
        )
    run = _run_reference_agent(reference, is_solution=True)
    if run.reward is None:
        return run.detail
    if run.reward == 1:
        return None
    if not reference.agent_network and has_network_error(run.output):
        return "Its solution needs the network. Pass --network to grant it."
    evidence = f"{run.detail} {run.output[-300:]} {_quote_verifier(run)}"
    return to_single_line(f"Its solution fails, with a reward of {run.reward:g}. {evidence}")


def _run_reference_agent(reference: TaskReference, *, is_solution: bool) -> RunResult:
    agent = reference.build_agent(is_solution=is_solution)
    grade, _, transcript = reference.get_run(is_solution=is_solution)
    grade = grade._replace(detail=grade.detail or transcript.stop_detail)
    return build_run_result(reference.task, agent, grade, transcript, 0)


def _describe_missing_network(task: SandboxTask) -> str:
    command = find_download_command(task)
    purpose = f", for `{command}`" if command else ""
    return (
        f"Its verifier needs the network{purpose}. "
        "Pass --verifier-network, or --network to grant it to the agent too."
    )


def _quote_verifier(run: RunResult) -> str:
    tail = run.verifier_output.strip()[-_TAIL_LENGTH:]
    return tail and f"The verifier's output ends: {tail}"
