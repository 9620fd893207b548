"""Track which episodes have changes that a team member has not yet uploaded."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, func, select, update

from skillcull.core.ledger import tables
from skillcull.core.ledger.episodes.storage import load_episodes
from skillcull.core.models.episode import Episode

_columns = tables.episodes.c
_IS_UNSENT = _columns.unsent > 0


class UnsentEpisode(NamedTuple):
    number: int
    id: str
    change_count: int
    start_time: float
    """Unix time, or 0 if unknown: such an episode may predate the membership."""


def count_unsent_episodes(db: Connection) -> int:
    return db.scalar(select(func.count()).where(_IS_UNSENT)) or 0


def list_unsent_episodes(db: Connection, after_number: int, limit: int) -> list[UnsentEpisode]:
    """Return the next `limit` unsent episodes after `after_number`, in insertion order."""
    number = _columns.number + 0  # makes the planner use the index on `unsent`
    query = (
        select(_columns.number, _columns.id, _columns.unsent, func.coalesce(_columns.time, 0))
        .where(_IS_UNSENT, number > after_number)
        .order_by(number)
        .limit(limit)
    )
    return [UnsentEpisode(*row) for row in db.execute(query)]


def load_unsent_episodes(db: Connection, unsent: Sequence[UnsentEpisode]) -> list[Episode]:
    return list(load_episodes(db, _columns.number.in_([row.number for row in unsent])))


def mark_episodes_sent(db: Connection, unsent: Sequence[UnsentEpisode]) -> None:
    """Clear the unsent flags, except of episodes that changed after `unsent` was listed."""
    statement = (
        update(tables.episodes)
        .where(_columns.id == bindparam("episode_id"), _columns.unsent == bindparam("changes"))
        .values(unsent=None)
    )
    db.execute(statement, [{"episode_id": row.id, "changes": row.change_count} for row in unsent])


def mark_all_episodes(db: Connection, *, unsent: bool) -> None:
    db.execute(update(tables.episodes).values(unsent=1 if unsent else None))
