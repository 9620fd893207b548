"""Convert the rows of a Codex rollout to events."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime

from skillcull.core.models.prompt_text import strip_injected_context
from skillcull.plugin.harnesses.codex.rollout_index import is_subagent
from skillcull.plugin.transcripts.events import (
    PromptEvent,
    SkillListingEvent,
    SkillReadEvent,
    StartCommitEvent,
    TranscriptEvent,
    TurnEvent,
)
from skillcull.plugin.transcripts.files import parse_json_object
from skillcull.plugin.transcripts.json_values import (
    JsonObject,
    extract_text,
    get_object,
    get_objects,
    get_string,
    parse_timestamp,
    sum_counts,
)
from skillcull.plugin.transcripts.skill_bodies import convert_url_to_path, parse_skill_body
from skillcull.plugin.transcripts.tool_events import (
    RecordedToolCall,
    has_nonzero_exit_code,
    parse_tool_call,
)

HARNESS = "codex"

_LISTED_SKILL = re.compile(r"^- (\S+): .*\(file: .*\)$", re.MULTILINE)
_UUID = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-(?P<version>[0-9a-f])[0-9a-f]{3}-[0-9a-f-]{17}")


@dataclass
class ReplayIndex:
    """The thread that first recorded each turn, token count and call, to detect replays."""

    threads_by_turn: dict[str, str] = field(default_factory=dict)
    threads_by_usage: dict[str, str] = field(default_factory=dict)
    threads_by_call: dict[str, str] = field(default_factory=dict)


class RolloutParser:
    def __init__(self, replay_index: ReplayIndex) -> None:
        self._replay_index = replay_index
        self._session = self._turn = self._root_turn = self._cwd = self._model = self._branch = ""
        self._preamble: list[TranscriptEvent] = []
        """Events that precede the prompt that they belong to."""
        self._has_items = self._has_usage_records = False
        """Whether the rollout has the current row types, which supersede the legacy rows."""
        self._calls: dict[str, RecordedToolCall] = {}
        self._cumulative_tokens = 0
        self._is_subagent = self._is_replaying = False
        self._first_own_ordinal = 0
        self._ancestors: list[str] = []
        self._replays_ancestors = False
        self._prompts: dict[str, PromptEvent] = {}

    def parse_rows(self, rows: Iterable[JsonObject]) -> Iterator[TranscriptEvent]:
        for row in rows:
            if self._first_own_ordinal and sum_counts(row, "ordinal") < self._first_own_ordinal:
                continue
            payload, time = get_object(row, "payload"), parse_timestamp(row.get("timestamp"))
            match payload.get("type") or row.get("type"):
                case "session_meta":
                    self._parse_meta(payload)
                case "task_started" | "turn_context":
                    yield from self._start_turn(payload, time)
                case _ if self._is_replaying:
                    continue
                case "message" if payload.get("role") != "assistant":
                    yield from self._parse_context_message(payload, time)
                case "item_completed":
                    yield from self._parse_item(get_object(payload, "item"), time)
                case "token_usage_record":
                    self._has_usage_records = True
                    tokens = sum_counts(payload.get("usage"), "total_tokens")
                    yield self._create_turn(time, get_string(payload, "response_id"), tokens)
                case "token_count" if not self._has_usage_records:
                    yield from self._parse_legacy_token_count(get_object(payload, "info"), time)
                case str() if not self._has_items:
                    yield from self._parse_legacy_row(payload, time)

    def mark_copies(self) -> None:
        """A legacy fork replays its ancestors' turns, with no marker after the last one."""
        if not self._replays_ancestors:
            return
        for index, (key, prompt) in enumerate(self._prompts.items()):
            if _is_uuid7(key) and _is_uuid7(self._session):  # these sort by creation time
                prompt.is_copy = key < self._session
            else:
                prompt.is_copy = index < len(self._prompts) - 1

    def _parse_meta(self, meta: JsonObject) -> None:
        ancestor_ids = (get_string(meta, "id"), get_string(meta, "forked_from_id"))
        if not self._session:
            git = get_object(meta, "git")
            self._session, self._cwd = get_string(meta, "id"), get_string(meta, "cwd")
            self._branch = get_string(git, "branch")
            self._preamble.append(StartCommitEvent(None, get_string(git, "commit_hash")))
            self._is_subagent = is_subagent(meta)
            self._has_items = meta.get("history_mode") == "paginated"
            self._first_own_ordinal = sum_counts(meta, "subagent_history_start_ordinal")
        self._ancestors += [id_ for id_ in ancestor_ids if id_ not in ("", self._session)]
        self._replays_ancestors = bool(self._ancestors) and not meta.get("history_base")

    def _start_turn(self, payload: JsonObject, time: datetime | None) -> Iterator[TranscriptEvent]:
        previous_turn, self._turn = self._turn, get_string(payload, "turn_id")
        self._root_turn = get_string(payload, "root_turn_id")
        self._cwd = get_string(payload, "cwd") or self._cwd
        self._model = get_string(payload, "model") or self._model
        self._is_replaying = _is_unique_turn_id(self._turn) and self._is_replayed(
            self._replay_index.threads_by_turn, self._turn
        )
        if self._is_subagent and not self._is_replaying and self._turn != previous_turn:
            self._preamble = []
            yield from self._parse_prompt("", time)

    def _is_replayed(self, threads_by_key: dict[str, str], key: str) -> bool:
        """Register `key`, and return whether this subagent copied it from another thread."""
        return threads_by_key.setdefault(key, self._session) != self._session and self._is_subagent

    def _parse_context_message(
        self, message: JsonObject, time: datetime | None
    ) -> Iterator[TranscriptEvent]:
        for part in get_objects(message, "content"):
            text = get_string(part, "text")
            if text.startswith(("<skills_instructions>", "# AGENTS.md")):
                self._preamble.append(SkillListingEvent(None, _LISTED_SKILL.findall(text)))
            elif text.startswith("<skill>") and (body := parse_skill_body(text)):
                yield SkillReadEvent(time, body.name, "user", directory=body.directory)

    def _parse_prompt(self, raw_text: str, time: datetime | None) -> Iterator[TranscriptEvent]:
        text = strip_injected_context(raw_text)
        if raw_text.strip() and not text:
            return
        key = self._turn or str(time)
        if not self._turn and key in self._prompts:  # a replay gives its rows one timestamp
            key += f"#{len(self._prompts)}"
        prompt = PromptEvent(
            time=time,
            harness=HARNESS,
            conversation=self._session,
            key=self._root_turn or key if self._is_subagent else key,
            text=text,
            cwd=self._cwd,
            branch=self._branch,
            fork_keys=self._get_fork_keys(text),
        )
        if self._replays_ancestors and _is_unique_turn_id(self._turn):
            prompt.origins = [(ancestor, key) for ancestor in dict.fromkeys(self._ancestors)]
        self._prompts.setdefault(key, prompt)
        yield prompt
        yield from self._preamble
        self._preamble = []

    def _get_fork_keys(self, text: str) -> list[object]:
        if _UUID.fullmatch(self._turn):
            return [self._turn]
        # Older turn ids are counters or missing, so they identify a turn only within a lineage.
        lineage = dict.fromkeys([self._session, *self._ancestors])
        return [(thread, self._turn, len(self._prompts), text) for thread in lineage]

    def _create_turn(self, time: datetime | None, id_: str, tokens: int) -> TurnEvent:
        fork_key = "" if _UUID.fullmatch(self._turn) else id_
        return TurnEvent(time, f"{self._session}:{id_}", tokens, self._model, fork_key)

    def _parse_item(self, item: JsonObject, time: datetime | None) -> Iterator[TranscriptEvent]:
        id_, failed = get_string(item, "id"), item.get("status") != "completed"
        match item.get("type"):
            case "UserMessage":
                self._has_items = True
                yield from self._parse_prompt(extract_text(item.get("content")), time)
            case "CommandExecution":
                cwd = convert_url_to_path(get_string(item, "cwd")) or self._cwd
                output = get_string(item, "aggregated_output")
                yield from parse_tool_call(
                    RecordedToolCall(id_, "shell", item, cwd), output, failed, time
                )
            case "FileChange":
                paths = [*get_object(item, "changes")]
                for path in paths[:1] if failed else paths:
                    call = RecordedToolCall(id_, "edit", {"path": path}, self._cwd)
                    yield from parse_tool_call(call, "", failed, time)
            case "McpToolCall":
                tool = f"{item.get('server')}_{item.get('tool')}"
                failed = failed or bool(get_object(item, "result").get("isError"))
                call = RecordedToolCall(id_, tool, get_object(item, "arguments"))
                yield from parse_tool_call(call, "", failed, time)

    def _parse_legacy_token_count(
        self, counts: JsonObject, time: datetime | None
    ) -> Iterator[TranscriptEvent]:
        cumulative = sum_counts(counts.get("total_token_usage"), "total_tokens")
        if cumulative and cumulative != self._cumulative_tokens:  # counts repeat across turns
            self._cumulative_tokens = cumulative
            # Without turn ids, only equal counts show that a forked subagent replays its parent.
            is_replayed = self._is_replayed(self._replay_index.threads_by_usage, repr(counts))
            is_detailed = "input_tokens" in get_object(counts, "total_token_usage")
            if is_replayed and (not self._turn or (self._ancestors and is_detailed)):
                return
            tokens = sum_counts(counts.get("last_token_usage"), "total_tokens")
            yield self._create_turn(time, str(cumulative), tokens)

    def _parse_legacy_row(
        self, payload: JsonObject, time: datetime | None
    ) -> Iterator[TranscriptEvent]:
        id_ = get_string(payload, "call_id")
        match payload.get("type"):
            case "user_message":
                yield from self._parse_prompt(get_string(payload, "message"), time)
            case "function_call" | "custom_tool_call":
                call_key = id_ + get_string(payload, "arguments")
                if self._is_replayed(self._replay_index.threads_by_call, call_key):
                    return
                arguments = _parse_embedded_json(get_string(payload, "arguments")) or payload
                tool = get_string(payload, "namespace") + get_string(payload, "name")
                self._calls[id_] = RecordedToolCall(id_, tool, arguments, self._cwd)
            case "function_call_output" | "custom_tool_call_output" if id_ in self._calls:
                call, raw_output = self._calls.pop(id_), extract_text(payload.get("output"))
                failed = has_nonzero_exit_code(call, raw_output) or raw_output.startswith(
                    "apply_patch verification failed"
                )
                yield from parse_tool_call(
                    call,
                    get_string(_parse_embedded_json(raw_output), "output") or raw_output,
                    failed,
                    time,
                )


def _is_unique_turn_id(turn_id: str) -> bool:
    return bool(turn_id) and not turn_id.isdigit()


def _is_uuid7(value: str) -> bool:
    return bool((uuid := _UUID.fullmatch(value)) and uuid["version"] == "7")


def _parse_embedded_json(content: str) -> JsonObject:
    return parse_json_object(content.encode(errors="replace")) or {}
