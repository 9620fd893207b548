"""Link Codex rollouts to their subagents and to the rollouts that they were forked from."""

from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from skillcull.plugin.transcripts.files import FileHead, read_heads
from skillcull.plugin.transcripts.json_values import (
    JsonObject,
    as_string,
    get_object,
    get_string,
    sum_counts,
)

SESSION_DIRECTORIES = ("sessions", "archived_sessions")
_LINK_FIELDS = ("id", "source", "parent_thread_id", "forked_from_id", "history_base")


class RolloutFile(NamedTuple):
    path: Path
    meta: JsonObject


def is_subagent(meta: JsonObject) -> bool:
    return bool(get_object(meta, "source").keys() & {"subagent", "internal"})


def get_parent_id(meta: JsonObject) -> str:
    spawn = get_object(get_object(get_object(meta, "source"), "subagent"), "thread_spawn")
    candidates = (meta.get("parent_thread_id"), spawn.get("parent_thread_id"))
    return next(filter(None, map(as_string, (*candidates, meta.get("forked_from_id")))), "")


class RolloutIndex:
    def __init__(self, paths: list[Path]) -> None:
        self._by_id: dict[str, RolloutFile] = {}
        self._by_file_id: dict[str, RolloutFile] = {}
        self._child_ids: dict[str, dict[str, None]] = defaultdict(dict)
        for head in read_heads(paths):
            if head.first_row.get("type") == "session_meta":
                payload = get_object(head.first_row, "payload")
                meta = {name: payload.get(name) for name in _LINK_FIELDS}
                rollout = RolloutFile(head.path, meta)
                self._by_id.setdefault(as_string(meta["id"]), rollout)
                # After a revert, a thread has a second file, whose name ends with another id.
                self._by_file_id[head.path.name.partition(".jsonl")[0][-36:]] = rollout
                if is_subagent(meta):
                    self._child_ids[get_parent_id(meta)][as_string(meta["id"])] = None

    def find_root(self, subagent_meta: JsonObject) -> RolloutFile | None:
        """Return the user's thread that a subagent descends from."""
        meta = subagent_meta
        for _ in range(len(self._by_id)):  # bounded, in case of a cycle
            if not (parent := self._by_id.get(get_parent_id(meta))):
                break
            if not is_subagent(meta := parent.meta):
                return parent
        return None

    def list_subagents(self, thread_id: str) -> list[Path]:
        """Return the files of all descendants, each parent before its children."""
        thread_ids = [thread_id] if thread_id else []
        for parent_id in thread_ids:  # extended during iteration
            thread_ids += [id_ for id_ in self._child_ids[parent_id] if id_ not in thread_ids]
        return [self._by_id[id_].path for id_ in thread_ids[1:]]

    def list_history_bases(self, meta: JsonObject) -> tuple[list[tuple[Path, int]], str]:
        """Return each file that a fork references with its end ordinal, and a missing one's id."""
        bases: dict[Path, int] = {}
        while base_id := get_string((base := get_object(meta, "history_base")), "thread_id"):
            rollout = self._by_file_id.get(base_id) or self._by_id.get(base_id)
            if not rollout or rollout.path in bases:
                return list(bases.items()), base_id
            bases[rollout.path], meta = sum_counts(base, "end_ordinal_exclusive"), rollout.meta
        return list(bases.items()), ""


def get_rollout_index(head: FileHead) -> RolloutIndex:
    """Index the Codex home that contains `head.path`, or else the file's own directory."""
    for directory in head.path.parents:
        if directory.name in SESSION_DIRECTORIES:
            return head.indexes.get_index(_index_home, directory.parent)
    return head.indexes.get_index(_index_directory, head.path.parent)


def _index_home(home: Path) -> RolloutIndex:
    directories = (home / name for name in SESSION_DIRECTORIES)
    return RolloutIndex([path for root in directories for path in root.rglob("*.jsonl*")])


def _index_directory(directory: Path) -> RolloutIndex:
    return RolloutIndex(list(directory.glob("*.jsonl*")))
