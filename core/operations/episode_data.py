"""The `export` and `forget` use cases of the CLI and team server."""

import logging
from collections.abc import Callable, Iterator, Sequence

from skillcull.core.ledger.database import Ledger
from skillcull.core.ledger.episodes.erasure import (
    ErasureScope,
    count_episodes_in_scope,
    forget_episodes,
)
from skillcull.core.ledger.episodes.lookup import load_all_episodes
from skillcull.core.models.episode_file import serialize_episode

logger = logging.getLogger(__name__)


def export_episode_lines(ledger: Ledger) -> Iterator[str]:
    """Yield each episode as one line of JSON, without a line ending, from one transaction."""
    with ledger.begin_read() as db:
        yield from map(serialize_episode, load_all_episodes(db))


def erase_episodes(
    ledger: Ledger, scopes: Sequence[ErasureScope], confirm: Callable[[int], None] | None = None
) -> int:
    """Permanently erase the data in `scopes`, and return the number of episodes affected.

    Args:
        confirm: Receives the number of matching episodes beforehand, and raises to cancel.
    """
    if confirm:
        with ledger.begin_read() as db:
            match_count = sum(count_episodes_in_scope(db, scope) for scope in scopes)
        confirm(match_count)
    erased_count = sum(forget_episodes(ledger, scope) for scope in scopes)
    logger.debug("Erased data of %d episodes", erased_count)
    return erased_count
