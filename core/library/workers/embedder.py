"""Loads a library's sentence encoder, and computes the embeddings of its skills."""

import logging
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from skillcull.core.errors import SkillcullError
from skillcull.core.library.skill_library import SkillLibrary

logger = logging.getLogger(__name__)


class SkillEmbedder:
    """Use either `embed_all`, which blocks, or `run_in_background` with `notify_change`."""

    def __init__(self, library: SkillLibrary) -> None:
        self._library = library
        self._changed = threading.Event()
        self._embedding_lock = threading.Lock()
        self._is_stopped = False

    def embed_all(self) -> bool:
        """Embed every pending skill, and return whether an encoder is available."""
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            self._embed_pending(self._fetch_model_files(), pool.map)
        return self._library.encoder is not None

    @contextmanager
    def run_in_background(self) -> Iterator[None]:
        """Run a thread that embeds pending skills after each `notify_change`."""
        threading.Thread(target=self._run_loop, name="skill encoder", daemon=True).start()
        try:
            yield
        finally:
            self._is_stopped = True
            self.notify_change()
            with self._embedding_lock:  # waits for the current batch, but not for a download
                pass

    def notify_change(self) -> None:
        self._changed.set()

    def _run_loop(self) -> None:
        self._changed.wait()
        model_files = None if self._is_stopped else self._fetch_model_files()
        while model_files and not self._is_stopped:
            self._changed.clear()
            self._embed_pending(model_files)
            if not self._is_stopped:
                self._changed.wait()

    def _fetch_model_files(self) -> list[Path] | None:
        from skillcull.core.config.settings import load_settings
        from skillcull.core.search.retrieval.embedding import fetch_model_files

        try:
            return fetch_model_files(load_settings(self._library.home).search)
        except (SkillcullError, OSError) as error:  # the unreadable settings may disable the model
            logger.warning("Searching without embeddings: %s", error)
            return None

    def _embed_pending(
        self, model_files: list[Path] | None, map_function: Callable[..., Iterable[Any]] = map
    ) -> None:
        from skillcull.core.search.retrieval.embedding import load_encoder

        with self._embedding_lock:
            if not self._is_stopped:
                self._library.encoder = self._library.encoder or load_encoder(model_files)
            while not self._is_stopped and (count := self._library.embed_batch(map_function)):
                logger.debug("Embedded %d skills", count)
