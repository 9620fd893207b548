"""Locate and read Gemini CLI's chats: JSON Lines, or one JSON object in older versions."""

import glob
import os
import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import partial
from pathlib import Path

from skillcull.core.config.harness_paths import get_gemini_directory
from skillcull.plugin.harnesses.gemini_cli.chat_parser import ChatParser
from skillcull.plugin.transcripts.events import ConversationThreads, TranscriptEvent
from skillcull.plugin.transcripts.files import (
    FileHead,
    TranscriptReader,
    TranscriptSource,
    create_orphan_source,
    read_heads,
)
from skillcull.plugin.transcripts.json_values import (
    as_string,
    get_object,
    get_objects,
    get_string,
    parse_timestamp,
)

_HEADER = re.compile(rb'\s*\{\s*"sessionId"\s*:\s*"([^"]*)",\s*"projectHash"')
_SUBAGENT_KIND = re.compile(rb'"kind"\s*:\s*"subagent"')


def find_transcripts() -> Iterable[Path]:
    return get_gemini_directory().glob("tmp/*/chats/session-*.json*")


def detect_transcript(head: FileHead) -> TranscriptSource | None:
    if (session := _get_session_id(head)) is None:
        return None
    if not _is_subagent(head):
        return _create_source(head.path, session)
    # A subagent's file is in a directory that is named after its parent's session.
    chats = head.path.parent.parent
    session, visited = head.path.parent.name, set()
    index = head.indexes.get_index(_index_chats, chats)
    while session not in visited and (parent := index.get(session)):
        if parent.parent == chats:
            return _create_source(parent, session)
        visited.add(session)
        session = parent.parent.name
    return create_orphan_source(head.path)


def _get_session_id(head: FileHead) -> str | None:
    if header := _HEADER.match(head.prefix):
        return header[1].decode(errors="replace")
    is_chat = {"sessionId", "projectHash"} <= head.first_row.keys()
    return as_string(head.first_row["sessionId"]) if is_chat else None


def _is_subagent(head: FileHead) -> bool:
    if "projectHash" in head.first_row:
        return head.first_row.get("kind") == "subagent"
    return bool(_SUBAGENT_KIND.search(head.prefix))


def _index_chats(chats: Path) -> dict[str | None, Path]:
    if chats.name != "chats":
        return {}
    return {_get_session_id(head): head.path for head in read_heads(chats.rglob("*.json*"))}


def _create_source(path: Path, session: str) -> TranscriptSource:
    sessions, subagent_paths = [session], []
    for parent in sessions:  # extended during iteration, to include nested subagents
        if re.fullmatch(r"[\w-]{1,200}", parent):
            for child in sorted((path.parent / parent).glob("*.json*")):
                subagent_paths.append(child)
                sessions += {child.stem} - {*sessions}
    return TranscriptSource(path, partial(_read_session, subagent_paths), subagent_paths)


def _read_session(
    subagent_paths: list[Path], path: Path, reader: TranscriptReader
) -> Iterator[ConversationThreads]:
    cwd = _read_project_root(path)
    main, *subagents = (_read_chat(file, cwd, reader) for file in (path, *subagent_paths))
    # A resumed session can have several files, which share one directory of subagents.
    start, end = (
        _get_start_time(main),
        max((event.time for event in main if event.time), default=None),
    )
    if (
        start
        and end
        and len([*path.parent.glob(f"session-*-{glob.escape(path.stem[-8:])}.json*")]) > 1
    ):
        subagents = [
            events for events in subagents if start <= (_get_start_time(events) or start) <= end
        ]
    yield ConversationThreads(main, subagents)


def _get_start_time(events: list[TranscriptEvent]) -> datetime | None:
    return next((event.time for event in events if event.time), None)


def _read_chat(path: Path, cwd: str, reader: TranscriptReader) -> list[TranscriptEvent]:
    rows = (
        iter([reader.read_document(path)])
        if ".json" in path.suffixes[-2:]
        else reader.read_rows(path)
    )
    header = next(rows, {})
    parser = ChatParser(
        get_string(header, "sessionId"), cwd, parse_timestamp(header.get("startTime"))
    )
    for message in get_objects(header, "messages"):
        parser.add_message(message)
    for row in rows:
        for message in get_objects(get_object(row, "$set"), "messages") or [row]:
            parser.add_message(message)
    return list(parser.iter_events())


def _read_project_root(path: Path) -> str:
    marker = path.parent.parent / ".project_root"
    return marker.read_text("utf-8", "replace").strip() if os.path.isfile(marker) else ""
