"""Queries that the team server runs to merge a member's uploaded episodes."""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import Connection, delete, select

from skillcull.core.ledger import tables
from skillcull.core.ledger.episodes.storage import retract_inferred_outcomes


class LockedEpisode(NamedTuple):
    id: str
    number: int
    member: str | None
    is_final: bool
    """True if it has a verified outcome or is a canary run."""


def find_version_names(db: Connection, versions: Collection[str]) -> dict[str, str]:
    """Return the skill name of each of `versions` that the ledger knows."""
    columns = tables.versions.c
    query = select(columns.version, columns.skill).where(columns.version.in_(versions))
    return dict(db.execute(query).all())


def lock_episodes(db: Connection, episode_ids: Collection[str]) -> list[LockedEpisode]:
    """Lock the stored episodes among `episode_ids` until the transaction ends."""
    columns = tables.episodes.c
    query = select(columns.id, columns.number, columns.member, columns.source, columns.canary)
    rows = db.execute(query.where(columns.id.in_(episode_ids)).with_for_update())
    return [
        LockedEpisode(row.id, row.number, row.member, row.source == "verified" or bool(row.canary))
        for row in rows
    ]


def delete_retractable_events(db: Connection, episode_numbers: list[int]) -> None:
    """Delete the episodes' native and carried reads, and their inferred outcomes."""
    reads = tables.reads.c
    is_observed = reads.episode.in_(episode_numbers) & reads.via.in_(["native", "carried"])
    db.execute(delete(tables.reads).where(is_observed))
    retract_inferred_outcomes(db, episode_numbers)
