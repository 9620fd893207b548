"""Refreshes a library when its files change."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property

from skillcull.core.library.skill_library import SkillLibrary

logger = logging.getLogger(__name__)

_ROOT_POLL_INTERVAL_MS = 700
_DEBOUNCE_STEP_MS = 100
_LARGE_LIBRARY_SIZE = 5_000


class LibraryWatcher:
    """Refreshes `library` in a thread, and calls `on_refresh` there after each refresh."""

    def __init__(self, library: SkillLibrary, on_refresh: Callable[[], None]) -> None:
        self._library = library
        self._on_refresh = on_refresh
        self._ready = threading.Event()
        self._stop = threading.Event()
        self._logged_messages: set[str] = set()

    @contextmanager
    def run_in_background(self, wait_for_startup: Callable[[], object]) -> Iterator[None]:
        """Run the thread. It calls `wait_for_startup` before its first refresh."""
        thread = threading.Thread(
            target=self._run_loop, args=[wait_for_startup], name="skill watcher", daemon=True
        )
        thread.start()
        try:
            yield
        finally:
            self._stop.set()
            thread.join()

    def get_library(self, allow_stale: bool) -> SkillLibrary:
        """Wait for the first refresh, unless `allow_stale` and the library is large."""
        if not (allow_stale and self._is_large):
            self._ready.wait()
        return self._library

    @cached_property
    def _is_large(self) -> bool:
        return len(self._library) > _LARGE_LIBRARY_SIZE

    def _run_loop(self, wait_for_startup: Callable[[], object]) -> None:
        try:
            wait_for_startup()
            self._refresh_library()
        finally:
            self._ready.set()
        force_polling = None
        while not self._stop.is_set():
            try:
                self._watch_paths(force_polling)
            except (OSError, RuntimeError) as error:  # the watch limit, or a deleted directory
                logger.warning("Polling for changes to skills, as watching failed: %s", error)
                force_polling = True
                self._stop.wait(_ROOT_POLL_INTERVAL_MS / 1000)
                self._refresh_library()

    def _watch_paths(self, force_polling: bool | None) -> None:
        """Return when stopped, when the set of watched paths changes or when one is replaced."""
        import watchfiles

        paths = self._library.get_watched_paths()
        logger.debug("Watching %d directories", len(paths))
        batches = watchfiles.watch(
            *paths,
            watch_filter=None,
            debounce=3 * _DEBOUNCE_STEP_MS,
            step=_DEBOUNCE_STEP_MS,
            rust_timeout=_ROOT_POLL_INTERVAL_MS,
            yield_on_timeout=True,
            stop_event=self._stop,
            force_polling=force_polling,
            ignore_permission_denied=True,
        )
        for iteration, changes in enumerate(batches):
            # The first iteration covers changes made before the watch started.
            if changes or iteration == 0 or self._library.have_roots_changed():
                self._refresh_library()
                is_replaced = any(path in paths for _, path in changes)
                if is_replaced or self._library.get_watched_paths() != paths:
                    return

    def _refresh_library(self) -> None:
        messages = set(map(str, self._library.refresh().list_diagnostics()))
        for message in sorted(messages - self._logged_messages):
            logger.warning("%s", message)
        self._logged_messages = messages
        self._ready.set()
        self._on_refresh()
