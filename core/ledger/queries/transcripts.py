"""Queries for transcript imports: the stamps of imported files, and the server's own reads."""

from collections.abc import Mapping
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, delete, func, insert, select

from skillcull.core.ledger.tables import episodes, reads, transcripts

_SELECT_SERVED_READS = (
    select(reads.c.skill, episodes.c.id, func.coalesce(reads.c.time, 0))
    .join(episodes)
    .where(~func.coalesce(reads.c.id, "").startswith(bindparam("excluded_prefix")))
    .where(reads.c.via == "served")
)
# Two statements instead of one with OR, so that each can use an index.
_SELECT_BY_EPISODE = _SELECT_SERVED_READS.where(episodes.c.id == bindparam("episode_id"))
_SELECT_BY_TIME = _SELECT_SERVED_READS.where(
    reads.c.time.between(bindparam("start"), bindparam("end"))
)


class ServedReadRow(NamedTuple):
    skill: str
    episode_id: str
    timestamp: float


def load_stamps(db: Connection) -> dict[str, str]:
    """Map the path of each imported transcript to the stamp that it had at that import."""
    return {row.path: row.stamp for row in db.execute(select(transcripts))}


def save_stamps(db: Connection, stamps: Mapping[str, str]) -> None:
    if rows := [{"path": path, "stamp": stamp} for path, stamp in stamps.items()]:
        db.execute(delete(transcripts).where(transcripts.c.path.in_(stamps)))
        db.execute(insert(transcripts), rows)


def list_served_reads(
    db: Connection, episode_id: str, start: float, end: float, excluded_prefix: str
) -> list[ServedReadRow]:
    """Return the served reads of `episode_id`, and all those between two Unix timestamps.

    Reads whose id starts with `excluded_prefix` are omitted.
    """
    common = {"excluded_prefix": excluded_prefix}
    rows = [
        *db.execute(_SELECT_BY_EPISODE, {**common, "episode_id": episode_id}),
        *db.execute(_SELECT_BY_TIME, {**common, "start": start, "end": end}),
    ]
    return [ServedReadRow(*row) for row in rows]
