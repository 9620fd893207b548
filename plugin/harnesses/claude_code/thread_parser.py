"""Convert the rows of a Claude Code session or subagent to events."""

from collections.abc import Iterable, Iterator
from datetime import datetime

from skillcull.core.models.enums import ReadChannel
from skillcull.plugin.harnesses.claude_code.rows import (
    extract_tag_content,
    get_typed_text,
    is_automated_message,
    is_stream_row,
    parse_attachment,
)
from skillcull.plugin.harnesses.claude_code.session_state import SessionState
from skillcull.plugin.harnesses.claude_code.stream_usage import INPUT_TOKEN_KEYS, StreamUsageCounter
from skillcull.plugin.transcripts.events import (
    FollowUpEvent,
    PromptEvent,
    SkillListingEvent,
    SkillReadEvent,
    TranscriptEvent,
    TurnEvent,
)
from skillcull.plugin.transcripts.json_values import (
    JsonObject,
    as_objects,
    as_strings,
    extract_text,
    get_object,
    get_objects,
    get_string,
    parse_timestamp,
    sum_counts,
)
from skillcull.plugin.transcripts.shell_events import parse_shell_events
from skillcull.plugin.transcripts.skill_bodies import (
    SkillBody,
    filter_unlocated_reads,
    parse_skill_body,
)
from skillcull.plugin.transcripts.tool_events import RecordedToolCall, parse_tool_call

HARNESS = "claude-code"

_FORKED_COMMAND = "forked-command-"
"""In a stream, the prefix of `parent_tool_use_id` under `/name` of a `context: fork` skill."""


