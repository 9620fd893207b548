"""Finish the transcript repair after the stale transcripts have been imported again."""

import re
from collections import defaultdict

from sqlalchemy import Connection, delete, func, select, update

from skillcull.core.ledger import tables
from skillcull.core.ledger.episodes import storage
from skillcull.core.ledger.episodes.duplicates import has_message_key, merge_episodes
from skillcull.core.ledger.repairs.transcripts import STALE_STAMP
from skillcull.core.library.name_resolver import NativeNameResolver
from skillcull.core.models.episode import Episode, create_carried_read

_episode, _read = tables.episodes.c, tables.reads.c
_IS_STALE = tables.transcripts.c.stamp == STALE_STAMP
_TIME_PRESERVING_HARNESSES = ("claude-code", "gemini-cli", "opencode")


def list_stale_paths(db: Connection) -> list[str]:
    """Return the transcripts that migration 0003 marked. An empty path is only a marker."""
    return list(db.scalars(select(tables.transcripts.c.path).where(_IS_STALE)))


def finish_transcript_repair(db: Connection, names: NativeNameResolver) -> None:
    """Correct the episodes whose transcripts no longer exist, and clear the stale marks."""
    _remove_copies_without_transcript(db)
    _resolve_plugin_names(db, names)
    db.execute(delete(tables.transcripts).where(tables.transcripts.c.path == ""))
    # An empty stamp makes a missing file be imported again if it is restored.
    db.execute(update(tables.transcripts).where(_IS_STALE).values(stamp=""))


def _remove_copies_without_transcript(db: Connection) -> None:
    """Merge the copies from deleted forks. A fork preserves each prompt's timestamp."""
    is_imported = (
        _episode.harness.in_(_TIME_PRESERVING_HARNESSES)
        & _episode.turns.is_not(None)
        & _episode.task.is_not(None)
        & _episode.task_id.is_(None)
        & _episode.member.is_(None)
        & _episode.canary.is_(None)
    )
    shared_times = select(_episode.time).where(is_imported).group_by(_episode.time)
    is_candidate = is_imported & _episode.time.in_(shared_times.having(func.count() > 1))
    keyed_ids = set(db.scalars(select(_episode.id).where(is_candidate, has_message_key())))
    groups: dict[object, list[Episode]] = defaultdict(list)
    for episode in storage.load_episodes(db, is_candidate):
        if re.fullmatch(r"[0-9a-f]{16}", episode.id):  # the format of derived episode ids
            groups[episode.harness, episode.time, episode.project, episode.task].append(episode)
    for group in groups.values():
        original, *others = sorted(group, key=lambda e: (e.id not in keyed_ids, e.turns))
        for other in others:
            if other.id in keyed_ids or other.conversation == original.conversation:
                continue
            if other.harness == "claude-code" and (other.turns or 0) > (original.turns or 0):
                _subtract_copies(db, other, original)
            elif not _has_conflicting_outcomes(other, original):
                merge_episodes(db, other.id, original.id)


def _has_conflicting_outcomes(first: Episode, second: Episode) -> bool:
    """Two runs that were graded separately are two episodes."""
    return all(any(o.source == "verified" for o in e.outcomes) for e in (first, second))


def _subtract_copies(db: Connection, merged: Episode, original: Episode) -> None:
    """Remove the parent's history from the episode into which it was merged with a new prompt.

    The new prompt's text was never stored, so the task becomes unknown.
    """
    is_parent = (_episode.conversation == original.conversation) & (_episode.id != merged.id)
    parents = list(storage.load_episodes(db, is_parent))
    parent_reads = {(r.id, r.time) for parent in parents for r in parent.reads if r.is_direct}
    number = db.scalar(select(_episode.number).where(_episode.id == merged.id))
    copied_reads = [read for read in merged.reads if (read.id, read.time) in parent_reads]
    copied_ids = [read.id for read in copied_reads]
    db.execute(delete(tables.reads).where(_read.episode == number, _read.id.in_(copied_ids)))
    carried = [create_carried_read(read.skill, read.version) for read in copied_reads]
    storage.record_episodes(db, [Episode(id=merged.id, reads=carried)])
    counts = {
        name: max((getattr(merged, name) or 0) - (getattr(original, name) or 0), 0)
        for name in ("turns", "tokens", "tool_errors")
    }
    db.execute(update(tables.episodes).where(_episode.id == merged.id).values(task=None, **counts))


def _resolve_plugin_names(db: Connection, names: NativeNameResolver) -> None:
    """Credit the reads whose `plugin:` prefix matched no installed skill."""
    query = (
        select(_read.number, _read.skill, _episode.id, _episode.harness, _episode.project)
        .join(tables.episodes)
        .where(_read.version.is_(None), _read.skill.contains(":"), _episode.member.is_(None))
    )
    for row in db.execute(query).all():
        episode = Episode(id=row.id, harness=row.harness, project=row.project)
        skill, version = names.resolve_name(episode, row.skill)
        if version:
            is_row = _read.number == row.number
            db.execute(update(tables.reads).where(is_row).values(skill=skill, version=version))
