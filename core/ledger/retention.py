"""The retention policy: reject forgotten and expired episodes, and optionally strip task text."""

import math
import time
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import PurePath
from typing import NamedTuple, Self

from sqlalchemy import Connection, bindparam, select

from skillcull.core.config.home import Home
from skillcull.core.config.membership import load_membership
from skillcull.core.config.settings import Settings
from skillcull.core.ledger.engines import insert_missing_rows
from skillcull.core.ledger.tables import forgotten
from skillcull.core.models.episode import Episode
from skillcull.core.utils.hashing import compute_digest

_DAY_SECONDS = 24 * 3600
_PERMANENT_FIELDS = ("id", "conversation")
_KEY_BATCH_SIZE = 5_000
_SELECT_TOMBSTONES = select(forgotten.c.key, forgotten.c.time).where(
    forgotten.c.key.in_(bindparam("keys", expanding=True))
)


class RetentionPolicy(NamedTuple):
    stores_task_text: bool
    retention_days: float | None
    is_team_member: bool
    """Whether each change is marked for upload to a team server."""

    @classmethod
    def from_settings(cls, home: Home, settings: Settings) -> Self:
        privacy = settings.privacy
        return cls(privacy.task_text, privacy.retention_days, bool(load_membership(home)))

    @property
    def cutoff_time(self) -> float:
        return compute_cutoff_time(self.retention_days)


def compute_cutoff_time(retention_days: float | None) -> float:
    """Return the Unix time before which episodes are expired, or 0 for no retention period."""
    return time.time() - retention_days * _DAY_SECONDS if retention_days else 0


def get_retention_policy(db: Connection) -> RetentionPolicy:
    """Return the policy of the `Ledger` that opened `db`."""
    policy: RetentionPolicy = db.info[RetentionPolicy]()
    return policy


def filter_storable_episodes(db: Connection, batch: Sequence[Episode]) -> Iterator[Episode]:
    """Yield the episodes that are neither forgotten nor expired, without disallowed text."""
    policy = get_retention_policy(db)
    keys_by_episode = [list(_list_tombstone_keys(episode)) for episode in batch]
    all_keys = list({key for keys in keys_by_episode for _, key in keys})
    forgotten_at: dict[str, float] = {}
    for start in range(0, len(all_keys), _KEY_BATCH_SIZE):
        parameters = {"keys": all_keys[start : start + _KEY_BATCH_SIZE]}
        forgotten_at |= dict(db.execute(_SELECT_TOMBSTONES, parameters).all())
    for episode, keys in zip(batch, keys_by_episode, strict=True):
        # An episode with a task but no time may be old. One with neither is a hook's live event.
        start_time = episode.time.timestamp() if episode.time else 0 if episode.task else math.inf
        erased_fields = {
            field
            for field, key in keys
            if key in forgotten_at
            and (field in _PERMANENT_FIELDS or start_time <= forgotten_at[key])
        }
        if erased_fields - {"task"}:
            forgotten_at |= dict.fromkeys(add_id_tombstones(db, [episode.id]), 0)
        elif not episode.time or start_time >= policy.cutoff_time:
            keeps_text = policy.stores_task_text and not erased_fields
            yield episode if keeps_text else strip_task_text(episode)


def add_id_tombstones(db: Connection, episode_ids: Sequence[str]) -> list[str]:
    """Add tombstones by id, which is all that later events carry. Return their keys."""
    keys = [compute_tombstone_key("id", id_, None) for id_ in episode_ids]
    insert_missing_rows(db, forgotten, [{"key": key, "time": time.time()} for key in keys])
    return keys


@lru_cache(1024)
def compute_tombstone_key(field: str, value: str, member: str | None) -> str:
    """Hash a forgotten value, so that the ledger does not store it. None means all members."""
    return compute_digest(field, value, member, length=32)


def _list_tombstone_keys(episode: Episode) -> Iterator[tuple[str, str]]:
    yield "id", compute_tombstone_key("id", episode.id, None)
    project = PurePath(episode.project or "")
    directories = (project, *project.parents) if episode.project else ()
    field_values = [("project", str(directory)) for directory in directories]
    field_values += [("conversation", episode.conversation)] if episode.conversation else []
    field_values += [("task", "")] if episode.task else []
    for member in {None, episode.member}:
        yield from (
            (field, compute_tombstone_key(field, value, member)) for field, value in field_values
        )


def strip_task_text(episode: Episode) -> Episode:
    """Remove the task, the notes and `extra`. A canary keeps `extra`, which its result needs."""
    outcomes = [outcome.model_copy(update={"note": None}) for outcome in episode.outcomes]
    extra = episode.extra if episode.canary else {}
    return episode.model_copy(update={"task": None, "extra": extra, "outcomes": outcomes})
