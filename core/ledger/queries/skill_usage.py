"""The tasks for which skills were read, and the failures that followed."""

from collections import defaultdict
from typing import get_args

from sqlalchemy import Connection, func, select

from skillcull.core.ledger.episodes.storage import load_episodes
from skillcull.core.ledger.tables import episodes, offers, outcomes, reads
from skillcull.core.models.enums import FailureCategory
from skillcull.core.models.episode import Episode

FAILURE_THRESHOLD = 0.5
"""An episode whose reward is below this has failed."""


def count_failures_by_version(db: Connection) -> dict[str, dict[FailureCategory, int]]:
    """Count the episodes that read each version, by the category of their reported failure."""
    query = (
        select(reads.c.version, outcomes.c.failure, func.count(outcomes.c.episode.distinct()))
        .join(reads, reads.c.episode == outcomes.c.episode)
        .where(outcomes.c.failure.in_(get_args(FailureCategory)))
        .where(reads.c.via.is_distinct_from("fetched"))
        .group_by(outcomes.c.failure, reads.c.version)
    )
    counts: dict[str, dict[FailureCategory, int]] = defaultdict(dict)
    for version, category, count in db.execute(query):
        counts[version][category] = count
    return counts


def load_failed_episodes(db: Connection, skill: str, version: str, limit: int) -> list[Episode]:
    """Return the latest `limit` failed episodes that read `version`, or had it in a canary."""
    row = episodes.c
    read = select(reads.c.episode).where(reads.c.skill == skill, reads.c.version == version)
    offered = select(offers.c.episode).where(
        offers.c.skill == skill, offers.c.version == version, offers.c.offered
    )
    has_skill = row.number.in_(read) | (row.canary.is_not(None) & row.number.in_(offered))
    failed = select(row.number).where(has_skill, row.reward < FAILURE_THRESHOLD)
    return list(load_episodes(db, row.number.in_(failed.order_by(row.number.desc()).limit(limit))))
