"""The redacted result of one run."""

import logging
import uuid
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

from skillcull.core.utils.text import to_single_line
from skillcull.sandboxes.agents.base import SandboxAgent
from skillcull.sandboxes.agents.transcript import (
    ATIF_SCHEMA_VERSION,
    RunTranscript,
    TranscriptRedactor,
    build_atif_steps,
    get_output_tail,
    truncate_middle,
)
from skillcull.sandboxes.cases.case import CanaryTask
from skillcull.sandboxes.errors import FaultKind
from skillcull.sandboxes.graders.grade import CheckResult, GradeSource, RunGrade

logger = logging.getLogger(__name__)

_VERSION = version("skillcull")


@dataclass(frozen=True)
class RunResult:
    reward: float | None
    """None if there is a fault, or if the arm has `stop_at_first_read`."""
    fault: FaultKind | None
    detail: str
    """A description of the fault, the violation or the agent's abnormal stop."""
    reads: list[str]
    """The names of the skills that the agent is known to have read."""
    turn_count: int | None
    token_count: int | None
    duration_seconds: float
    output: str
    """The tail of the output of the agent's commands."""
    violation: str | None
    """How the agent tampered with grading. Such a run has a reward of 0."""
    trajectory: dict[str, Any]
    """The trajectory in the ATIF format."""
    source: GradeSource = "verified"
    checks: tuple[CheckResult, ...] = ()
    verifier_output: str = ""
    cost_usd: float | None = None
    """As the agent's client reports it. Under a subscription it is the equivalent API price."""


def build_run_result(
    task: CanaryTask,
    agent: SandboxAgent,
    grade: RunGrade,
    transcript: RunTranscript,
    duration_seconds: float,
) -> RunResult:
    logger.debug(
        "Task %s, agent %s: reward %s, fault %s",
        task.name,
        agent.name,
        grade.reward,
        grade.fault,
    )
    redactor = TranscriptRedactor(agent.secrets)
    return RunResult(
        reward=grade.reward,
        fault=grade.fault,
        detail=to_single_line(truncate_middle(redactor.redact_text(grade.detail), 800)),
        reads=list(dict.fromkeys(transcript.reads)),
        turn_count=transcript.model_call_count,
        token_count=transcript.token_count,
        duration_seconds=duration_seconds,
        output=get_output_tail(transcript, redactor),
        violation=grade.violation and redactor.redact_text(grade.violation),
        source=grade.source,
        checks=tuple(
            check._replace(detail=redactor.redact_text(check.detail)) for check in grade.checks
        ),
        verifier_output=redactor.redact_text(grade.verifier_output),
        cost_usd=transcript.cost_usd,
        trajectory={
            "schema_version": ATIF_SCHEMA_VERSION,
            "session_id": uuid.uuid4().hex,
            "agent": {"name": agent.name, "version": _VERSION, "model_name": agent.model},
            "steps": build_atif_steps(task.instruction, transcript, redactor),
        },
    )
