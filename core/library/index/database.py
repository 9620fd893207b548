"""The SQLite index of a library. It is a cache, and can always be rebuilt from the skills.

It imports numpy only when it is searched or modified.
"""

import json
import os
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from skillcull.core.models.skill import Skill
from skillcull.core.utils.files import create_private_file
from skillcull.core.utils.text import replace_unprintable

if TYPE_CHECKING:
    from skillcull.core.search.searcher import IndexSearcher

INDEX_FORMAT = 3
"""The suffix of the file name. Increment it when the schema or the parsing of skills changes."""

_BATCH_SIZE = 1000
_BUSY_TIMEOUT_SECONDS = 60
_SCHEMA = """
    -- Metadata, as JSON.
    CREATE TABLE IF NOT EXISTS note (key TEXT PRIMARY KEY, value TEXT);
    -- The skill in each directory, before merging and renaming. `text` is its entry's digest.
    CREATE TABLE IF NOT EXISTS folder (stamp TEXT PRIMARY KEY, name TEXT, text TEXT, record TEXT);
    CREATE INDEX IF NOT EXISTS folder_in_short ON folder (stamp, name, text);
    CREATE TABLE IF NOT EXISTS skill (
        id INTEGER PRIMARY KEY, stamp TEXT UNIQUE, name TEXT, version TEXT, record TEXT);
    CREATE INDEX IF NOT EXISTS skill_name ON skill (name, version);
    CREATE TABLE IF NOT EXISTS alias (alias TEXT, id INTEGER, PRIMARY KEY (alias, id));
    CREATE INDEX IF NOT EXISTS alias_id ON alias (id);
    CREATE TABLE IF NOT EXISTS posting (term INTEGER PRIMARY KEY, skills BLOB);
    -- The term sequence of each skill.
    CREATE TABLE IF NOT EXISTS wording (id INTEGER PRIMARY KEY, name_length INTEGER, terms BLOB);
    -- The embedding of each skill. `gist` is the text to embed, until `vector` is set.
    CREATE TABLE IF NOT EXISTS meaning (id INTEGER PRIMARY KEY, gist TEXT, vector BLOB);
    CREATE INDEX IF NOT EXISTS meaning_wanted ON meaning (id) WHERE gist IS NOT NULL;
"""


class DirectorySummary(NamedTuple):
    """The fields that show whether a directory's skill may duplicate or conflict with another."""

    name: str
    entry_digest: str


