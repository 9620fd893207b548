"""A replica's periodic background tasks."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from skillcull.core.ledger.database import Ledger
from skillcull.core.ledger.episodes.erasure import delete_expired_episodes
from skillcull.core.ledger.releases.publication import update_release_file
from skillcull.core.library.discovery.roots import get_configured_directories
from skillcull.core.operations.repositories import pull_repository
from skillcull.core.operations.skill_files import sync_skill_files
from skillcull.core.utils.periodic import run_periodically
from skillcull.plugin.common.live_tests import update_live_tests
from skillcull.plugin.server.initializer import BackgroundInitializer
from skillcull.team.token_cache import TokenCache

logger = logging.getLogger(__name__)

_LEDGER_POLL_SECONDS = 1
_EXPIRY_INTERVAL_SECONDS = 3600
_LIVE_TEST_INTERVAL_SECONDS = 10


class MaintenanceLoop:
    def __init__(self, initializer: BackgroundInitializer, token_cache: TokenCache) -> None:
        self._initializer = initializer
        self._token_cache = token_cache
        self._has_new_outcomes = False

    @contextmanager
    def run_tasks(self, pull_seconds: float | None) -> Iterator[None]:
        """Run each task in its own thread until the context exits."""
        with (
            run_periodically(self._poll_ledger, _LEDGER_POLL_SECONDS),
            run_periodically(self._expire_episodes, _EXPIRY_INTERVAL_SECONDS),
            run_periodically(self._update_live_tests, _LIVE_TEST_INTERVAL_SECONDS),
            ExitStack() as stack,
        ):
            if pull_seconds:
                stack.enter_context(run_periodically(_pull_skills, pull_seconds))
            yield

    def mark_new_outcomes(self) -> None:
        """Schedule an update of the live tests."""
        self._has_new_outcomes = True

    def _poll_ledger(self) -> None:
        """Load the tokens and releases that other replicas and the CLI have written."""

        def sync_from_ledger(ledger: Ledger) -> None:
            self._token_cache.refresh_owners(ledger)
            update_release_file(ledger)
            sync_skill_files(ledger)

        self._initializer.get_recorder().try_with_ledger(sync_from_ledger)

    def _expire_episodes(self) -> None:
        with Ledger(self._initializer.home) as ledger:
            delete_expired_episodes(ledger)

    def _update_live_tests(self) -> None:
        if self._has_new_outcomes:
            self._has_new_outcomes = False
            logger.debug("Updating live tests after new outcomes")
            update_live_tests(self._initializer.home, self._initializer.project)


def _pull_skills() -> None:
    for directory in get_configured_directories():
        logger.debug("Pulling %s", directory)
        pull_repository(directory)
