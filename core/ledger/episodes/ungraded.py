"""Queries on the episodes that a test result was not attributed to."""

from collections import Counter
from pathlib import Path

from sqlalchemy import ColumnElement, Connection, select, update

from skillcull.core.ledger.tables import episodes
from skillcull.core.models.ungraded import UngradedReason
from skillcull.core.utils.text import format_count, to_single_line

_episode = episodes.c


def clear_ungraded_reason(db: Connection, episode_id: str) -> None:
    """Reset the reason of an episode that continued after a stop, and is graded again."""
    db.execute(update(episodes).where(_episode.id == episode_id).values(ungraded_reason=None))


def count_ungraded(db: Connection, project: Path | None = None) -> dict[str, int]:
    """Count the episodes without a verified outcome by `UngradedReason`, most frequent first."""
    messages = db.scalars(select(_episode.ungraded_reason).where(_is_ungraded(project)))
    return dict(Counter(message.partition(":")[0] for message in messages).most_common())


def describe_ungraded(db: Connection, project: Path, limit: int) -> list[str]:
    """Return a summary line, then the reasons of the last `limit` episodes that changed files."""
    if not (counts := count_ungraded(db, project)):
        return []
    breakdown = ", ".join(f"{count:,} {reason.lower()}" for reason, count in counts.items())
    has_changes = ~_episode.ungraded_reason.startswith(UngradedReason.NO_CHANGE.value)
    query = (
        select(_episode.id, _episode.ungraded_reason)
        .where(_is_ungraded(project), has_changes)
        .order_by(_episode.number.desc())
        .limit(limit)
    )
    total = format_count(sum(counts.values()), "episode")
    lines = [f"No verified outcome for {total}: {breakdown}."]
    lines += [f"Episode {episode_id}: {reason}" for episode_id, reason in db.execute(query)]
    return [to_single_line(line) for line in lines]


def _is_ungraded(project: Path | None) -> ColumnElement[bool]:
    ungraded = _episode.ungraded_reason.is_not(None) & _episode.source.is_distinct_from("verified")
    return ungraded & (_episode.project == str(project)) if project else ungraded
