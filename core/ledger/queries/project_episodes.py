"""Select the episodes from which tasks can be made."""

from pathlib import Path

from sqlalchemy import Connection, select

from skillcull.core.ledger import tables
from skillcull.core.ledger.episodes.storage import load_episodes
from skillcull.core.models.episode import Episode


def load_project_episodes(db: Connection, project: Path, limit: int) -> list[Episode]:
    """Return the latest `limit` episodes that may have changed `project`, newest first."""
    columns = tables.episodes.c
    numbers = select(columns.number).where(
        columns.project.in_({str(project), str(project.resolve())}),
        columns.commit.is_not(None),
        columns.canary.is_(None),
        columns.changed_files.is_not(False),
    )
    latest_numbers = numbers.order_by(columns.number.desc()).limit(limit)
    return list(load_episodes(db, columns.number.in_(latest_numbers)))[::-1]
