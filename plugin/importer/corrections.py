"""Correct a stored episode from its transcript, which is more complete than a hook's events."""

from sqlalchemy import Connection

from skillcull.core.ledger.episodes import storage
from skillcull.core.ledger.queries import corrections
from skillcull.core.ledger.queries.forks import find_episode_number
from skillcull.core.ledger.retention import filter_storable_episodes
from skillcull.core.models.episode import Episode, Read
from skillcull.plugin.importer.models import ParsedEpisode


def correct_episode(db: Connection, stored: Episode, parsed: ParsedEpisode) -> None:
    """Update or delete the parts of `stored` that `parsed` contradicts.

    `stored.reads` is updated to match the ledger. Verified outcomes are never changed.
    """
    if (number := find_episode_number(db, stored.id)) is None:
        return  # `stored` belongs to the current batch, which is not written yet
    _correct_fields(db, number, stored, parsed)
    _correct_reads(db, number, stored, parsed)
    _correct_offers(db, number, stored, parsed)
    _correct_inference(db, number, stored, parsed.episode)


def _correct_fields(db: Connection, number: int, stored: Episode, parsed: ParsedEpisode) -> None:
    episode = parsed.episode
    values: dict[str, object] = {}
    if parsed.copied_history:
        values["tokens"] = episode.tokens
        if episode.time and stored.time in parsed.copied_history.times:
            values |= episode.model_dump(include={"model", "commit", "changed_files"})
            values |= {"time": episode.time.timestamp(), "task": None}
    elif (stored.turns or 0) > (episode.turns or 0):
        # A stream, an export or a copy lacks the subagents that the stored counts include.
        episode.turns = episode.tokens = episode.tool_errors = None
    if episode.task and episode.task != stored.task:
        # The retention policy removes text that was forgotten or that the settings exclude.
        for storable in filter_storable_episodes(db, [episode]):
            if storable.task and not (stored.task or "").startswith(f"{storable.task}\n\n"):
                values["task"] = storage.replace_nul(storable.task)
    if values:
        corrections.overwrite_episode_fields(db, number, values)


def _correct_reads(db: Connection, number: int, stored: Episode, parsed: ParsedEpisode) -> None:
    reads_by_id = {read.id: read for read in parsed.episode.reads}
    copied_ids = parsed.copied_history.read_ids if parsed.copied_history else set()
    for stored_read in list(stored.reads):
        read = reads_by_id.get(stored_read.id)
        if stored_read.id in parsed.edited_read_ids or (stored_read.id in copied_ids and not read):
            corrections.delete_read(db, number, stored_read.id)
            stored.reads.remove(stored_read)
        elif read and _is_misattributed(db, stored_read, read, parsed):
            corrections.update_read_skill(db, number, read)
        else:
            continue
        # `carry_reads_forward` restores them if the conversation has another read of the skill.
        corrections.delete_carried_reads(db, stored.conversation, stored_read.skill)


def _is_misattributed(db: Connection, stored: Read, read: Read, parsed: ParsedEpisode) -> bool:
    """Return whether `stored` names another skill than `read`, and not just an older version."""
    if read.version is None or stored.version == read.version:
        return False
    if stored.version is None:
        return stored.skill != read.skill
    if (origin := parsed.read_origins.get(read.id or "")) is None:
        return False
    stored_origin = corrections.find_version_origin(db, stored.version)
    return stored_origin != origin if stored_origin else stored.skill != read.skill


def _correct_offers(db: Connection, number: int, stored: Episode, parsed: ParsedEpisode) -> None:
    """Delete listed names that now resolve to another skill, or that a fork only copied."""
    names = parsed.listed_names
    if parsed.copied_history and (stored.turns or 0) > (parsed.episode.turns or 0):
        names = names | parsed.copied_history.listed_names
    stale_names = names - {offer.skill for offer in parsed.episode.offers}
    listed = (offer for offer in stored.offers if offer.p is None and offer.contract is None)
    if stale := [offer.skill for offer in listed if offer.skill in stale_names]:
        corrections.delete_offers(db, number, stale)


def _correct_inference(db: Connection, number: int, stored: Episode, episode: Episode) -> None:
    """Delete an outcome that was inferred while the episode was still running."""
    if any(o.source == "inferred" and o not in episode.outcomes for o in stored.outcomes):
        storage.retract_inferred_outcomes(db, [number])
