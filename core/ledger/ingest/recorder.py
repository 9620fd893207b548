"""Record a server's events without failing a request when the ledger is unavailable."""

import logging
import threading
import time
from collections.abc import Callable
from typing import TypeVar

from skillcull.core.config.home import Home
from skillcull.core.errors import LedgerUnavailableError, UnstorableValueError
from skillcull.core.ledger.database import Ledger
from skillcull.core.ledger.episodes import storage
from skillcull.core.ledger.episodes.late_events import detach_late_events
from skillcull.core.ledger.ingest import pending
from skillcull.core.ledger.ingest.event_buffer import EventBuffer
from skillcull.core.ledger.ingest.outbox import write_pending_event
from skillcull.core.ledger.releases.publication import update_release_file
from skillcull.core.models.episode import Episode

logger = logging.getLogger(__name__)
T = TypeVar("T")

_LOCK_TIMEOUT_SECONDS = 0.25
_RETRY_DELAY_SECONDS = 1
_PROBE_TIMEOUT_SECONDS = 10
_BACKLOG_BATCH_SIZE = 50


class EpisodeRecorder:
    """Writes to the ledger, else to `pending/`, else to a memory buffer. Thread-safe."""

    def __init__(self, home: Home) -> None:
        self.last_error: str | None = None
        """The cause of the ledger's unavailability, or None."""
        self._home = home
        self._ledger: Ledger | None = None
        self._open_lock = threading.Lock()
        self._delivery_lock = threading.Lock()
        self._writer_slots = threading.Semaphore()
        self._has_backlog = True
        self._retry_time = 0.0
        self.buffer = EventBuffer(home, self._persist_buffered)
        self.try_with_ledger(update_release_file)

    def close(self) -> None:
        """Write the buffered events, if that is possible now, and close the ledger."""
        self._retry_time = 0
        self.buffer.close()
        self._close_ledger()

    def record_episode(self, episode: Episode) -> None:
        """On return `episode` is on disk, or else in `buffer` until the disk accepts it."""
        if self.buffer:  # earlier events go first
            self.buffer.append(episode)
            return
        try:
            self._persist_event(episode)
        except OSError as error:
            logger.warning("Events are buffered in memory until they can be written: %s", error)
            self.buffer.append(episode)

    def try_with_ledger(self, operation: Callable[[Ledger], T]) -> T | None:
        """Return the result of `operation`, or None if the ledger fails or recently failed."""
        if time.monotonic() < self._retry_time:
            return None
        if self.last_error:  # one caller probes the ledger, and the others do not wait
            self._retry_time = time.monotonic() + _PROBE_TIMEOUT_SECONDS
        try:
            ledger = self.get_ledger()
            self._deliver_backlog(ledger)
            result = operation(ledger)
        except (LedgerUnavailableError, OSError) as error:
            self._retry_time = time.monotonic() + _RETRY_DELAY_SECONDS
            if self.last_error != str(error):
                logger.warning("%s. Events are queued in %s.", error, self._home.pending)
            self.last_error = str(error)
            self._close_ledger()  # its file may be replaced by a backup
            return None
        self.last_error, self._retry_time = None, 0
        return result

    def get_ledger(self) -> Ledger:
        """Return the ledger, opening it if needed. Raises `LedgerUnavailableError`."""
        with self._open_lock:
            if not (ledger := self._ledger):
                ledger = self._ledger = Ledger(self._home, _LOCK_TIMEOUT_SECONDS)
                self._writer_slots = threading.Semaphore(ledger.dialect.max_writers)
            return ledger

    def _persist_event(self, episode: Episode) -> None:
        """Write to the ledger, or else to `pending/`. Raises `OSError` if both fail."""

        def write_event(ledger: Ledger) -> bool:
            with ledger.begin_append() as db:
                storage.record_episodes(db, detach_late_events(db, [episode]))
            return True

        with self._writer_slots:
            if self.try_with_ledger(write_event):
                return
        write_pending_event(self._home, episode.model_dump(mode="json"))
        self._has_backlog = True

    def _persist_buffered(self, episode: Episode) -> None:
        try:
            self._persist_event(episode)
        except UnstorableValueError as error:  # a retry would block the events behind it forever
            logger.warning("A buffered event was discarded: %s", error)

    def _close_ledger(self) -> None:
        ledger, self._ledger = self._ledger, None
        if ledger:
            ledger.close()

    def _deliver_backlog(self, ledger: Ledger) -> None:
        """Deliver one small batch per call, so that no request waits for the whole backlog."""
        if self._has_backlog and self._delivery_lock.acquire(blocking=False):
            self._has_backlog, has_more = False, True  # reset first: another thread may set it
            try:
                has_more = pending.deliver_pending_events(ledger, _BACKLOG_BATCH_SIZE)
            finally:
                if has_more:
                    self._has_backlog = True
                self._delivery_lock.release()
