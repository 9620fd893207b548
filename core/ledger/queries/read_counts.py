"""Aggregates of skills' reads, and the time at which each skill was first indexed."""

from typing import NamedTuple

from sqlalchemy import Connection, func, select

from skillcull.core.ledger.queries.episode_columns import (
    EPISODE_TIME,
    EpisodeScope,
    build_episode_condition,
)
from skillcull.core.ledger.tables import episodes, reads, versions


class ReadCountRow(NamedTuple):
    skill: str
    harness: str | None
    project: str | None
    episode_count: int
    last_read: float


def count_reads(db: Connection, scope: EpisodeScope) -> list[ReadCountRow]:
    """Count the live episodes in `scope` during which each skill entered the context."""
    keys = (reads.c.skill, episodes.c.harness, episodes.c.project)
    last_read = func.max(func.coalesce(reads.c.time, EPISODE_TIME))
    query = (
        select(*keys, func.count(reads.c.episode.distinct()), last_read)
        .join(episodes, episodes.c.number == reads.c.episode)
        .where(episodes.c.canary.is_(None), build_episode_condition(scope))
        .where(func.coalesce(reads.c.via, "").not_in(("carried", "fetched")))
        .group_by(*keys)
    )
    return list(map(ReadCountRow._make, db.execute(query)))


def load_index_times(db: Connection) -> dict[str, float]:
    """Return the time at which a version was first recorded, by `Skill.origin`."""
    query = select(versions.c.origin, func.min(versions.c.first_seen)).group_by(versions.c.origin)
    return dict(db.execute(query).all())
