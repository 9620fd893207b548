"""The size of the library over time, according to the log and to the releases."""

import json
from collections.abc import Sequence

import numpy as np
from sqlalchemy import Connection

from skillcull.core.ledger.queries.release_history import find_release_at
from skillcull.core.utils.object_store import ObjectStore
from skillcull.shadow.statistics.episode_log import EpisodeLog
from skillcull.shadow.statistics.lift import BoolArray, IntArray

_MIN_SLATE_RATE_RATIO = 0.5


def find_skills_in_use(log: EpisodeLog, periods: Sequence[IntArray]) -> BoolArray:
    """Return whether each skill (a row) was eligible or read in each of `periods` (a column).

    `periods` must have equal lengths. A cumulative count would rise even in a fixed library, as
    rarely used skills first appear.
    """
    columns = np.full(len(log), len(periods), np.uint8)  # an extra column for other episodes
    for column, period in enumerate(periods):
        columns[period] = column
    rows = {name: row for row, name in enumerate({name for name, _ in log.versions})}
    is_eligible, is_read = np.zeros((2, len(rows), len(periods) + 1), bool)
    has_slate = np.zeros(len(log), bool)
    for (name, _), version in log.versions.items():
        for group in version.offer_groups:
            is_eligible[rows[name]][columns[group.episodes]] = True
            has_slate[group.episodes] = True
        for episodes in version.reads:
            is_read[rows[name]][columns[episodes]] = True
    # If slates were logged in only some periods, counting them would look like growth.
    slate_rates = [has_slate[period].mean() for period in periods]
    are_comparable = min(slate_rates) >= _MIN_SLATE_RATE_RATIO * max(slate_rates)
    in_use: BoolArray = (is_eligible | is_read if are_comparable else is_read)[:, :-1]
    return in_use


def count_released_skills(db: Connection, store: ObjectStore, timestamp: float) -> int | None:
    """Count the skills available at `timestamp`. Return None if no listing was stored for it."""
    release = find_release_at(db, timestamp)
    if not release.library:
        return None
    try:  # not `load_listing`, which returns a missing listing as an empty one
        listing: dict[str, str] = json.loads(store.read_object(release.library))
    except (OSError, ValueError):
        return None
    unavailable = [status for status in release.statuses if not status.is_available]
    names, versions = {s.name for s in unavailable}, {s.version for s in unavailable}
    return sum(name not in names and version not in versions for name, version in listing.items())
