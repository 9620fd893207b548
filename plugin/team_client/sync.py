"""Join a team, synchronise with its server, and leave it."""

import logging
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout

from skillcull.core.config.home import Home
from skillcull.core.config.membership import TeamMembership, load_membership, save_membership
from skillcull.core.errors import ConfigurationError
from skillcull.core.ledger.database import Ledger
from skillcull.core.ledger.ingest import pending
from skillcull.core.ledger.queries.uploads import mark_all_episodes
from skillcull.core.utils.files import PRIVATE_FILE_MODE
from skillcull.plugin.team_client.client import TeamClient, TeamServerError
from skillcull.plugin.team_client.mirror import update_mirror
from skillcull.plugin.team_client.upload import upload_episodes

logger = logging.getLogger(__name__)

_LOCK_TIMEOUT_SECONDS = 60


class SyncInProgressError(TeamServerError):
    """Another process holds the team lock."""


def join_team(ledger: Ledger, server: str, token: str) -> None:
    """Save the membership. Rejoining the same `server` keeps the episodes queued for upload."""
    pending.deliver_pending_events(ledger)
    previous = load_membership(ledger.home)
    if previous and previous.server != server:
        leave_team(ledger)
    since = previous.since if previous and previous.server == server else time.time()
    save_membership(ledger.home, TeamMembership(server, token, since))


def leave_team(ledger: Ledger) -> None:
    with _lock_team(ledger.home, _LOCK_TIMEOUT_SECONDS):
        ledger.home.membership.unlink(missing_ok=True)
        shutil.rmtree(ledger.home.team, ignore_errors=True)
        with ledger.begin_write() as db:
            mark_all_episodes(db, unsent=False)


def share_history(ledger: Ledger) -> None:
    """Queue all episodes for upload, including those from before joining."""
    with _lock_team(ledger.home, _LOCK_TIMEOUT_SECONDS):
        save_membership(ledger.home, _require_membership(ledger.home)._replace(since=0))
        with ledger.begin_write() as db:
            mark_all_episodes(db, unsent=True)


def sync_with_team(home: Home, timeout_seconds: float = 60, wait: bool = True) -> int:
    """Update the mirror, then upload episodes even if the update failed.

    Returns:
        The number of episodes that the server accepted.

    Raises:
        ConfigurationError: `home` has no membership.
        SyncInProgressError: The lock is held, and `wait` is false or the wait timed out.
        TeamServerError: The server is unreachable, or returned an error.
    """
    with (
        _lock_team(home, timeout_seconds if wait else 0),
        TeamClient(_require_membership(home), timeout_seconds) as client,
    ):
        try:
            update_mirror(home, client)
        finally:
            with Ledger(home, timeout_seconds) as ledger:
                pending.deliver_pending_events(ledger)
                uploaded_count = upload_episodes(ledger, client)
    logger.debug("Uploaded %d episodes to %s", uploaded_count, client.membership.server)
    return uploaded_count


def _require_membership(home: Home) -> TeamMembership:
    if membership := load_membership(home):
        return membership
    raise ConfigurationError("You have not joined a team. Run `skillcull install --server URL`.")


@contextmanager
def _lock_team(home: Home, timeout_seconds: float) -> Iterator[None]:
    try:
        with FileLock(home.path / "team.lock", timeout_seconds, mode=PRIVATE_FILE_MODE):
            yield
    except Timeout:
        raise SyncInProgressError(
            "Another skillcull process is syncing with the team's server."
        ) from None