class ThreadParser:
    def __init__(self, session: SessionState, is_subagent: bool = False) -> None:
        self._session = session
        self._is_subagent = is_subagent
        self._cwd = ""
        self._calls: dict[str, RecordedToolCall] = {}
        self._has_prompt = False
        self._pending_prompt: tuple[JsonObject, str] | None = None
        """A slash command or a notice, until a later row shows that the model received it."""
        self._command_name = ""
        """The latest slash command, until its skill's body or a reply arrives."""
        self._latest_read: SkillReadEvent | None = None
        self._early_directories: dict[str, str] = {}
        """By call id. A stream prints a forked skill's body before the call's result."""
        self._initial_events: list[TranscriptEvent] = []
        """The first events of a streamed run, buffered until the reply that determines its id."""
        self._stream_usage = StreamUsageCounter()

    def parse_rows(self, rows: Iterable[JsonObject]) -> Iterator[TranscriptEvent]:
        for row in rows:
            self._cwd = get_string(row, "cwd") or self._cwd
            time = parse_timestamp(row.get("timestamp"))
            match row.get("type"), row.get("subtype"):
                case "assistant" | "user", _ if not self._session.register_row(row):
                    continue
                case "assistant", _:
                    yield from self._parse_assistant_row(row, time)
                case "user", _:
                    if self._is_subagent and not self._has_prompt:
                        yield self._create_prompt(row, "")
                    yield from self._parse_user_row(row, time)
                case "attachment", _:
                    attachment = get_object(row, "attachment")
                    yield from parse_attachment(attachment, time, self._cwd, self._has_prompt)
                case "system", "local_command":
                    self._pending_prompt, self._command_name = None, ""
                case "system", "init":
                    self._initial_events = [
                        self._create_prompt(row, ""),
                        SkillListingEvent(None, as_strings(row.get("skills"))),
                    ]
                case "result", _:
                    if any(isinstance(event, SkillReadEvent) for event in self._initial_events):
                        yield from self._flush_initial_events(get_string(row, "uuid"))
                    yield self._stream_usage.get_remainder(row)

    def _flush_initial_events(self, fallback_key: str = "") -> list[TranscriptEvent]:
        events, self._initial_events = self._initial_events, []
        if events and fallback_key and isinstance(events[0], PromptEvent):
            events[0].key = fallback_key
        return events

    def _flush_pending_prompt(self) -> Iterator[PromptEvent]:
        if self._pending_prompt:
            (row, text), self._pending_prompt = self._pending_prompt, None
            yield self._create_prompt(row, text)

    def _parse_assistant_row(
        self, row: JsonObject, time: datetime | None
    ) -> Iterator[TranscriptEvent]:
        message = get_object(row, "message")
        if (model := get_string(message, "model")) == "<synthetic>":
            return
        is_streamed = is_stream_row(row)
        if is_streamed and not self._has_prompt:  # the stream's `init` row is missing
            self._initial_events.insert(0, self._create_prompt(row, ""))
        if self._initial_events or self._pending_prompt:
            yield from self._flush_initial_events()
            yield from self._flush_pending_prompt()
        self._command_name, self._latest_read = "", None
        # A stream reports output tokens only in its final `result` row.
        token_keys = INPUT_TOKEN_KEYS if is_streamed else (*INPUT_TOKEN_KEYS, "output_tokens")
        id_ = get_string(message, "id") or get_string(row, "uuid")
        turn = TurnEvent(time, id_, sum_counts(message.get("usage"), *token_keys), model)
        if is_streamed:
            self._stream_usage.add_turn(turn)
        elif not self._is_subagent:
            self._session.prompt_keys.add_reply(row)
        yield turn
        for block in get_objects(message, "content"):
            if block.get("type") == "tool_use":
                id_, tool = get_string(block, "id"), get_string(block, "name")
                self._calls[id_] = RecordedToolCall(
                    id_, tool, get_object(block, "input"), self._cwd
                )

    def _parse_user_row(self, row: JsonObject, time: datetime | None) -> Iterator[TranscriptEvent]:
        content = get_object(row, "message").get("content")
        blocks = as_objects(content)
        results = [block for block in blocks if block.get("type") == "tool_result"]
        for result in results:
            yield from self._parse_tool_result(row, result, time)
        if row.get("isCompactSummary") or (results and len(results) == len(blocks)):
            return
        is_nested = bool(row.get("isSidechain") or row.get("parent_tool_use_id"))
        is_generated = bool(row.get("isMeta") or row.get("isSynthetic"))
        may_be_body = is_generated or is_nested or (is_stream_row(row) and not row.get("isReplay"))
        if may_be_body and (body := parse_skill_body(extract_text(content))):
            yield from self._parse_body(row, body, time)
        elif is_nested or self._is_subagent:
            if self._is_subagent and not results and not is_generated:
                yield self._create_prompt(row, "")
        elif results:  # the user can comment on a permission prompt
            if not is_generated and (text := get_typed_text(content)):
                yield FollowUpEvent(time, text)
        elif not row.get("isSynthetic"):
            yield from self._parse_user_text(row, content, time)

    def _parse_tool_result(
        self, row: JsonObject, result: JsonObject, time: datetime | None
    ) -> list[TranscriptEvent]:
        call_id = get_string(result, "tool_use_id")
        if not (call := self._calls.pop(call_id, None)):
            return []
        output, failed = extract_text(result.get("content")), bool(result.get("is_error"))
        events = list(parse_tool_call(call, output, failed, time))
        for read in filter_unlocated_reads(events):
            if directory := self._early_directories.pop(call_id, ""):
                read.directory = directory
                continue
            agent_id = get_string(get_object(row, "toolUseResult"), "agentId")
            self._session.reads_by_source |= dict.fromkeys(filter(None, (call_id, agent_id)), read)
            self._session.unlocated_reads.append(read)
            self._latest_read = read
        return events

    def _parse_body(
        self, row: JsonObject, body: SkillBody, time: datetime | None
    ) -> Iterator[TranscriptEvent]:
        """Attach `body` to the call or command that loaded it. Otherwise it was preloaded."""
        session = self._session
        call_id = get_string(row, "sourceToolUseID") or get_string(row, "parent_tool_use_id")
        command_name = self._command_name
        if call_id.startswith(_FORKED_COMMAND):
            command_name = call_id.removeprefix(_FORKED_COMMAND)
        elif self._is_subagent and not body.is_preloaded:
            command_name = session.commands.get(get_string(row, "promptId"), "")
            if command_name.rpartition(":")[2] != body.name:
                command_name = ""
        if not body.is_preloaded:
            if call_id in self._calls and self._calls[call_id].tool == "Skill":
                self._early_directories[call_id] = body.directory
                return
            source_id = call_id or get_string(row, "agentId")
            if session.assign_call_directory(
                source_id, body, bool(command_name), self._latest_read
            ):
                return
        yield from self._flush_pending_prompt()
        self._command_name = ""
        via: ReadChannel = "user" if command_name else "native"
        read = SkillReadEvent(time, command_name or body.name, via, directory=body.directory)
        if self._initial_events:
            self._initial_events.append(read)
        else:
            yield read

    def _parse_user_text(
        self, row: JsonObject, content: object, time: datetime | None
    ) -> Iterator[TranscriptEvent]:
        raw_text, text = extract_text(content), get_typed_text(content)
        has_image = any(block.get("type") in ("image", "document") for block in as_objects(content))
        if raw_text.startswith("<local-command-") and (not text or text.startswith("<local-")):
            self._pending_prompt, self._command_name = None, ""
        elif row.get("isMeta"):
            if self._command_name:
                yield from self._flush_pending_prompt()
        elif text.startswith(("<command-name>", "<command-message>")):
            name = extract_tag_content(text, "command-name")
            arguments = extract_tag_content(text, "command-args")
            self._pending_prompt = row, f"{name} {arguments}".strip()
            self._command_name = name.lstrip("/")
            if {get_string(row, "promptId") or self._command_name} & self._session.forked_skills:
                yield from self._flush_pending_prompt()  # only a subagent replies to it
        elif text.startswith("<bash-"):
            script = extract_tag_content(text, "bash-input")
            yield from parse_shell_events(script, "", self._cwd, False, time)
        elif is_automated_message(row) or (raw_text.strip() and not text and not has_image):
            is_summary = raw_text.startswith("This session is being continued")
            if not self._has_prompt and not is_summary:
                self._pending_prompt = row, ""
        elif is_stream_row(row) and self._stream_usage.is_running and not self._initial_events:
            yield FollowUpEvent(time, text)
        elif is_stream_row(row):
            # A stream contains prompts only with `--replay-user-messages`.
            self._initial_events = [self._create_prompt(row, text), *self._initial_events[1:]]
        else:
            self._pending_prompt, self._command_name = None, ""
            yield self._create_prompt(row, text)

    def _create_prompt(self, row: JsonObject, text: str) -> PromptEvent:
        is_streamed = is_stream_row(row)
        key = get_string(row, "promptId") or get_string(row, "uuid")
        prompt = PromptEvent(
            time=parse_timestamp(row.get("timestamp")),
            harness=HARNESS,
            conversation=get_string(row, "session_id" if is_streamed else "sessionId"),
            key=None if is_streamed else key,
            text=text,
            cwd=self._cwd,
            branch=get_string(row, "gitBranch"),
        )
        self._has_prompt = True
        if not is_streamed and not self._is_subagent:
            self._session.prompt_keys.add_prompt(prompt, row)
            if text.startswith("/"):
                self._session.commands[get_string(row, "promptId")] = text.split()[0][1:]
        return prompt
