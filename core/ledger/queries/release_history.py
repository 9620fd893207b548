"""Lookups in the history of releases and skill versions."""

from bisect import bisect_right
from datetime import datetime

from sqlalchemy import Connection, select

from skillcull.core.ledger.releases.publication import get_latest_release_number, load_release
from skillcull.core.ledger.tables import versions
from skillcull.core.releases.release import Release


def load_version_origins(db: Connection) -> dict[str, str]:
    """Return the origin of each recorded version."""
    return {row.version: row.origin for row in db.execute(select(versions))}


def find_release_at(db: Connection, timestamp: float) -> Release:
    """Return the release that was active at `timestamp`, in seconds since the epoch."""

    def load_timestamp(number: int) -> float:
        return datetime.fromisoformat(load_release(db, number).time).timestamp()

    # Binary search, since live tests publish thousands of releases.
    latest = get_latest_release_number(db)
    return load_release(db, bisect_right(range(1, latest + 1), timestamp, key=load_timestamp))
