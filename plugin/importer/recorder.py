"""Merge parsed episodes into the ledger, without duplicating stored episodes or reads."""

import math
from collections import defaultdict
from collections.abc import Sequence
from datetime import timedelta

from sqlalchemy import Connection

from skillcull.core.ledger.episodes import storage
from skillcull.core.ledger.episodes.conversations import carry_reads_forward
from skillcull.core.ledger.episodes.lookup import load_conversation_episodes
from skillcull.core.ledger.queries.transcripts import ServedReadRow, list_served_reads
from skillcull.core.models.episode import Episode, Read
from skillcull.plugin.importer.corrections import correct_episode
from skillcull.plugin.importer.forks import remove_copies
from skillcull.plugin.importer.models import SERVED_ID_PREFIX, ParsedEpisode

_MAX_REPLY_DELAY = timedelta(minutes=10)
_CLOCK_TOLERANCE_SECONDS = 1


def record_parsed_episodes(db: Connection, batch: Sequence[ParsedEpisode]) -> tuple[int, int]:
    """Record `batch`, and return the number of new episodes and the number of new reads."""
    batch = remove_copies(db, batch)
    conversations = {parsed.episode.conversation for parsed in batch if parsed.episode.conversation}
    by_conversation: dict[str | None, dict[str, Episode]] = defaultdict(dict)
    for episode in load_conversation_episodes(db, list(conversations)):
        by_conversation[episode.conversation][episode.id] = episode

    served_reads = _ServedReadIndex(db, batch)
    episode_count = read_count = 0
    for parsed in batch:
        episode, siblings = parsed.episode, by_conversation[parsed.episode.conversation]
        if stored := _find_stored_episode(parsed, siblings):
            episode.id = stored.id
            correct_episode(db, stored, parsed)
        new_reads = _list_new_reads(parsed, siblings)
        episode.reads = [read for read in new_reads if not served_reads.has_read(read, parsed)]
        siblings.setdefault(episode.id, episode)
        episode_count += stored is None
        read_count += len(episode.reads)
        episode.reads += parsed.carried_reads

    storage.record_episodes(db, [parsed.episode for parsed in batch])
    # `carry_reads_forward` reloads the conversation, so skip it if there is nothing to carry.
    with_reads = {p.episode.conversation for p in batch if _has_context_to_carry(p.episode)}
    carrying = [
        conversation
        for conversation, siblings in by_conversation.items()
        if conversation
        and len(siblings) > 1
        and (conversation in with_reads or any(map(_has_context_to_carry, siblings.values())))
    ]
    if carrying:
        carry_reads_forward(db, *carrying)
    return episode_count, read_count


def _has_context_to_carry(episode: Episode) -> bool:
    return bool(episode.reads) or any(offer.p is not None for offer in episode.offers)


def _find_stored_episode(parsed: ParsedEpisode, siblings: dict[str, Episode]) -> Episode | None:
    episode = parsed.episode
    if stored := siblings.get(episode.id):
        return stored
    if episode.id != parsed.reply_id or not episode.time:
        return None
    # A streamed run has no prompt key, so match it to the latest preceding prompt.
    earliest = episode.time - _MAX_REPLY_DELAY
    by_time = {
        stored.time: stored
        for stored in siblings.values()
        if stored.task and stored.time and earliest <= stored.time <= episode.time
    }
    return by_time[max(by_time)] if by_time else None


def _list_new_reads(parsed: ParsedEpisode, siblings: dict[str, Episode]) -> list[Read]:
    stored_ids = {
        read.id
        for sibling in siblings.values()
        for read in sibling.reads
        if sibling.id == parsed.episode.id or read.id in parsed.call_read_ids
    }
    return [read for read in parsed.episode.reads if read.id not in stored_ids]


class _ServedReadIndex:
    """The server's own reads during those episodes of `batch` that have a served read."""

    def __init__(self, db: Connection, batch: Sequence[ParsedEpisode]) -> None:
        self._rows_by_skill: dict[str, list[ServedReadRow]] = defaultdict(list)
        for parsed in batch:
            if any(read.via == "served" for read in parsed.episode.reads):
                start, end = _get_time_range(parsed)
                for row in list_served_reads(db, parsed.episode.id, start, end, SERVED_ID_PREFIX):
                    self._rows_by_skill[row.skill].append(row)

    def has_read(self, read: Read, parsed: ParsedEpisode) -> bool:
        """Also match by time, since the server creates its own episode if no hook ran."""
        if read.via != "served":
            return False
        start, end = _get_time_range(parsed)
        return any(
            row.episode_id == parsed.episode.id or start <= row.timestamp <= end
            for row in self._rows_by_skill[read.skill]
        )


def _get_time_range(parsed: ParsedEpisode) -> tuple[float, float]:
    start = parsed.episode.time.timestamp() if parsed.episode.time else math.inf
    return start, parsed.end_time.timestamp() + _CLOCK_TOLERANCE_SECONDS if parsed.end_time else 0
