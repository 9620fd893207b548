"""A bounded in-memory queue for events that neither the ledger nor the disk accepts.

Its counts are published in the name of an empty status file, which a full disk still allows. The
server locks that file, so an unlocked one means that the server exited with events unwritten.
"""

import fcntl
import logging
import os
import re
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from skillcull.core.config.home import Home
from skillcull.core.models.episode import Episode, generate_id
from skillcull.core.utils.files import PRIVATE_FILE_MODE
from skillcull.core.utils.text import format_count

logger = logging.getLogger(__name__)

MAX_BUFFER_BYTES = 32 * 2**20

_RETRY_SECONDS = 0.25
_LOSS_REPORT_SECONDS = 24 * 3600
_STATUS_NAME = re.compile(r"unwritten-\w+-(\d+)-(\d+)")


class EventBuffer:
    """Retries `write` in a background thread, in order, until it succeeds. Thread-safe."""

    def __init__(
        self, home: Home, write: Callable[[Episode], None], max_bytes: int = MAX_BUFFER_BYTES
    ) -> None:
        """`write` raises `OSError` if the event must be retried."""
        self._write = write
        self._max_bytes = max_bytes
        self._events: deque[bytes] = deque()
        self._byte_count = 0
        self._dropped_count = 0
        self._status_file = _StatusFile(home)
        self._state_lock = threading.Lock()
        self._flush_lock = threading.Lock()
        self._retry_thread: threading.Thread | None = None

    def __len__(self) -> int:
        return len(self._events)

    def append(self, event: Episode) -> None:
        """Queue `event`, or count it as lost if the buffer would exceed `max_bytes`."""
        serialized = event.model_dump_json().encode()
        with self._state_lock:
            if self._byte_count + len(serialized) <= self._max_bytes:
                self._events.append(serialized)
                self._byte_count += len(serialized)
            else:
                if not self._dropped_count:
                    logger.warning("The event buffer is full. Further events are lost.")
                self._dropped_count += 1
            self._status_file.update(len(self._events), self._dropped_count)
            if not self._retry_thread:
                self._retry_thread = threading.Thread(
                    target=self._retry_until_empty, name="event buffer", daemon=True
                )
                self._retry_thread.start()

    def flush(self) -> None:
        """Write the queued events, up to the first that fails."""
        with self._flush_lock, suppress(OSError):
            while self._events:
                self._write(Episode.model_validate_json(self._events[0]))
                with self._state_lock:
                    self._byte_count -= len(self._events.popleft())
                    self._status_file.update(len(self._events), self._dropped_count)

    def close(self) -> None:
        """Flush once more, and count what remains as lost."""
        self.flush()
        with self._flush_lock, self._state_lock:
            if self._events:
                logger.warning(
                    "%s could not be written before exit.", format_count(len(self), "event")
                )
                self._dropped_count += len(self._events)
                self._events.clear()
                self._byte_count = 0
                self._status_file.update(0, self._dropped_count)
            self._status_file.close()

    def _retry_until_empty(self) -> None:
        while True:
            time.sleep(_RETRY_SECONDS)
            self.flush()
            with self._state_lock:
                if not self._events:
                    self._retry_thread = None
                    return


class _StatusFile:
    def __init__(self, home: Home) -> None:
        self._directory = home.path
        self._id = generate_id()
        self._path: Path | None = None
        self._descriptor: int | None = None

    def update(self, buffered_count: int, dropped_count: int) -> None:
        path = self._directory / f"unwritten-{self._id}-{buffered_count}-{dropped_count}"
        previous, self._path = self._path, None
        with suppress(OSError):  # the disk may also be out of inodes
            if previous and previous.exists():
                self._path = previous  # in case the rename fails
                previous.rename(path)
            else:
                self.close()
                self._descriptor = os.open(path, os.O_CREAT | os.O_WRONLY, PRIVATE_FILE_MODE)
                fcntl.flock(self._descriptor, fcntl.LOCK_EX)
            self._path = path
            os.utime(path)
        if self._path and not buffered_count and not dropped_count:
            with suppress(OSError):
                self._path.unlink()

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
        self._descriptor = None


def describe_unwritten_events(home: Home) -> Iterator[str]:
    """Yield messages about the events that servers hold in memory, or lost in the last day."""
    buffered_count = lost_count = 0
    for path in home.path.glob("unwritten-*"):
        if not (counts := _STATUS_NAME.fullmatch(path.name)):
            continue
        with suppress(FileNotFoundError):  # its server has just renamed it
            is_running = _is_locked(path)
            buffered_count += int(counts[1]) if is_running else 0
            if time.time() - path.stat().st_mtime < _LOSS_REPORT_SECONDS:
                lost_count += int(counts[2]) + (0 if is_running else int(counts[1]))
            elif not is_running:
                path.unlink()
    if buffered_count:
        yield (
            f"Running servers hold {format_count(buffered_count, 'event')} in memory, because "
            f"{home.path} cannot be written. Free disk space before you close your agents."
        )
    if lost_count:
        yield (
            f"Servers lost {format_count(lost_count, 'event')} in the last day, while "
            f"{home.path} could not be written. "
            "`skillcull import` recovers those that are in agents' transcripts."
        )


def _is_locked(path: Path) -> bool:
    with path.open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False
