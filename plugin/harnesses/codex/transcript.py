"""Locate and read Codex's rollout files."""

from collections.abc import Iterator
from functools import partial
from itertools import takewhile
from pathlib import Path

from skillcull.core.config.harness_paths import get_codex_directory
from skillcull.plugin.harnesses.codex.rollout_index import (
    SESSION_DIRECTORIES,
    RolloutIndex,
    get_parent_id,
    get_rollout_index,
    is_subagent,
)
from skillcull.plugin.harnesses.codex.rollout_parser import ReplayIndex, RolloutParser
from skillcull.plugin.transcripts.events import ConversationThreads, TranscriptEvent
from skillcull.plugin.transcripts.files import (
    FileHead,
    TranscriptReader,
    TranscriptSource,
    create_empty_source,
    create_orphan_source,
)
from skillcull.plugin.transcripts.json_values import JsonObject, get_string, sum_counts


def find_transcripts() -> Iterator[Path]:
    for directory in SESSION_DIRECTORIES:
        for pattern in ("rollout-*.jsonl", "rollout-*.jsonl.zst"):
            yield from (get_codex_directory() / directory).rglob(pattern)


def detect_transcript(head: FileHead) -> TranscriptSource | None:
    meta = head.first_row.get("payload")
    if head.first_row.get("type") != "session_meta" or not isinstance(meta, dict):
        return None
    index, path = get_rollout_index(head), head.path
    if is_subagent(meta):
        if not get_parent_id(meta) and meta.get("source") != {"subagent": "review"}:
            # Codex's own maintenance thread, such as memory consolidation.
            return create_empty_source(path)
        if not (root := index.find_root(meta)):
            return create_orphan_source(path)
        path, meta = root
    subagent_paths = index.list_subagents(get_string(meta, "id"))
    return TranscriptSource(
        path, partial(_read_rollout, index, meta, subagent_paths), subagent_paths
    )


def _read_rollout(
    index: RolloutIndex,
    meta: JsonObject,
    subagent_paths: list[Path],
    path: Path,
    reader: TranscriptReader,
) -> Iterator[ConversationThreads]:
    replay_index = ReplayIndex()
    parser = RolloutParser(replay_index)
    main = list(parser.parse_rows(reader.read_rows(path)))
    parser.mark_copies()
    subagents = [
        RolloutParser(replay_index).parse_rows(reader.read_rows(other)) for other in subagent_paths
    ]
    bases, missing_parent = index.list_history_bases(meta)
    inherited = (event for base in bases for event in _read_prefix(*base))
    yield ConversationThreads(main, subagents, inherited, missing_parent)


def _read_prefix(path: Path, end_ordinal: int) -> Iterator[TranscriptEvent]:
    rows = takewhile(
        lambda row: sum_counts(row, "ordinal") < end_ordinal, TranscriptReader().read_rows(path)
    )
    return RolloutParser(ReplayIndex()).parse_rows(rows)
