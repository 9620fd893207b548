"""Convert the messages of a Gemini CLI chat to events."""

import re
from collections import Counter
from collections.abc import Iterator
from datetime import datetime

from skillcull.core.models.prompt_text import strip_injected_context
from skillcull.plugin.common.ids import derive_prompt_key
from skillcull.plugin.common.skill_files import get_skill_directory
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
    as_object,
    as_objects,
    as_string,
    get_object,
    get_objects,
    get_string,
    parse_timestamp,
    sum_counts,
)
from skillcull.plugin.transcripts.skill_bodies import find_skill_directory
from skillcull.plugin.transcripts.tool_events import (
    RecordedToolCall,
    has_nonzero_exit_code,
    parse_tool_call,
)

HARNESS = "gemini-cli"

_AVAILABLE_SKILLS = re.compile(r"\(Available: ('.*?')\)")
_ACTIVATED_SKILL = re.compile(r'<activated_skill name="(.+?)">')
_RESOURCE_DIRECTORY = re.compile(r"Resources loaded from `(.+?)`")
_HINT = re.compile(r"User (?:steering update|hints):\n<user_input>\n(.*)\n</user_input>", re.DOTALL)
_ATTACHED_SKILL = re.compile(r"^Content from @(.*SKILL\.md):$", re.MULTILINE)


class ChatParser:
    """Parses one chat. Each update of a message is a new row, and the last row applies."""

    def __init__(self, session: str, cwd: str, start_time: datetime | None) -> None:
        self._session = session
        self._cwd = cwd
        self._start_time = start_time
        self._is_imported = False
        """Whether `--session-file` copied another session's messages into this one."""
        self._events: dict[str, list[TranscriptEvent]] = {}
        self._prompt_counts = Counter[tuple[str, bool]]()
        self._called_skills: set[str] = set()
        self._command_reads: list[SkillReadEvent] = []
        """The reads of `/name` commands, which are recorded before their prompt."""

    def add_message(self, message: JsonObject) -> None:
        id_ = get_string(message, "id")
        if message.get("type") == "user" and id_ not in self._events:
            self._events[id_] = list(self._parse_user_message(message))
        elif message.get("type") == "gemini":
            # Only the earlier versions of a skill call list the available skills.
            listings = [
                event for event in self._events.get(id_, []) if isinstance(event, SkillListingEvent)
            ]
            self._events[id_] = [*listings, *self._parse_model_message(id_, message)]
        elif message.get("type") == "info" and id_.startswith("import-"):
            self._is_imported = True

    def iter_events(self) -> Iterator[TranscriptEvent]:
        for events in self._events.values():
            yield from events

    def _parse_user_message(self, message: JsonObject) -> Iterator[TranscriptEvent]:
        time, content = parse_timestamp(message.get("timestamp")), message.get("content")
        parts = _list_texts(content)
        hints = [hint[1] for part in parts if (hint := _HINT.match(part))]
        yield from (FollowUpEvent(time, hint) for hint in hints)
        responses = [part for part in as_objects(content) if "functionResponse" in part]
        for response in responses:
            output = get_string(
                get_object(as_object(response["functionResponse"]), "response"), "output"
            )
            if (skill := _ACTIVATED_SKILL.match(output)) and skill[1] not in self._called_skills:
                directory = find_skill_directory(output)
                self._command_reads.append(
                    SkillReadEvent(time, skill[1], "user", directory=directory)
                )
        if hints or responses:
            return
        typed_parts = _list_texts(message.get("displayContent")) or parts
        typed = "".join(part for part in typed_parts if _may_be_typed(part))
        if text := strip_injected_context(typed):
            yield self._create_prompt(message, text, time)
            yield from self._command_reads
            self._command_reads, self._called_skills = [], set()
            for path in _ATTACHED_SKILL.findall("".join(parts)):
                yield SkillReadEvent(
                    time, get_skill_directory(path, self._cwd) or "", "user", is_file_read=True
                )

    def _create_prompt(self, message: JsonObject, text: str, time: datetime | None) -> PromptEvent:
        is_older = bool(time and self._start_time and time < self._start_time)
        is_copy = self._is_imported and is_older
        # Hooks count only this session's own prompts.
        key = derive_prompt_key(text, self._prompt_counts[text, is_copy])
        self._prompt_counts[text, is_copy] += 1
        return PromptEvent(
            time=time,
            harness=HARNESS,
            conversation=self._session,
            key=f"copy:{key}" if is_copy else key,
            text=text,
            cwd=self._cwd,
            fork_keys=[(get_string(message, "id"), str(time), text)],
            is_copy=is_copy,
        )

    def _parse_model_message(self, id_: str, message: JsonObject) -> Iterator[TranscriptEvent]:
        time, tokens = (
            parse_timestamp(message.get("timestamp")),
            sum_counts(message.get("tokens"), "total"),
        )
        yield TurnEvent(time, id_, tokens, get_string(message, "model"))
        for tool_call in get_objects(message, "toolCalls"):
            call = RecordedToolCall(
                None, get_string(tool_call, "name"), get_object(tool_call, "args"), self._cwd
            )
            if call.tool == "activate_skill":
                self._called_skills.add(call.get_argument("name"))
            available = _AVAILABLE_SKILLS.search(get_string(tool_call, "description"))
            if available and call.tool == "activate_skill":
                yield SkillListingEvent(None, re.findall(r"'(.+?)'", available[1]))
            if tool_call.get("status") in ("success", "error"):
                output = _get_tool_output(tool_call)
                failed = tool_call["status"] == "error" or has_nonzero_exit_code(call, output)
                resources = _RESOURCE_DIRECTORY.search(get_string(tool_call, "resultDisplay"))
                for event in parse_tool_call(
                    call, output, failed, parse_timestamp(tool_call.get("timestamp")) or time
                ):
                    if resources and isinstance(event, SkillReadEvent) and not event.is_file_read:
                        event.directory = resources[1]
                    yield event


def _list_texts(content: object) -> list[str]:
    return list(
        filter(None, [as_string(content), *(get_string(p, "text") for p in as_objects(content))])
    )


def _may_be_typed(part: str) -> bool:
    """Keep the marker of attached files, at which `strip_injected_context` cuts the prompt."""
    return bool(strip_injected_context(part)) or not part.strip() or part.startswith("\n---")


def _get_tool_output(call: JsonObject) -> str:
    match call.get("result"):
        case [{"functionResponse": {"response": {"output": str(output)}}}, *_]:
            return output
    return ""
