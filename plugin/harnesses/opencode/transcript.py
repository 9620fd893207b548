"""Locate and read OpenCode's database and the output of `opencode export`."""

import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

from skillcull.core.errors import InvalidInputError
from skillcull.core.utils.text import format_count
from skillcull.plugin.harnesses.opencode.message_parser import Message, parse_messages
from skillcull.plugin.transcripts.events import ConversationThreads, TranscriptEvent
from skillcull.plugin.transcripts.files import (
    FileHead,
    TranscriptReader,
    TranscriptSource,
    create_orphan_source,
    parse_json_object,
    read_heads,
)
from skillcull.plugin.transcripts.json_values import (
    JsonObject,
    as_object,
    as_objects,
    as_string,
    get_object,
    get_objects,
    get_string,
    parse_timestamp,
)

_EXPORT_HEADER = re.compile(rb'\s*\{\s*"info"\s*:\s*\{.*?"id"\s*:\s*"(ses[^"]*)', re.DOTALL)
_PARENT_SESSION = re.compile(rb'"parentID"\s*:\s*"(ses[^"]*)')

_SELECT_SESSION_TREE = """
    WITH RECURSIVE tree(id) AS (
        SELECT ? UNION SELECT session.id FROM session JOIN tree ON parent_id = tree.id
    ) SELECT id, directory, time_created FROM tree JOIN session USING (id)
    ORDER BY parent_id IS NOT NULL, id
"""
_SELECT_ROOT = """
    WITH RECURSIVE ancestor(id, parent_id) AS (
        SELECT id, parent_id FROM session WHERE id = ?
        UNION SELECT s.id, s.parent_id FROM session AS s JOIN ancestor ON s.id = ancestor.parent_id
    ) SELECT id FROM ancestor WHERE parent_id IS NULL
"""
_SELECT_ALL_ROOTS = "SELECT id FROM session WHERE parent_id IS NULL ORDER BY time_created"
_COUNT_ORPHANS = "SELECT count(*) FROM session WHERE parent_id NOT IN (SELECT id FROM session)"
_SELECT_MESSAGES = (
    "SELECT id, CAST(data AS BLOB) FROM message WHERE session_id = ? ORDER BY time_created, id"
)
_SELECT_PARTS = "SELECT CAST(data AS BLOB) FROM part WHERE message_id = ? ORDER BY id"


def find_transcripts() -> list[Path]:
    data_directory = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share")
    return sorted((data_directory / "opencode").glob("opencode*.db"))


def detect_transcript(head: FileHead) -> TranscriptSource | None:
    if head.prefix.startswith(b"SQLite format 3\0") and _is_opencode_database(head.path):
        return TranscriptSource(head.path, _read_database, [Path(f"{head.path}-wal")])
    if not (export := _parse_export_head(head)):
        return None
    exports = head.indexes.get_index(_index_exports, head.path.parent)
    visited = set()
    while export.parent_id:
        visited.add(export.session)
        if export.parent_id in visited or export.parent_id not in exports:
            return create_orphan_source(head.path)
        export = exports[export.parent_id]
    tree = [export]
    for parent in tree:  # extended during iteration, to include nested subagents
        tree += [e for e in exports.values() if e.parent_id == parent.session and e not in tree]
    subagent_paths = [child.path for child in tree[1:]]
    return TranscriptSource(export.path, partial(_read_exports, subagent_paths), subagent_paths)


class _ExportFile(NamedTuple):
    path: Path
    session: bytes
    parent_id: bytes | None


def _parse_export_head(head: FileHead) -> _ExportFile | None:
    if not (export := _EXPORT_HEADER.match(head.prefix)):
        return None
    parent = _PARENT_SESSION.search(head.prefix)
    return _ExportFile(head.path, export[1], parent[1] if parent else None)


def _index_exports(directory: Path) -> dict[bytes, _ExportFile]:
    """`opencode export` writes one session, so a subagent's export is another file."""
    exports = map(_parse_export_head, read_heads(directory.glob("*.json")))
    return {export.session: export for export in exports if export}


def read_session(session: str) -> Iterator[ConversationThreads]:
    """Yield the conversation that contains `session`, which may be a subagent's."""
    for path in find_transcripts():
        with _open_database(path) as db:
            for (root,) in db.execute(_SELECT_ROOT, [session]).fetchall():
                yield _read_session_tree(db, root, TranscriptReader())


@contextmanager
def _open_database(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as db:
            yield db
    except sqlite3.Error as error:
        raise InvalidInputError(f"OpenCode's database cannot be read: {error}") from error


def _is_opencode_database(path: Path) -> bool:
    try:
        with _open_database(path) as db:
            names = {name for (name,) in db.execute("SELECT name FROM sqlite_master")}
    except InvalidInputError:
        return path.name.startswith("opencode")  # so that the import reports the error
    return {"session", "message", "part"} <= names


def _read_database(path: Path, reader: TranscriptReader) -> Iterator[ConversationThreads]:
    with _open_database(path) as db:
        for (root,) in db.execute(_SELECT_ALL_ROOTS).fetchall():
            yield _read_session_tree(db, root, reader)
        if orphan_count := db.execute(_COUNT_ORPHANS).fetchone()[0]:
            reader.warnings.append(
                f"skipped {format_count(orphan_count, 'subagent')} with no parent"
            )


def _read_session_tree(
    db: sqlite3.Connection, root: str, reader: TranscriptReader
) -> ConversationThreads:
    threads = []
    for session, cwd, created in db.execute(_SELECT_SESSION_TREE, [root]).fetchall():
        messages = _read_messages(db, session, reader)
        threads.append(
            [*parse_messages(session, as_string(cwd), parse_timestamp(created), messages)]
        )
    return ConversationThreads(threads[0], threads[1:])


def _read_messages(
    db: sqlite3.Connection, session: str, reader: TranscriptReader
) -> Iterator[Message]:
    for id_, info in db.execute(_SELECT_MESSAGES, [session]).fetchall():
        parts = [part for (part,) in db.execute(_SELECT_PARTS, [id_])]
        reader.on_bytes(sum(map(len, [info, *parts])))
        yield (
            as_object(parse_json_object(info)) | {"id": id_},
            as_objects([parse_json_object(part) for part in parts]),
        )


def _read_exports(
    subagent_paths: list[Path], path: Path, reader: TranscriptReader
) -> Iterator[ConversationThreads]:
    main, *subagents = (
        _parse_export(reader.read_document(file)) for file in (path, *subagent_paths)
    )
    yield ConversationThreads(main, subagents)


def _parse_export(export: JsonObject) -> Iterator[TranscriptEvent]:
    session = get_object(export, "info")
    messages = [
        (get_object(m, "info"), get_objects(m, "parts")) for m in get_objects(export, "messages")
    ]
    created = parse_timestamp(get_object(session, "time").get("created"))
    return parse_messages(
        get_string(session, "id"), get_string(session, "directory"), created, messages
    )
