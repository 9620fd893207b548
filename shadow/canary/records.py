"""Store a canary's runs as episodes, and load them back."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from sqlalchemy import Connection

from skillcull.core.config.home import Home
from skillcull.core.ledger.queries.canary_runs import SHARED_VERSIONS_FIELD, load_first_task_runs
from skillcull.core.models.episode import Episode, Offer, Outcome, Read, generate_id, get_utc_now
from skillcull.core.redaction.redactor import redact
from skillcull.core.utils.files import write_atomically
from skillcull.core.utils.hashing import compute_digest
from skillcull.sandboxes.cases.case import CanaryTask, EvalCase
from skillcull.sandboxes.errors import FaultKind
from skillcull.sandboxes.graders.grade import CheckResult, GradeSource
from skillcull.sandboxes.runners.result import RunResult
from skillcull.shadow.canary.plan import MAX_ROUNDS, CanaryPlan, PlannedRun, get_case_origin


class RecordedRun(NamedTuple):
    task: str
    """The task's name."""
    round: int
    treated: bool
    reward: float | None
    source: GradeSource = "verified"
    fault: FaultKind | None = None
    detail: str = ""
    checks: tuple[CheckResult, ...] = ()
    verifier_output: str = ""
    was_read: bool = False
    tokens: int | None = None
    seconds: float | None = None
    cost_usd: float | None = None
    is_reused: bool = False
    trajectory_path: Path | None = None
    violation: str | None = None


def get_trajectory_path(home: Home, episode: Episode) -> Path:
    """A reused run has the trajectory of its original."""
    canary_id, episode_id = episode.extra.get("reused_from") or (episode.canary, episode.id)
    return home.trajectories / str(canary_id) / f"{episode_id}.json"


def save_trajectory(home: Home, episode: Episode, result: RunResult) -> None:
    write_atomically(get_trajectory_path(home, episode), json.dumps(result.trajectory).encode())


def assign_task_ids(db: Connection, tasks: Sequence[CanaryTask]) -> dict[str, str]:
    """Return each task's `task_id` by name. The report treats runs with one id as one task.

    Case names such as `eval-1` recur across suites, so they get a digest of the prompt. A Harbor
    task keeps its name, by which the trainer finds it, unless another prompt has that name.
    """
    harbor_names = [task.name for task in tasks if not isinstance(task, EvalCase)]
    first_runs = load_first_task_runs(db, harbor_names)
    task_ids = {}
    for task in tasks:
        digest = _compute_prompt_digest(task.instruction)
        text, stored_digest = first_runs.get(task.name, (None, digest))
        stored_digest = stored_digest or (_compute_prompt_digest(text) if text else digest)
        is_ambiguous = isinstance(task, EvalCase) or stored_digest != digest
        task_ids[task.name] = f"{task.name}#{digest}" if is_ambiguous else task.name
    return task_ids


def build_run_episode(
    canary_id: str,
    plan: CanaryPlan,
    task: CanaryTask,
    task_id: str,
    result: RunResult,
    extra: dict[str, Any],
) -> Episode:
    """Return an episode with a random id, and with no offer or read."""
    optional_fields = {
        "fault": result.fault,
        "violation": result.violation,
        "output": result.output if result.reward != 1 else None,
        "checks": [check._asdict() for check in result.checks],
        "verifier_output": result.verifier_output,
        "cost_usd": result.cost_usd,
        SHARED_VERSIONS_FIELD: list(plan.subject.shared_versions),
    }
    extra = extra | {
        "seconds": round(result.duration_seconds, 2),
        "detail": result.detail,
        "case_origin": get_case_origin(task),
        "prompt_digest": _compute_prompt_digest(task.instruction),
    }
    episode = Episode(
        id=generate_id(),
        time=get_utc_now(),
        canary=canary_id,
        task=task.instruction,
        task_id=task_id,
        harness=plan.agent.name,
        model=plan.agent.model,
        turns=result.turn_count,
        tokens=result.token_count,
        extra=extra | {key: value for key, value in optional_fields.items() if value},
    )
    if result.reward is not None:
        episode.outcomes = [Outcome(reward=result.reward, source=result.source, time=episode.time)]
    return episode


