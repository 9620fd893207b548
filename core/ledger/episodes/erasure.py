"""Permanently delete episodes, and the files in the home that contain their text."""

import json
import logging
import os
import re
import shutil
import time
from collections.abc import Iterator
from pathlib import Path, PurePath
from typing import Literal, NamedTuple

from sqlalchemy import ColumnElement, Connection, case, delete, func, insert, select, true, update

from skillcull.core.config.home import Home
from skillcull.core.ledger import tables
from skillcull.core.ledger.database import Ledger
from skillcull.core.ledger.episodes.storage import delete_episodes, replace_nul
from skillcull.core.ledger.retention import (
    add_id_tombstones,
    compute_cutoff_time,
    compute_tombstone_key,
)

logger = logging.getLogger(__name__)

_episode = tables.episodes.c


class ErasureScope(NamedTuple):
    field: Literal["project", "conversation", "task"]
    """`task` erases the text of every episode, and keeps the outcomes and thus the verdicts."""
    value: str
    member: str | None = None
    """Restricts the scope to one member's episodes."""

    @property
    def condition(self) -> ColumnElement[bool]:
        value = replace_nul(self.value)
        matches = true() if self.field == "task" else _episode[self.field] == value
        if self.field == "project":  # LIKE would ignore case in SQLite
            prefix = os.path.join(value, "")
            matches |= func.substr(_episode.project, 1, len(prefix)) == prefix
        return matches & (_episode.member == self.member) if self.member else matches


def forget_episodes(ledger: Ledger, scope: ErasureScope) -> int:
    """Erase the episodes in `scope`, and return their count. Tombstones prevent a re-import."""
    key = compute_tombstone_key(*scope)
    with ledger.begin_write() as db:
        query = select(_episode.id, _episode.recorded).where(scope.condition)
        recorded_times = dict(db.execute(query).all())
        if scope.field == "task":
            _clear_task_text(db, scope.condition)
        else:
            delete_episodes(db, scope.condition)
            add_id_tombstones(db, list(recorded_times))
        db.execute(delete(tables.forgotten).where(tables.forgotten.c.key == key))
        db.execute(insert(tables.forgotten).values(key=key, time=time.time()))
        if not scope.member:
            db.execute(delete(tables.transcripts))  # their paths name projects and conversations
    if scope.field != "task":
        _delete_hook_state(ledger.home, {scope.value, *recorded_times})
    if not scope.member:
        episode_ids = set(recorded_times) if scope.field == "conversation" else None
        _delete_trajectories(ledger.home, episode_ids)
    if recorded_times or not scope.member:
        # A member cannot delete files that predate all of their episodes.
        earliest_time = min(recorded_times.values()) if scope.member else 0
        for path in _list_task_text_files(ledger.home):
            if path.stat().st_mtime >= earliest_time:
                path.unlink(missing_ok=True)
        ledger.compact_database()
    logger.debug("Erased %d episodes by %s.", len(recorded_times), scope.field)
    return len(recorded_times)


def delete_expired_episodes(ledger: Ledger) -> int:
    """Delete the episodes and files past the retention period. Return the episode count.

    The write lock is taken only if an episode has expired.
    """
    if not (cutoff_time := ledger.get_retention_policy().cutoff_time):
        return 0
    for path in (*_list_task_text_files(ledger.home), *ledger.home.trajectories.glob("*/*.json")):
        if path.stat().st_mtime < cutoff_time:
            path.unlink(missing_ok=True)
    is_expired = _is_older_than(cutoff_time)
    with ledger.connect_autocommit() as db:
        if db.scalar(select(_episode.number).where(is_expired).limit(1)) is None:
            return 0
    with ledger.begin_write() as db:
        deleted_count = delete_episodes(db, is_expired)
    logger.debug("Deleted %d expired episodes.", deleted_count)
    return deleted_count


def count_episodes(db: Connection, *conditions: ColumnElement[bool]) -> int:
    """Count the episodes. Only code in the ledger package passes `conditions`."""
    return db.scalar(select(func.count()).select_from(tables.episodes).where(*conditions)) or 0


def count_episodes_in_scope(db: Connection, scope: ErasureScope) -> int:
    return count_episodes(db, scope.condition)


def count_expired_episodes(db: Connection, retention_days: float | None) -> int:
    """Count the episodes that a retention period of `retention_days` would delete."""
    return count_episodes(db, _is_older_than(compute_cutoff_time(retention_days)))


def _is_older_than(timestamp: float) -> ColumnElement[bool]:
    return (_episode.time < timestamp) | (_episode.time.is_(None) & (_episode.recorded < timestamp))


def _clear_task_text(db: Connection, where: ColumnElement[bool]) -> None:
    canary_extra = case((_episode.canary.is_not(None), _episode.extra))
    db.execute(update(tables.episodes).where(where).values(task=None, extra=canary_extra))
    is_in_scope = tables.outcomes.c.episode.in_(select(_episode.number).where(where))
    db.execute(update(tables.outcomes).where(is_in_scope).values(note=None))


def _delete_hook_state(home: Home, identifiers: set[str]) -> None:
    """Delete the hook log, the snapshots, and conversation files that contain an identifier."""
    for path in home.conversations.glob("*.json"):
        literals = re.findall(r'"(?:[^"\\]|\\.)*"', path.read_text("utf-8"))
        values = (PurePath(json.loads(literal)) for literal in literals)
        if any(identifiers.intersection(map(str, (value, *value.parents))) for value in values):
            path.unlink(missing_ok=True)
    home.hook_log.unlink(missing_ok=True)
    shutil.rmtree(home.snapshots, ignore_errors=True)


def _delete_trajectories(home: Home, episode_ids: set[str] | None) -> None:
    """None deletes all: a trajectory quotes tasks and source files, and names no project."""
    for path in list(home.trajectories.glob("*/*.json")):
        if episode_ids is None or path.stem in episode_ids:
            path.unlink(missing_ok=True)


def _list_task_text_files(home: Home) -> Iterator[Path]:
    """Yield the files that quote tasks. Deleting them restarts unfinished training and forging."""
    yield from home.pending.glob("*.damaged")
    yield from home.path.glob(f"{home.forge.name}*")
    for pattern in ("job.json", "audit.jsonl", "*.log"):
        yield from home.training.glob(f"*/{pattern}")
