"""Open the ledger and scan the library in the background, so that the MCP handshake is fast."""

import logging
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from skillcull.core.config.home import Home
from skillcull.core.errors import SkillcullError
from skillcull.core.library.skill_library import SkillLibrary
from skillcull.core.library.workers.embedder import SkillEmbedder
from skillcull.core.library.workers.watcher import LibraryWatcher
from skillcull.core.utils.periodic import run_periodically

if TYPE_CHECKING:
    from skillcull.core.ledger.ingest.recorder import EpisodeRecorder

logger = logging.getLogger(__name__)

_RECORDER_DELAY_SECONDS = 0.1
_SYNC_INTERVAL_SECONDS = 5
_FINAL_SYNC_TIMEOUT_SECONDS = 1


class BackgroundInitializer:
    """Owns the watched library and the recorder. Their getters block until they are ready."""

    def __init__(self, home: Home, project: Path) -> None:
        self.home = home
        self.project = project
        self._library = SkillLibrary(home, project)
        self._embedder = SkillEmbedder(self._library)
        self._watcher = LibraryWatcher(self._library, on_refresh=self._handle_library_change)
        self._recorder_requested = threading.Event()

    @contextmanager
    def run_in_background(self) -> Iterator[None]:
        """Run the watcher, the embedder and the periodic team sync until the context exits."""
        with ThreadPoolExecutor(1) as pool, self._library, self._embedder.run_in_background():
            self._recorder_future = pool.submit(self._open_recorder)
            try:
                with (
                    self._watcher.run_in_background(wait_for_startup=self._recorder_future.result),
                    run_periodically(self._run_maintenance, _SYNC_INTERVAL_SECONDS),
                ):
                    yield
                with suppress(SkillcullError, OSError):
                    self._sync_with_team(_FINAL_SYNC_TIMEOUT_SECONDS)
            finally:
                self.get_recorder().close()

    def get_library(self, *, allow_stale: bool = False) -> SkillLibrary:
        """With `allow_stale`, return the saved index rather than wait for a long first scan."""
        self.get_recorder()  # opening the ledger repairs the release file
        return self._watcher.get_library(allow_stale)

    def get_recorder(self) -> "EpisodeRecorder":
        self._recorder_requested.set()
        return self._recorder_future.result()

    def _open_recorder(self) -> "EpisodeRecorder":
        # The import would compete with the handshake for the GIL.
        self._recorder_requested.wait(_RECORDER_DELAY_SECONDS)
        from skillcull.core.ledger.ingest.recorder import EpisodeRecorder

        logger.debug("Opening the recorder in %s", self.home.path)
        return EpisodeRecorder(self.home)

    def _handle_library_change(self) -> None:
        self._embedder.notify_change()
        from skillcull.core.ledger.releases.versions import record_versions

        self.get_recorder().try_with_ledger(lambda ledger: record_versions(ledger, self._library))
        self._track_lineages()

    def _track_lineages(self) -> None:
        from skillcull.core.ledger.releases.lineage_tracker import track_lineages

        recorder = self.get_recorder()
        if recorder.try_with_ledger(lambda ledger: track_lineages(ledger, self._library)):
            with suppress(SkillcullError, OSError):  # `_run_maintenance` retries and logs
                self._enforce_release()

    def _run_maintenance(self) -> None:
        self._sync_with_team()
        self._enforce_release()

    def _enforce_release(self) -> None:
        if self.home.enforcement_marker.exists() and not self._recorder_future.result().last_error:
            from skillcull.plugin.install.installer import enforce_pending_release

            enforce_pending_release(self.home)

    def _sync_with_team(self, timeout_seconds: float = 30) -> None:
        if self.home.membership.exists():
            self._recorder_future.result()
            from skillcull.plugin.team_client.sync import SyncInProgressError, sync_with_team

            with suppress(SyncInProgressError):
                sync_with_team(self.home, timeout_seconds, wait=False)
