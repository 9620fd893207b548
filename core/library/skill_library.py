"""The skills that are available in one project."""

import json
import logging
import os
import sqlite3
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

from skillcull.core.config.home import Home
from skillcull.core.errors import InvalidInputError
from skillcull.core.library.diagnostics import LibraryDiagnostic
from skillcull.core.library.discovery.precedence import select_native_skill
from skillcull.core.library.discovery.roots import SkillRoot, find_roots, get_configured_directories
from skillcull.core.library.discovery.scanner import DirectoryScan, is_allowed_symlink
from skillcull.core.library.index.database import INDEX_FORMAT, SkillIndex, create_index_file
from skillcull.core.models.skill import Skill
from skillcull.core.utils.hashing import compute_digest
from skillcull.core.utils.object_store import ObjectStore
from skillcull.core.utils.text import decode_text, to_single_line

if TYPE_CHECKING:
    from skillcull.core.search.ranker.model import Ranker
    from skillcull.core.search.retrieval.embedding import SentenceEncoder
    from skillcull.core.search.retrieval.postings import FloatArray
    from skillcull.core.search.searcher import IndexSearcher

logger = logging.getLogger(__name__)
T = TypeVar("T")

_EMBEDDING_BATCH_SIZE = 100


class SkillLibrary:
    """Thread-safe queries on the saved index, which `refresh` updates from the file system."""

    def __init__(self, home: Home, project: Path, root_directories: Sequence[Path] = ()) -> None:
        """`root_directories`, which must be absolute, replace discovery."""
        self.home = home
        self.project = project
        self.store = ObjectStore(home.objects)
        self.encoder: SentenceEncoder | None = None
        """If None, search is lexical only."""
        self._explicit_roots = [SkillRoot(directory) for directory in root_directories]
        self._lock = threading.RLock()
        self._roots: list[SkillRoot] = []
        self._index: SkillIndex | None = None
        self._pending_scan: DirectoryScan | None = None
        self._link_targets: set[str] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __len__(self) -> int:
        return self._run_with_index(SkillIndex.count_skills)

    def close(self) -> None:
        with self._lock:
            if self._index:
                self._index.close()
            self._index = None

    def refresh(self) -> Self:
        roots = self._find_roots()
        scan = DirectoryScan(roots)
        with self._lock:
            if roots != self._roots:
                self.close()
            self._roots, self._pending_scan = roots, scan
            try:
                self._run_with_index(self._update_index)
            finally:
                self._pending_scan = None
        return self

    def have_roots_changed(self) -> bool:
        return self._find_roots() != self._roots

    def get_watched_paths(self) -> set[str]:
        """Return the roots, and the directories that their symlinks point into."""
        return {str(root.path) for root in self._roots} | self._link_targets

    def list_skills(self, after: str = "", limit: int = -1) -> list[Skill]:
        """Return up to `limit` skills (-1 for all) whose names sort after `after`, by name."""
        return self._run_with_index(lambda index: index.list_skills(after, limit))

    def get_versions(self) -> dict[str, str]:
        """Return each skill's version by name, sorted by name."""
        return self._run_with_index(SkillIndex.get_versions)

    def list_names(self) -> list[str]:
        return list(self.get_versions())

    def get_ids(self) -> dict[str, int]:
        """Return each skill's id by name. The arrays of `SearchScores` are indexed by id."""
        return self._run_with_index(SkillIndex.get_ids)

    def get(self, name: str, harness: str | None = None) -> Skill | None:
        """Look up a name or an unambiguous alias. The skill that `harness` loads has priority."""
        name = to_single_line(name)
        if harness:
            candidates = self.find_by_alias(name)
            if skill := select_native_skill(candidates, name, harness, self._roots):
                return skill
        return self._run_with_index(lambda index: index.get(name))

    def find_by_alias(self, alias: str) -> list[Skill]:
        """Return every skill that has `alias`, ignoring case."""
        return self._run_with_index(lambda index: index.find_by_alias(to_single_line(alias)))

    def search(
        self, task: str, ranker: "Ranker | None" = None, *, relevant_only: bool = False
    ) -> Iterator[Skill]:
        """Yield the skills that match `task`, best first.

        With `relevant_only`, yield only those that `task` names or the relevance model accepts.
        """
        from skillcull.core.search.retrieval.query import SearchQuery

        query = SearchQuery.from_task(task, self.encoder)

        def rank_skills(searcher: "IndexSearcher") -> list[int]:
            scores = searcher.compute_scores(query, ranker)
            if relevant_only:
                return searcher.select_offers(task, query, scores)
            return scores.get_ranked_ids()

        skill_ids = self.run_with_searcher(rank_skills)
        logger.debug("Search: %d results, ranker=%s", len(skill_ids), ranker is not None)
        for skill_id in skill_ids:
            if skill := self._run_with_index(partial(SkillIndex.get_by_id, skill_id=skill_id)):
                yield skill

    def run_with_searcher(self, operation: Callable[["IndexSearcher"], T]) -> T:
        """Call `operation` on one snapshot of the index. It is retried if the index is unusable."""

        def run_operation(index: SkillIndex) -> T:
            with index.open_searcher() as searcher:
                return operation(searcher)

        return self._run_with_index(run_operation)

    def embed_batch(self, map_function: Callable[..., Iterable[Any]] = map) -> int:
        """Embed one batch of pending skills without blocking searches, and return its size."""
        from skillcull.core.search.searcher import EMBEDDING_DTYPE

        if not (encoder := self.encoder):
            return 0
        batch = self._run_with_index(
            lambda index: index.list_pending_embeddings(_EMBEDDING_BATCH_SIZE)
        )
        embeddings = map_function(encoder.encode, [text for _, text in batch])
        rows = [
            (embedding.astype(EMBEDDING_DTYPE).tobytes(), skill_id, text)
            for embedding, (skill_id, text) in zip(embeddings, batch, strict=True)
        ]
        if rows:
            self._run_with_index(lambda index: index.set_embeddings(rows))
        return len(rows)

    def load_embeddings(
        self, names: Iterable[str], load_encoder: Callable[[], "SentenceEncoder | None"]
    ) -> dict[str, "FloatArray"]:
        """Return the embeddings of the skills in `names`, and save those that were pending.

        `load_encoder` is called only if one is pending. If it returns None, those are omitted.
        """
        import numpy as np

        from skillcull.core.search.searcher import EMBEDDING_DTYPE

        blobs, pending = {}, {}
        for name in names:
            match self._run_with_index(partial(SkillIndex.get_embedding, name=name)):
                case skill_id, str(text), _:
                    pending[name] = skill_id, text
                case _, _, bytes(blob):
                    blobs[name] = blob
        if pending and (encoder := self.encoder or load_encoder()):
            for name, (_, text) in pending.items():
                blobs[name] = encoder.encode(text).astype(EMBEDDING_DTYPE).tobytes()
            rows = [(blobs[name], *entry) for name, entry in pending.items()]
            self._run_with_index(lambda index: index.set_embeddings(rows))
        return {
            name: np.frombuffer(blob, EMBEDDING_DTYPE).astype(np.float32)
            for name, blob in blobs.items()
        }

    def get_cached_value(self, key: str) -> Any:
        """Return what `set_cached_value` saved, or None if a skill has changed since."""
        entry = self._run_with_index(lambda index: index.get_metadata(f"cache:{key}"))
        return entry[1] if entry and entry[0] == self.get_fingerprint() else None

    def set_cached_value(self, key: str, value: Any) -> None:
        """Save `value`, which must be serializable as JSON, in the index."""
        entry = [self.get_fingerprint(), value]
        self._run_with_index(lambda index: index.set_metadata(f"cache:{key}", entry))

    def find_similar(self, name: str) -> Iterator[Skill]:
        """Yield suggestions for an unknown `name`: aliases, similar names, then search results."""
        from difflib import get_close_matches

        yield from self.find_by_alias(name)
        names = {known.lower(): known for known in self.list_names()}
        for match in get_close_matches(name.lower(), names, n=5):
            if skill := self.get(names[match]):
                yield skill
        yield from self.search(name)

    def list_diagnostics(self) -> list[LibraryDiagnostic]:
        """Return the missing roots, and the files skipped and skills renamed by the last update."""
        missing_roots = [
            LibraryDiagnostic(
                "missing-root", path, f"SKILLCULL_SKILLS names {path}, which is not a directory"
            )
            for path in map(str, get_configured_directories())
            if not os.path.isdir(path)
        ]
        rows = self._run_with_index(lambda index: index.get_metadata("diagnostics")) or []
        return missing_roots + [LibraryDiagnostic(*row) for row in rows]

    def get_fingerprint(self) -> str:
        """Return a digest that changes whenever any skill does."""
        return str(self._run_with_index(lambda index: index.get_metadata("fingerprint")))

    def save_listing(self) -> str:
        """Save `get_versions()` to the object store, and return its key."""
        return self.store.save_file(json.dumps(self.get_versions()).encode())

    def read_file(self, skill: Skill, path: str) -> bytes:
        """Return the content of `path`, a key of `skill.files`, in `skill.version`.

        If the object store lacks it, the installed file is read.

        Raises:
            InvalidInputError: The installed file is a symlink that leaves the skill's directory.
        """
        try:
            return self.store.read_object(skill.files[path])
        except OSError:
            link = os.path.join(skill.directory, path)
            if not is_allowed_symlink(skill.directory, link, os.path.realpath(link)):
                raise InvalidInputError(f"{path} leads outside the skill's directory") from None
            return Path(link).read_bytes()

    def read_skill_text(self, skill: Skill) -> str:
        """Return the decoded `SKILL.md`."""
        return decode_text(self.read_file(skill, skill.entry), skill.encoding)

    def _find_roots(self) -> list[SkillRoot]:
        return self._explicit_roots or find_roots(self.home, self.project)

    def _run_with_index(self, operation: Callable[[SkillIndex], T]) -> T:
        """Call `operation` under the lock, falling back to an in-memory index on failure."""
        with self._lock:
            try:
                return operation(self._index or self._open_index(self._ensure_index_file()))
            except (OSError, sqlite3.Error) as error:
                logger.warning("The saved index is unusable (%s); indexing in memory.", error)
                self.close()
                if getattr(error, "sqlite_errorname", "").endswith(("CORRUPT", "NOTADB", "VTAB")):
                    Path(self._ensure_index_file()).unlink(missing_ok=True)
                return operation(self._open_index(":memory:"))

    def _ensure_index_file(self) -> str:
        """Return the path of the index for these roots. Projects with equal roots share it."""
        self._roots = self._roots or self._find_roots()
        digest = compute_digest(*(root.plugin_origin or str(root.path) for root in self._roots))
        path = self.home.indexes / f"{digest}.{INDEX_FORMAT}"
        if not path.exists():
            create_index_file(path, self.home.indexes.glob(f"*.{INDEX_FORMAT}"))
        return str(path)

    def _open_index(self, path: str) -> SkillIndex:
        logger.debug("Opening the index %s for %d roots", path, len(self._roots))
        self._index = SkillIndex(path)
        if self._index.get_metadata("fingerprint") is None:
            self._update_index(self._index)
        return self._index

    def _update_index(self, index: SkillIndex) -> None:
        from skillcull.core.library.index.updater import update_index

        scan = self._pending_scan or DirectoryScan(self._roots)
        update_index(index, scan, self.store, self.read_skill_text)
        self._link_targets = scan.link_targets
