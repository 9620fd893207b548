"""Queries that match a fork's copied prompts to stored episodes.

The `message_key` table maps each key that a copy preserves to the episode that owns the history.
An episode is unkeyed if it has no such row, as when a hook or version 0.1.0 recorded it.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

from sqlalchemy import Connection, bindparam, delete, select, update

from skillcull.core.ledger.engines import insert_missing_rows
from skillcull.core.ledger.episodes.duplicates import has_message_key
from skillcull.core.ledger.episodes.storage import BATCH_SIZE, load_episodes
from skillcull.core.ledger.tables import episodes, message_keys
from skillcull.core.models.episode import Episode, Read

T = TypeVar("T")

_episode, _message_key = episodes.c, message_keys.c
_SELECT_NUMBER = select(_episode.number).where(_episode.id == bindparam("id"))
_REASSIGN_KEYS = update(message_keys).where(_message_key.episode_id == bindparam("duplicate_id"))


class MessageKeyOwner(NamedTuple):
    """The field names are columns of `message_key`."""

    episode_id: str
    is_copy: bool


def find_episode_number(db: Connection, episode_id: str) -> int | None:
    """Return the primary key of the episode's row, or None if it is not stored."""
    number: int | None = db.scalar(_SELECT_NUMBER, {"id": episode_id})
    return number


def filter_stored_ids(db: Connection, episode_ids: Sequence[str]) -> set[str]:
    queries = (select(_episode.id).where(_episode.id.in_(ids)) for ids in _batch(episode_ids))
    return {episode_id for query in queries for episode_id in db.scalars(query)}


def filter_unkeyed_times(db: Connection, timestamps: Sequence[float]) -> set[float]:
    """Return the `timestamps` at which an unkeyed episode started."""
    unkeyed = select(_episode.time).where(~has_message_key())
    queries = (unkeyed.where(_episode.time.in_(batch)) for batch in _batch(timestamps))
    return {timestamp for query in queries for timestamp in db.scalars(query)}


def load_key_owners(db: Connection, keys: Sequence[str]) -> dict[str, MessageKeyOwner]:
    queries = (select(message_keys).where(_message_key.key.in_(batch)) for batch in _batch(keys))
    rows = (row for query in queries for row in db.execute(query))
    return {row.key: MessageKeyOwner(row.episode_id, row.is_copy) for row in rows}


def add_key_owners(db: Connection, owners: Iterable[tuple[str, MessageKeyOwner]]) -> None:
    """Insert (key, owner) pairs. A key that already has an owner keeps it."""
    rows = [{"key": key, **owner._asdict()} for key, owner in owners]
    insert_missing_rows(db, message_keys, rows)


def delete_key(db: Connection, key: str) -> None:
    db.execute(delete(message_keys).where(_message_key.key == key))


def reassign_keys(db: Connection, duplicate_id: str, owner: MessageKeyOwner) -> None:
    db.execute(_REASSIGN_KEYS, {"duplicate_id": duplicate_id, **owner._asdict()})


def list_unkeyed_matches(
    db: Connection, episode: Episode, timestamp: float, tolerance_seconds: float | None
) -> list[tuple[str, str | None]]:
    """Return (id, task) of the unkeyed episodes that may be the original of `episode`.

    A match has the same harness and project, another conversation, and starts at `timestamp`.
    With `tolerance_seconds`, the start of an episode that has a task may differ by that much.
    Without it, the turn and token counts must be equal too. Episodes from hooks come first.
    """
    is_match = _episode.time == timestamp
    if tolerance_seconds is None:
        is_match &= (_episode.turns == episode.turns) & (_episode.tokens == episode.tokens)
    else:
        start, end = timestamp - tolerance_seconds, timestamp + tolerance_seconds
        is_match |= _episode.time.between(start, end) & _episode.task.is_not(None)
    query = (
        select(_episode.id, _episode.task)
        .where(is_match, ~has_message_key(), _episode.harness == episode.harness)
        .where(_episode.conversation != episode.conversation)
        .where(_episode.project.is_not_distinct_from(episode.project))
        .order_by(_episode.turns.nulls_first(), _episode.number)
    )
    return [(row.id, row.task) for row in db.execute(query)]


def list_reads_until(db: Connection, conversation: str, timestamp: float) -> list[Read]:
    """Return the reads of the episodes in `conversation` that had started by `timestamp`."""
    is_earlier = (_episode.conversation == conversation) & (_episode.time <= timestamp)
    return [read for episode in load_episodes(db, is_earlier) for read in episode.reads]


def _batch(values: Sequence[T]) -> Iterator[Sequence[T]]:
    return (values[start : start + BATCH_SIZE] for start in range(0, len(values), BATCH_SIZE))
