"""Propagate reads and randomised offers to the later episodes of a conversation."""

from collections import defaultdict
from collections.abc import Iterator

from sqlalchemy import Connection

from skillcull.core.ledger import tables
from skillcull.core.ledger.episodes import storage
from skillcull.core.models.episode import Episode, Offer, Read, create_carried_read


def carry_reads_forward(db: Connection, *conversations: str) -> None:
    """Add each read skill to the later episodes, whose context still contains it. Idempotent.

    Randomised offers are propagated in both arms, or the later episodes would have no control
    group.
    """
    by_conversation: dict[str | None, list[Episode]] = defaultdict(list)
    condition = tables.episodes.c.conversation.in_(conversations)
    for episode in storage.load_episodes(db, condition, only_randomised_offers=True):
        by_conversation[episode.conversation].append(episode)
    storage.record_episodes(
        db, [added for episodes in by_conversation.values() for added in _list_additions(episodes)]
    )


def _list_additions(episodes: list[Episode]) -> Iterator[Episode]:
    """Yield a partial episode for each of one conversation's `episodes` that inherits something."""
    reads: dict[str, Read] = {}
    randomised_offers: dict[str, Offer] = {}
    for episode in sorted(episodes, key=lambda e: e.time.timestamp() if e.time else 0):
        if reads or randomised_offers:
            yield Episode(
                id=episode.id, offers=[*randomised_offers.values()], reads=[*reads.values()]
            )
        reads |= {
            r.skill: create_carried_read(r.skill, r.version) for r in episode.reads if r.is_direct
        }
        randomised_offers |= {offer.skill: offer for offer in episode.offers}
