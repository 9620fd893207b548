"""Select the episodes from which training labels can be derived."""

from sqlalchemy import Connection, select

from skillcull.core.ledger import tables
from skillcull.core.ledger.episodes.storage import load_episodes
from skillcull.core.models.episode import Episode


def load_training_episodes(db: Connection, limit: int) -> list[Episode]:
    """Return the latest `limit` episodes that may yield a label, oldest first.

    Such an episode has task text, and a reward of 1, a canary or extra fields such as `oracle`.
    """
    columns = tables.episodes.c
    may_have_label = (
        (columns.reward == 1) | columns.canary.is_not(None) | columns.extra.is_not(None)
    )
    numbers = select(columns.number).where(may_have_label, columns.task.is_not(None))
    latest_numbers = numbers.order_by(columns.number.desc()).limit(limit)
    return list(load_episodes(db, columns.number.in_(latest_numbers)))
