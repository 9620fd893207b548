"""Locate and read Claude Code's session transcripts and `--output-format stream-json` output."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

from skillcull.core.config.harness_paths import get_claude_directory
from skillcull.plugin.harnesses.claude_code.rows import get_message_text
from skillcull.plugin.harnesses.claude_code.session_state import SessionState
from skillcull.plugin.harnesses.claude_code.thread_parser import ThreadParser
from skillcull.plugin.transcripts.events import (
    ConversationThreads,
    PromptEvent,
    TranscriptEvent,
    TurnEvent,
)
from skillcull.plugin.transcripts.files import (
    FileHead,
    TranscriptReader,
    TranscriptSource,
    create_empty_source,
    create_orphan_source,
    read_heads,
)
from skillcull.plugin.transcripts.json_values import JsonObject, get_string
from skillcull.plugin.transcripts.skill_bodies import parse_skill_body

_SESSION_SUBDIRECTORIES = frozenset(("subagents", "tool-results"))


def find_transcripts() -> Iterable[Path]:
    return get_claude_directory().glob("projects/*/*.jsonl")


def detect_transcript(head: FileHead) -> TranscriptSource | None:
    path = head.path
    if parent_path := _find_enclosing_session(path):
        return _create_source(parent_path, head)
    is_agent_file = path.name.startswith("agent-")
    if path.name == "sessions-index.json" or (
        is_agent_file and path.match("subagents/*.meta.json")
    ):
        return create_empty_source(path)
    if is_agent_file and path.parent.name == "subagents":
        return create_orphan_source(path)
    if not (_is_claude_code_row(head.first_row) or any(map(_is_claude_code_row, head.read_rows()))):
        return None
    if is_agent_file and path.suffix == ".jsonl" and head.first_row.get("isSidechain"):
        parent = os.path.join(
            path.parent, f"{Path(get_string(head.first_row, 'sessionId')).name}.jsonl"
        )
        if not os.path.isfile(parent):
            return create_orphan_source(path)
        return _create_source(Path(parent), head)
    return _create_source(path, head)


def _find_enclosing_session(path: Path) -> Path | None:
    """Return the session's transcript if `path` is in one of that session's subdirectories."""
    if _SESSION_SUBDIRECTORIES.isdisjoint(path.parts):
        return None
    for directory in path.parents:
        session_path = f"{directory.parent}.jsonl"
        if directory.name in _SESSION_SUBDIRECTORIES and os.path.isfile(session_path):
            return Path(session_path)
    return None


def _is_claude_code_row(row: JsonObject) -> bool:
    match row:
        case {"id": _}:  # an episode file's row, whatever its other fields
            return False
        case {"type": str(), "sessionId": _} | {"type": "summary", "leafUuid": _}:
            return True
        case {"type": "system" | "user" | "assistant", "session_id": _}:
            return True
    return row.get("type") == "file-history-snapshot"


def _create_source(path: Path, head: FileHead) -> TranscriptSource:
    subagent_paths = sorted((path.with_suffix("") / "subagents").rglob("agent-*.jsonl"))
    subagent_paths += head.indexes.get_index(_index_sibling_subagents, path.parent)[path.stem]
    return TranscriptSource(path, partial(_read_session, subagent_paths), subagent_paths)


def _index_sibling_subagents(directory: Path) -> dict[str, list[Path]]:
    """Map session ids to subagents' files, which older versions write beside the session's."""
    paths: dict[str, list[Path]] = defaultdict(list)
    for head in read_heads(directory.glob("agent-*.jsonl")):
        if head.first_row.get("isSidechain"):
            paths[get_string(head.first_row, "sessionId")].append(head.path)
    return paths


def _read_session(
    subagent_paths: list[Path], path: Path, reader: TranscriptReader
) -> Iterator[ConversationThreads]:
    session = SessionState()
    for head in read_heads(subagent_paths):
        if body := parse_skill_body(get_message_text(head.first_row)):
            session.forked_skills |= {get_string(head.first_row, "promptId"), body.name} - {""}
    main = list(ThreadParser(session).parse_rows(reader.read_rows(path)))
    session.prompt_keys.assign_keys()
    event_types = set(map(type, main))
    if TurnEvent in event_types and PromptEvent not in event_types:
        reader.warnings.append("skipped its replies, since it has no prompt")
    subagents = [
        ThreadParser(session, is_subagent=True).parse_rows(reader.read_rows(subagent_path))
        for subagent_path in subagent_paths
    ]
    yield ConversationThreads(main, subagents)


def read_stream(path: Path, reader: TranscriptReader) -> Iterator[TranscriptEvent]:
    return ThreadParser(SessionState()).parse_rows(reader.read_rows(path))
