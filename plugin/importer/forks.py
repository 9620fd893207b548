"""Deduplicate the history that a fork copied from its parent, in any import order.

Each message key has one owning episode. A copy is the owner until the original is imported, so no
history is lost if the parent's transcript is deleted.
"""

import logging
from collections.abc import Sequence

from sqlalchemy import Connection

from skillcull.core.ledger.episodes import storage
from skillcull.core.ledger.episodes.duplicates import delete_episode, merge_episodes
from skillcull.core.ledger.episodes.lookup import load_episodes_by_ids
from skillcull.core.ledger.queries import forks as queries
from skillcull.core.ledger.queries.forks import MessageKeyOwner
from skillcull.core.ledger.retention import filter_storable_episodes, get_retention_policy
from skillcull.core.models.episode import Episode, Read, create_carried_read
from skillcull.core.redaction.redactor import may_be_same_text
from skillcull.plugin.importer.models import InheritedContext, ParsedEpisode

logger = logging.getLogger(__name__)

_HOOK_DELAY_SECONDS = 5
"""The largest difference between a prompt's time in a transcript and in a hook's event."""

_EMPTY_CHILD_ROWS: dict[str, list[object]] = {"offers": [], "reads": [], "outcomes": []}


def remove_copies(db: Connection, batch: Sequence[ParsedEpisode]) -> list[ParsedEpisode]:
    """Return the episodes to record, with `carried_reads` set from their inherited context.

    No two transcripts in `batch` may share a message key.
    """
    _adopt_stream_ids(db, batch)
    deduplicator = _ForkDeduplicator(db, batch)
    original_ids = [deduplicator.find_original(parsed) for parsed in batch]
    deduplicator.save_keys()
    if copy_count := sum(map(bool, original_ids)):
        logger.debug("%d of %d episodes are copies from forks", copy_count, len(batch))
    originals = load_episodes_by_ids(db, list(filter(None, original_ids)))
    kept: list[ParsedEpisode] = []
    context: InheritedContext | None = None
    inherited_reads: dict[str, Read] = {}
    for parsed, original_id in zip(batch, original_ids, strict=True):
        if parsed.inherited is not context:
            context = parsed.inherited
            inherited_reads = _create_carried_reads(
                [*context.reads, *_load_parent_reads(db, parsed)]
            )
        if original_id is None:
            parsed.carried_reads = list(inherited_reads.values())
            kept.append(parsed)
        elif original := originals.get(original_id):
            inherited_reads |= _create_carried_reads([*parsed.episode.reads, *original.reads])
            if (parsed.episode.turns or 0) > (original.turns or 0):
                kept.append(_complete_original(parsed, original))
    return kept


def _adopt_stream_ids(db: Connection, batch: Sequence[ParsedEpisode]) -> None:
    """Use `reply_id` if a stream of the same run has already created the episode with that id."""
    ids = [id_ for parsed in batch for id_ in (parsed.episode.id, parsed.reply_id)]
    stored_ids = queries.filter_stored_ids(db, ids)
    for parsed in batch:
        if parsed.episode.id not in stored_ids and parsed.reply_id in stored_ids:
            parsed.episode.id = parsed.reply_id


