"""Looks up token owners in the ledger, with a cached list as the fallback during an outage."""

import json
import logging
from contextlib import suppress

from skillcull.core.errors import LedgerUnavailableError
from skillcull.core.ledger import tokens
from skillcull.core.ledger.database import Ledger
from skillcull.core.ledger.tokens import TokenOwner
from skillcull.core.utils.files import write_atomically
from skillcull.plugin.server.initializer import BackgroundInitializer

logger = logging.getLogger(__name__)


class TokenCache:
    def __init__(self, initializer: BackgroundInitializer) -> None:
        self._initializer = initializer
        self._cached_owners = tokens.load_cached_token_owners(initializer.home)

    def find_owner(self, token: str) -> TokenOwner | None:
        """Query the ledger on each call, so that a revocation applies at once on every replica."""
        token_hash = tokens.hash_token(token)

        def query_owners(ledger: Ledger) -> dict[str, TokenOwner]:
            with ledger.connect_autocommit() as db:
                owners = tokens.load_token_owners(db, token_hash)
            if owners.get(token_hash) != self._cached_owners.get(token_hash):
                self.refresh_owners(ledger)
            return owners

        recorder = self._initializer.get_recorder()
        owners = recorder.try_with_ledger(query_owners)
        # The recorder backs off after a failed write, but a locked or full SQLite file is readable.
        if owners is None and self._initializer.home.ledger.exists():
            with suppress(LedgerUnavailableError):
                owners = query_owners(recorder.get_ledger())
        if owners is None:
            logger.debug("The ledger is unavailable; using the cached token list")
            owners = self._cached_owners
        return owners.get(token_hash)

    def refresh_owners(self, ledger: Ledger) -> None:
        """Reload the cached list from `ledger`, and save it for a restart during an outage."""
        with ledger.connect_autocommit() as db:
            owners = tokens.load_token_owners(db)
        if owners != self._cached_owners:
            self._cached_owners = owners
            try:
                write_atomically(ledger.home.tokens, json.dumps(owners).encode())
            except OSError:  # a stale file could authorise a revoked token
                ledger.home.tokens.unlink(missing_ok=True)