def build_episode(plan: CanaryPlan, run: PlannedRun, task_id: str, result: RunResult) -> Episode:
    subject = plan.subject
    extra: dict[str, Any] = {"round": run.round, "treated": run.treated}
    if was_read := run.treated and subject.directory_name in result.reads:
        extra["was_read"] = True
    if not run.treated:
        extra["baseline_digest"] = plan.compute_baseline_digest(run.task)
    episode = build_run_episode(plan.id, plan, run.task, task_id, result, extra)
    # An ungraded run keeps its random id, so that the planned run is retried on resumption.
    if result.reward is not None:
        episode.id = plan.get_episode_id(run)
        episode.offers = _build_offers(plan, run)
        if was_read and subject.is_lifecycle_evidence:
            episode.reads = [Read(skill=subject.name, version=subject.version)]
    return episode


def copy_baseline_episode(
    plan: CanaryPlan, run: PlannedRun, task_id: str, original: Episode
) -> Episode:
    """Return `original`, a control run of another canary, as the planned `run`."""
    extra = original.extra | {"round": run.round, "reused_from": [original.canary, original.id]}
    return original.model_copy(
        update={
            "id": plan.get_episode_id(run),
            "time": get_utc_now(),
            "canary": plan.id,
            "task_id": task_id,
            "offers": _build_offers(plan, run),
            "extra": extra,
        }
    )


def parse_episode(home: Home, run: PlannedRun, episode: Episode) -> RecordedRun:
    extra, outcome = episode.extra, episode.outcomes[-1] if episode.outcomes else None
    return RecordedRun(
        task=run.task.name,
        round=run.round,
        treated=run.treated,
        reward=outcome.reward if outcome else None,
        source="judged" if outcome and outcome.source == "judged" else "verified",
        fault=extra.get("fault"),
        detail=extra.get("detail", ""),
        checks=tuple(CheckResult(**check) for check in extra.get("checks", ())),
        verifier_output=extra.get("verifier_output", ""),
        was_read=bool(episode.reads or extra.get("was_read")),
        tokens=episode.tokens,
        seconds=extra.get("seconds"),
        cost_usd=extra.get("cost_usd"),
        is_reused="reused_from" in extra,
        trajectory_path=get_trajectory_path(home, episode),
        violation=extra.get("violation"),
    )


def match_planned_runs(
    plan: CanaryPlan, episodes: Sequence[Episode]
) -> Iterator[tuple[PlannedRun, Episode]]:
    """Yield each graded episode with the run from which its id was computed, in stored order."""
    graded = [episode for episode in episodes if episode.outcomes]
    unmatched = {episode.id for episode in graded}
    runs: dict[str, PlannedRun] = {}
    for round_index in range(MAX_ROUNDS):
        if not unmatched:
            break
        planned = {plan.get_episode_id(run): run for run in plan.plan_round(round_index)}
        runs |= {episode_id: planned[episode_id] for episode_id in unmatched & planned.keys()}
        unmatched -= planned.keys()
    return ((runs[episode.id], episode) for episode in graded if episode.id in runs)


def _build_offers(plan: CanaryPlan, run: PlannedRun) -> list[Offer]:
    """The report finds a skill's evidence through offers, so other subjects get none."""
    subject = plan.subject
    if not subject.is_lifecycle_evidence:
        return []
    return [Offer(skill=subject.name, version=subject.version, offered=run.treated, p=0.5)]


def _compute_prompt_digest(instruction: str) -> str:
    """The ledger stores prompts redacted, so the digest is of that form."""
    return compute_digest(redact(instruction), length=8)