class _ForkDeduplicator:
    def __init__(self, db: Connection, batch: Sequence[ParsedEpisode]) -> None:
        self._db = db
        self._batch_ids = {parsed.episode.id for parsed in batch}
        self._new_owners: list[tuple[str, MessageKeyOwner]] = []
        keys = [key for parsed in batch for key in parsed.message_keys]
        self._owners = queries.load_key_owners(db, keys)
        # Only an episode with message keys is matched by time.
        times = (parsed.episode.time for parsed in batch if parsed.message_keys)
        self._unkeyed_times = queries.filter_unkeyed_times(db, [t.timestamp() for t in times if t])

    def find_original(self, parsed: ParsedEpisode) -> str | None:
        """Return the id of the episode that `parsed` is a copy of, or None if it is to be kept."""
        if not parsed.message_keys:
            return None
        episode_id = parsed.episode.id
        self._delete_stale_keys(parsed)
        owners = [self._owners[key] for key in parsed.message_keys if key in self._owners]
        other_owners = sorted({o for o in owners if o.episode_id != episode_id}, key=_get_rank)
        owner = None
        if other_owners and not self._has_precedence(parsed, other_owners[0]):
            owner = other_owners[0]
        if not other_owners and (origin_id := self._find_origin(parsed)):
            owner = MessageKeyOwner(origin_id, is_copy=False)
        elif not owners and (unkeyed_id := self._find_unkeyed_original(parsed)):
            # No key is saved, since the match is by time and the original may be imported later.
            merge_episodes(self._db, episode_id, unkeyed_id)
            return unkeyed_id
        owner = owner or self._choose_owner(parsed, other_owners)
        candidate_ids = {episode_id, *(other.episode_id for other in other_owners)}
        for duplicate_id in candidate_ids - {owner.episode_id}:
            self._merge_duplicate(duplicate_id, owner, parsed)
        self._new_owners += [(key, owner) for key in parsed.message_keys if key not in self._owners]
        return None if owner.episode_id == parsed.episode.id else owner.episode_id

    def save_keys(self) -> None:
        queries.add_key_owners(self._db, self._new_owners)

    def _delete_stale_keys(self, parsed: ParsedEpisode) -> None:
        """A copy has the id of the fork's first prompt if it was imported before that prompt."""
        for key in parsed.message_keys:
            owner_id = self._owners[key].episode_id if key in self._owners else None
            if owner_id != parsed.episode.id and owner_id in self._batch_ids:
                queries.delete_key(self._db, key)
                del self._owners[key]

    def _has_precedence(self, parsed: ParsedEpisode, owner: MessageKeyOwner) -> bool:
        if parsed.is_copy != owner.is_copy:
            return owner.is_copy
        if parsed.is_copy:
            return False
        stored = load_episodes_by_ids(self._db, [parsed.episode.id]).get(parsed.episode.id)
        if not stored:
            return False
        # Neither transcript shows which is the original. A hook records only originals, without
        # turns, and forgetting one conversation must not delete the other's stored episode.
        return stored.turns is None or not _is_stored(self._db, owner.episode_id)

    def _choose_owner(
        self, parsed: ParsedEpisode, other_owners: list[MessageKeyOwner]
    ) -> MessageKeyOwner:
        # A team's server may have the copy, and would count a new id as another episode.
        if (
            other_owners
            and get_retention_policy(self._db).is_team_member
            and _is_stored(self._db, other_owners[0].episode_id)
            and not _is_stored(self._db, parsed.episode.id)
        ):
            return other_owners[0]
        return MessageKeyOwner(parsed.episode.id, parsed.is_copy)

    def _merge_duplicate(
        self, duplicate_id: str, owner: MessageKeyOwner, parsed: ParsedEpisode
    ) -> None:
        if _is_stored(self._db, duplicate_id):
            if owner.episode_id == parsed.episode.id:
                storage.record_episodes(
                    self._db, [parsed.episode.model_copy(update=_EMPTY_CHILD_ROWS)]
                )
            merge_episodes(self._db, duplicate_id, owner.episode_id)
            delete_episode(self._db, duplicate_id)  # also if the original was forgotten or expired
        queries.reassign_keys(self._db, duplicate_id, owner)

    def _find_origin(self, parsed: ParsedEpisode) -> str | None:
        """Find an original that a hook or version 0.1.0 recorded, or that was forgotten."""
        for origin_id in parsed.origin_ids:
            # `filter_storable_episodes` rejects the id of a forgotten episode.
            if _is_stored(self._db, origin_id) or not list(
                filter_storable_episodes(self._db, [Episode(id=origin_id)])
            ):
                return origin_id
        return None

    def _find_unkeyed_original(self, parsed: ParsedEpisode) -> str | None:
        """Match by time and task, for formats in which a copy does not name its original."""
        episode = parsed.episode
        if not episode.time:
            return None
        time = episode.time.timestamp()
        if not parsed.is_copy and (
            time not in self._unkeyed_times or _is_stored(self._db, episode.id)
        ):
            return None
        tolerance = _HOOK_DELAY_SECONDS if parsed.is_copy else None
        for match_id, task in queries.list_unkeyed_matches(self._db, episode, time, tolerance):
            if match_id not in self._batch_ids and _is_same_task(task, episode.task):
                return match_id
        return None


def _get_rank(owner: MessageKeyOwner) -> tuple[bool, str]:
    return owner.is_copy, owner.episode_id


def _is_same_task(stored: str | None, task: str | None) -> bool:
    """`stored` may lack the text that was typed mid-turn, or be withheld by a privacy setting."""
    return not stored or not task or task.startswith(stored) or may_be_same_text(stored, task)


def _complete_original(parsed: ParsedEpisode, original: Episode) -> ParsedEpisode:
    """Give `parsed` the id of `original`, whose stored row has fewer turns than the copy."""
    parsed.episode.id, parsed.episode.conversation = original.id, original.conversation
    return parsed


def _is_stored(db: Connection, episode_id: str) -> bool:
    return queries.find_episode_number(db, episode_id) is not None


def _load_parent_reads(db: Connection, parsed: ParsedEpisode) -> list[Read]:
    parent, time = parsed.inherited.missing_parent, parsed.episode.time
    if not parent or not time:
        return []
    return queries.list_reads_until(db, parent, time.timestamp())


def _create_carried_reads(reads: Sequence[Read]) -> dict[str, Read]:
    return {r.skill: create_carried_read(r.skill, r.version) for r in reads if r.via != "fetched"}
