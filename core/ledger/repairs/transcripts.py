"""Repair the stored tasks, and mark the imported transcripts to be read again.

`plugin.importer.upgrade` does the part of the repair that needs the transcripts.
"""

from typing import Any

from sqlalchemy import Connection, Row, func, insert, select, update

from skillcull.core.ledger import tables
from skillcull.core.ledger.episodes.duplicates import delete_episode, move_rows
from skillcull.core.models.prompt_text import strip_injected_context

STALE_STAMP = "stale"

_HARNESSES = ("claude-code", "codex", "gemini-cli", "opencode")
_COUNT_FIELDS = ("turns", "tokens", "tool_errors")
_episode = tables.episodes.c


def repair_imported_tasks(db: Connection) -> None:
    query = (
        select(_episode.number, _episode.task)
        .where(_episode.harness.in_(_HARNESSES), _episode.task.is_not(None))
        .where(_episode.canary.is_(None))
        .order_by(_episode.time)
    )
    stripped = ((number, task, strip_injected_context(task)) for number, task in db.execute(query))
    for number, task in [(number, new) for number, old, new in stripped if new != old.strip()]:
        db.execute(
            update(tables.episodes).where(_episode.number == number).values(task=task or None)
        )
        if not task:
            _merge_notice(db, number)
    db.execute(update(tables.transcripts).values(stamp=STALE_STAMP))
    # `data forget` empties that table, and the repairs that need no file must still run.
    if db.scalar(select(_episode.number).where(_episode.turns.is_not(None)).limit(1)):
        db.execute(insert(tables.transcripts).values(path="", stamp=STALE_STAMP))


def _merge_notice(db: Connection, number: int) -> None:
    """Add an episode that a harness's notice opened to the user's previous prompt."""
    columns = (
        _episode[name]
        for name in ("number", "id", "conversation", "time", "source", *_COUNT_FIELDS)
    )
    notice = db.execute(select(*columns).where(_episode.number == number)).one()
    previous = _find_previous_episode(db, notice)
    if previous is not None:
        move_rows(db, tables.reads, number, previous, tables.reads.c.via != "carried")
        move_rows(db, tables.offers, number, previous)
        counts = {
            name: func.coalesce(_episode[name], 0) + count
            for name in _COUNT_FIELDS
            if (count := getattr(notice, name))
        }
        if counts:
            db.execute(update(tables.episodes).where(_episode.number == previous).values(counts))
            emptied = dict.fromkeys(counts)
            db.execute(update(tables.episodes).where(_episode.number == number).values(emptied))
    # An episode with a verified outcome stays, without a task, so that the outcome is not lost.
    if notice.source != "verified" and (previous is not None or not notice.turns):
        delete_episode(db, notice.id)


def _find_previous_episode(db: Connection, notice: Row[Any]) -> int | None:
    if notice.conversation is None or notice.time is None:
        return None
    query = (
        select(_episode.number)
        .where(_episode.conversation == notice.conversation, _episode.time < notice.time)
        .where(_episode.task.is_not(None))
    )
    number: int | None = db.scalar(query.order_by(_episode.time.desc()).limit(1))
    return number
