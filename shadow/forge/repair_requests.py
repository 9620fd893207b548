"""Decide which skills need a repair, and collect examples of their failures."""

import hashlib
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from pydantic import BaseModel, ConfigDict
from sqlalchemy import Connection

from skillcull.core.ledger.queries.skill_usage import load_failed_episodes
from skillcull.core.models.enums import FailureCategory
from skillcull.core.models.episode import Episode
from skillcull.core.redaction.redactor import redact
from skillcull.sandboxes.cases.case import CanaryTask
from skillcull.shadow.lifecycle.fitness_policy import is_borderline
from skillcull.shadow.lifecycle.lift_policy import describe_task_type_harm
from skillcull.shadow.report.model import SkillReport

_MAX_EXAMPLES = 8
_MAX_EXCERPT_LENGTH = 1500
_MAX_FAILED_EPISODES = 200
_TASKS_PER_VISIBLE_TASK = 3
"""The teacher sees at most one in this many of the canary's tasks."""

_FAILURE_PATTERNS: dict[FailureCategory, str] = {
    "hallucinated-tool": r"command not found|: not found|No module named|unknown (?:tool|command)",
    "contradicts-environment": r"(?:unknown|unrecognized|invalid) (?:option|argument|flag)"
    r"|No such file|deprecated|no longer",
    "permission-violation": r"Permission denied|not permitted",
}
_STORED_KEYS = {
    "reason": "why",
    "failure_counts": "kinds",
    "examples": "mishaps",
    "held_out_tasks": "unseen_tasks",
}
"""The keys of `RepairRequest` in a forge checkpoint."""


class FailureExample(BaseModel):
    kind: FailureCategory
    task: str
    output: str


class RepairRequest(BaseModel):
    """The teacher's input, apart from the skill's files."""

    model_config = ConfigDict(
        alias_generator=lambda name: _STORED_KEYS.get(name, name),
        validate_by_name=True,
        serialize_by_alias=True,
    )

    skill: str
    version: str
    reason: str
    failure_counts: dict[FailureCategory, int] = {}
    examples: list[FailureExample] = []
    held_out_tasks: list[str] = []
    """The names of the canary's tasks, none of which is in `examples`."""


class RepairReason(NamedTuple):
    priority: int
    """0 is the most urgent."""
    message: str


def find_repair_reason(skill: SkillReport) -> RepairReason | None:
    if skill.verdict == "hurts":
        return RepairReason(0, f"It lowers success: {skill.deciding_lift}.")
    if skill.harmed_task_types:
        harm = describe_task_type_harm(skill)
        return RepairReason(0, f"{harm} Fix that, or say when not to use the skill.")
    if skill.contract and skill.contract.used_to_hold:
        return RepairReason(1, f"Its contract no longer holds: {skill.contract.reason}.")
    if skill.failures.keys() - {"other", "permission-violation"}:
        return RepairReason(2, f"Failures were reported: {', '.join(skill.failures)}.")
    if skill.verdict != "helps" and is_borderline(skill.fitness, skill.outcomes.get("verified", 0)):
        return RepairReason(3, f"Only {skill.fitness:.0%} of its uses succeed.")
    return None


def add_failure_examples(
    db: Connection, request: RepairRequest, tasks: Sequence[CanaryTask]
) -> RepairRequest:
    """Classify the skill's failures, and split `tasks` between the teacher and the canary."""
    failed = load_failed_episodes(db, request.skill, request.version, _MAX_FAILED_EPISODES)
    name_by_text = {_normalize_task(task.instruction): task.name for task in tasks}
    task_by_id = {e.id: name_by_text.get(_normalize_task(e.task or ""), e.task_id) for e in failed}
    names = {task.name for task in tasks}
    failed_names = sorted({name for name in task_by_id.values() if name in names}, key=_hash_name)
    held_out = names - set(failed_names[: len(tasks) // _TASKS_PER_VISIBLE_TASK])
    examples = [(e.task, _build_example(e)) for e in failed if task_by_id[e.id] not in held_out]
    return request.model_copy(
        update={
            "failure_counts": dict(Counter(example.kind for _, example in examples).most_common()),
            "examples": list(dict(examples).values())[-_MAX_EXAMPLES:],  # one for each task
            "held_out_tasks": sorted(held_out),
        }
    )


def _build_example(episode: Episode) -> FailureExample:
    notes = [outcome.note for outcome in episode.outcomes if outcome.note]
    output = redact("\n".join([*notes, str(episode.extra.get("output", ""))])).strip()
    reported = [outcome.failure for outcome in episode.outcomes if outcome.failure]
    inferred = [k for k, regex in _FAILURE_PATTERNS.items() if re.search(regex, output, re.I)]
    kinds: list[FailureCategory] = [*reversed(reported), *inferred, "other"]
    task = (episode.task or "")[:_MAX_EXCERPT_LENGTH]
    return FailureExample(kind=kinds[0], task=task, output=output[-_MAX_EXCERPT_LENGTH:])


def _normalize_task(text: str) -> str:
    return " ".join(redact(text).split())


def _hash_name(name: str | None) -> bytes:
    """Return a sort key that gives a deterministic pseudo-random order."""
    return hashlib.sha256(ascii(name).encode()).digest()
