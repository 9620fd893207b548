"""Load complete episodes by key. Every function returns them in insertion order."""

from collections.abc import Collection, Iterable, Iterator

from sqlalchemy import Connection

from skillcull.core.ledger.episodes.storage import BATCH_SIZE, load_episodes, replace_nul
from skillcull.core.ledger.tables import episodes
from skillcull.core.models.episode import Episode


def load_all_episodes(db: Connection) -> Iterator[Episode]:
    """Yield every episode. Consume the iterator while `db` is open."""
    return load_episodes(db)


def load_episodes_by_ids(db: Connection, episode_ids: Iterable[str]) -> dict[str, Episode]:
    """Return the episodes by id, without unknown ids. Order holds within each `BATCH_SIZE` ids."""
    ids = [*map(replace_nul, episode_ids)]
    return {
        episode.id: episode
        for start in range(0, len(ids), BATCH_SIZE)
        for episode in load_episodes(db, episodes.c.id.in_(ids[start : start + BATCH_SIZE]))
    }


def load_conversation_episodes(db: Connection, conversations: Collection[str]) -> list[Episode]:
    """Return the episodes of all `conversations`. For one conversation, pass a list of one."""
    return list(load_episodes(db, episodes.c.conversation.in_(conversations)))


def load_canary_episodes(db: Connection, canary_id: str) -> list[Episode]:
    return list(load_episodes(db, episodes.c.canary == canary_id))
