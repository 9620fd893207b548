"""Queries on earlier canary runs."""

from collections.abc import Collection
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from pydantic import ValidationError
from sqlalchemy import ColumnElement, Connection, String, cast, func, select

from skillcull.core.ledger.episodes.storage import load_episodes
from skillcull.core.ledger.tables import episodes, offers
from skillcull.core.models.episode import Episode
from skillcull.core.models.library_conclusion import LibraryConclusion

CONCLUSION_FIELD = "library_conclusion"
"""The `task_id`, and the key in `extra`, of an episode that holds a `LibraryConclusion`."""
SHARED_VERSIONS_FIELD = "shared_versions"
"""The key in a run's `extra` of the skills that both arms had."""

_row = episodes.c


class RunCost(NamedTuple):
    tokens: int | None
    seconds: float | None
    usd: float | None


def load_run_costs(db: Connection, harness: str, model: str | None, limit: int) -> list[RunCost]:
    """Return the costs of the latest `limit` graded canary runs with `harness` and `model`."""
    query = select(_row.tokens, _row.extra).where(_is_graded_run(harness, model))
    rows = db.execute(query.order_by(_row.number.desc()).limit(limit))
    return [
        RunCost(tokens, (extra or {}).get("seconds"), (extra or {}).get("cost_usd"))
        for tokens, extra in rows
    ]


def load_recent_canary_episodes(
    db: Connection, harness: str, model: str | None, since: datetime
) -> list[Episode]:
    """Return the graded canary runs with `harness` and `model` from `since` on, oldest first."""
    is_recent = _row.time >= since.timestamp()
    return list(load_episodes(db, _is_graded_run(harness, model) & is_recent))


def load_first_task_runs(
    db: Connection, task_ids: Collection[str]
) -> dict[str, tuple[str | None, str | None]]:
    """Return the task text and prompt digest of the first canary run with each of `task_ids`."""
    has_id = _row.canary.is_not(None) & _row.task_id.in_(task_ids)
    numbers = select(func.min(_row.number)).where(has_id).group_by(_row.task_id)
    rows = db.execute(select(_row.task_id, _row.task, _row.extra).where(_row.number.in_(numbers)))
    return {task_id: (task, (extra or {}).get("prompt_digest")) for task_id, task, extra in rows}


def load_library_conclusions(db: Connection) -> list[LibraryConclusion]:
    """Return the conclusions of all library experiments, oldest first."""
    query = select(_row.extra).where(_row.canary > "", _row.task_id == CONCLUSION_FIELD)
    conclusions = []
    for extra in db.scalars(query.order_by(_row.time, _row.number)):
        with suppress(ValidationError):  # an imported episode can hold any value
            conclusions.append(
                LibraryConclusion.model_validate((extra or {}).get(CONCLUSION_FIELD))
            )
    return conclusions


def load_shared_versions(db: Connection, version: str | None) -> set[str]:
    """Return the versions that both arms had in any canary of `version`."""
    query = (
        select(_row.extra)
        .join(offers, offers.c.episode == _row.number)
        .where(_row.canary > "", offers.c.version == version)
        .where(cast(_row.extra, String).contains(f'"{SHARED_VERSIONS_FIELD}"'))
    )
    values = (extra.get(SHARED_VERSIONS_FIELD) for extra in db.scalars(query))
    return {str(each) for value in values if isinstance(value, list) for each in value}


def _is_graded_run(harness: str, model: str | None) -> ColumnElement[bool]:
    has_agent = (_row.harness == harness) & (_row.model == model)
    return _row.canary.is_not(None) & has_agent & (_row.reward >= 0)