class SkillIndex:
    """One connection to an index. The caller serializes access from several threads."""

    def __init__(self, path: str) -> None:
        self._db = sqlite3.connect(
            path, timeout=_BUSY_TIMEOUT_SECONDS, isolation_level=None, check_same_thread=False
        )
        self._searcher: tuple[object, IndexSearcher] | None = None
        try:
            self._db.executescript(f"PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL; {_SCHEMA}")
        except sqlite3.Error:
            self.close()
            raise

    def close(self) -> None:
        self._db.close()

    def count_skills(self) -> int:
        skill_count: int = self._db.execute("SELECT count(*) FROM skill").fetchone()[0]
        return skill_count

    def get_versions(self) -> dict[str, str]:
        """Return each skill's version by name, sorted by name."""
        return dict(self._db.execute("SELECT name, version FROM skill ORDER BY name"))

    def get_ids(self) -> dict[str, int]:
        return dict(self._db.execute("SELECT name, id FROM skill"))

    def list_skills(self, after: str = "", limit: int = -1) -> list[Skill]:
        return self._select_skills("WHERE name > ? ORDER BY name LIMIT ?", after, limit)

    def get(self, name: str) -> Skill | None:
        """Return the skill called `name`, or else the only skill with that alias."""
        skills = self._select_skills("WHERE name = ?", name) or self.find_by_alias(name)
        return skills[0] if len(skills) == 1 else None

    def find_by_alias(self, alias: str) -> list[Skill]:
        clause = "JOIN alias USING (id) WHERE alias = ? ORDER BY name"
        return self._select_skills(clause, alias.casefold())

    def get_by_id(self, skill_id: int) -> Skill | None:
        return next(iter(self._select_skills("WHERE id = ?", skill_id)), None)

    @contextmanager
    def open_searcher(self) -> Iterator["IndexSearcher"]:
        """Yield a searcher in a read transaction, which isolates it from other processes."""
        from skillcull.core.search.searcher import IndexSearcher

        self._db.execute("BEGIN")
        with self._db:
            state = self._db.execute("PRAGMA data_version").fetchone(), self._db.total_changes
            if not self._searcher or self._searcher[0] != state:
                self._searcher = state, IndexSearcher(self._db)
            yield self._searcher[1]

    def get_metadata(self, key: str) -> Any:
        row = self._db.execute("SELECT value FROM note WHERE key = ?", (key,)).fetchone()
        return json.loads(row[0]) if row else None

    def set_metadata(self, key: str, value: Any) -> None:
        self._db.execute("REPLACE INTO note VALUES (?, ?)", (key, json.dumps(value)))

    @contextmanager
    def begin_write(self) -> Iterator[None]:
        self._db.execute("BEGIN IMMEDIATE")
        with self._db:
            yield

    def list_directories(self) -> dict[str, DirectorySummary]:
        """Return the summary of each loaded directory, by stamp."""
        rows = self._db.execute("SELECT stamp, name, text FROM folder")
        return {stamp: DirectorySummary(name, digest) for stamp, name, digest in rows}

    def get_directory_skill(self, stamp: str) -> Skill:
        row = self._db.execute("SELECT record FROM folder WHERE stamp = ?", (stamp,)).fetchone()
        return Skill.from_json(row[0])

    def add_directory(self, stamp: str, skill: Skill) -> DirectorySummary:
        summary = DirectorySummary(skill.name, skill.files[skill.entry])
        row = (stamp, *summary, skill.to_json())
        self._db.execute("INSERT INTO folder VALUES (?, ?, ?, ?)", row)
        return summary

    def remove_directories(self, stamps: Iterable[str]) -> None:
        self._db.executemany("DELETE FROM folder WHERE stamp = ?", zip(stamps))

    def sync_skills(
        self, skills: Mapping[str, Skill | None], read_text: Callable[[Skill], str]
    ) -> None:
        """Make `skills` the searchable set, modifying only the rows that differ.

        Args:
            skills: By stamp. None stands for the skill that `add_directory` saved for that stamp.
            read_text: Returns a skill's `SKILL.md`.
        """
        from skillcull.core.search.retrieval import postings
        from skillcull.core.search.retrieval.document import build_document

        ids_by_stamp: dict[str, int] = dict(self._db.execute("SELECT stamp, id FROM skill"))
        stale_ids = [skill_id for stamp, skill_id in ids_by_stamp.items() if stamp not in skills]
        postings.remove_documents(self._db, stale_ids)
        for table in ("skill", "alias", "meaning"):
            self._db.executemany(f"DELETE FROM {table} WHERE id = ?", zip(stale_ids))
        new_stamps = (stamp for stamp in skills if stamp not in ids_by_stamp)
        while batch := list(islice(new_stamps, _BATCH_SIZE)):
            documents = {}
            for stamp in batch:
                skill = skills[stamp] or self.get_directory_skill(stamp)
                skill_id = self._insert_skill(stamp, skill)
                documents[skill_id] = build_document(skill, read_text(skill))
            postings.add_documents(self._db, documents)
            rows = ((skill_id, document.embedding_text) for skill_id, document in documents.items())
            self._db.executemany("INSERT INTO meaning VALUES (?, ?, NULL)", rows)

    def list_pending_embeddings(self, limit: int) -> list[tuple[int, str]]:
        """Return (skill id, text) pairs, chosen at random so that several servers share work."""
        pending_ids = "SELECT id FROM meaning WHERE gist IS NOT NULL ORDER BY random() LIMIT ?"
        query = f"SELECT id, gist FROM meaning WHERE id IN ({pending_ids})"
        return self._db.execute(query, (limit,)).fetchall()

    def get_embedding(self, name: str) -> tuple[int, str | None, bytes | None] | None:
        """Return (skill id, text, embedding). The text is None once the embedding is set."""
        query = "SELECT id, gist, vector FROM meaning JOIN skill USING (id) WHERE name = ?"
        row = self._db.execute(query, (name,)).fetchone()
        return (row[0], row[1], row[2]) if row else None

    def set_embeddings(self, rows: Iterable[tuple[bytes, int, str]]) -> None:
        """Save (embedding, skill id, text) rows, except those whose text is no longer pending."""
        statement = "UPDATE meaning SET gist = NULL, vector = ? WHERE id = ? AND gist = ?"
        with self.begin_write():
            self._db.executemany(statement, rows)

    def _insert_skill(self, stamp: str, skill: Skill) -> int:
        row = (stamp, skill.name, skill.version, skill.to_json())
        skill_id = self._db.execute("INSERT INTO skill VALUES (NULL, ?, ?, ?, ?)", row).lastrowid
        assert skill_id
        alias_rows = {(replace_unprintable(alias).casefold(), skill_id) for alias in skill.aliases}
        self._db.executemany("INSERT INTO alias VALUES (?, ?)", alias_rows)
        return skill_id

    def _select_skills(self, clause: str, *parameters: object) -> list[Skill]:
        rows = self._db.execute(f"SELECT record FROM skill {clause}", parameters)
        return [Skill.from_json(record) for (record,) in rows]


def create_index_file(path: Path, existing_paths: Iterable[Path]) -> None:
    """Create `path` as a copy of the newest of `existing_paths`: projects share most skills."""
    newest_path = max(existing_paths, key=os.path.getmtime, default=None)
    temporary_path = path.with_name(f".{os.urandom(4).hex()}.tmp")
    create_private_file(temporary_path)
    try:
        with suppress(sqlite3.Error), closing(sqlite3.connect(temporary_path)) as copy:
            if newest_path:
                with closing(sqlite3.connect(newest_path)) as original:
                    original.backup(copy)
                copy.executescript("DELETE FROM note")
        try:
            os.link(temporary_path, path)  # a rename could replace another process's open index
        except OSError:
            create_private_file(path)
    finally:
        temporary_path.unlink()
