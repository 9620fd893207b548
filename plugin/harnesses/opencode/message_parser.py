"""Convert the messages of an OpenCode session to events."""

import os
import re
from collections.abc import Iterable, Iterator
from datetime import datetime

from skillcull.core.models.prompt_text import strip_injected_context
from skillcull.plugin.common.skill_files import get_skill_directory
from skillcull.plugin.transcripts.events import (
    PromptEvent,
    SkillReadEvent,
    TranscriptEvent,
    TurnEvent,
)
from skillcull.plugin.transcripts.json_values import (
    JsonObject,
    get_object,
    get_string,
    parse_timestamp,
    sum_counts,
)
from skillcull.plugin.transcripts.skill_bodies import convert_url_to_path
from skillcull.plugin.transcripts.tool_events import RecordedToolCall, parse_tool_call

HARNESS = "opencode"

_SKILL_FOOTER = re.compile(r"^Base directory for this skill: (.+)\n?(?:Relative paths .*)?", re.M)

Message = tuple[JsonObject, list[JsonObject]]
"""A message's `info` object and its parts."""


def parse_messages(
    session: str, cwd: str, created: datetime | None, messages: Iterable[Message]
) -> Iterator[TranscriptEvent]:
    """A fork assigns new ids to copied messages, but preserves their timestamps."""
    for info, parts in messages:
        id_, time = (
            get_string(info, "id"),
            parse_timestamp(get_object(info, "time").get("created")),
        )
        if info.get("role") == "assistant":
            tokens = _count_tokens(get_object(info, "tokens"))
            yield TurnEvent(time, id_, tokens, get_string(info, "modelID"), fork_key=str(time))
            for part in parts:
                yield from _parse_tool_part(part, cwd, time)
        elif text := _get_typed_text(parts):
            # A skill command inserts the skill's body before the user's text.
            footer = _SKILL_FOOTER.search(text)
            if footer:
                text = f"/{os.path.basename(footer[1])} {text[footer.end() :].strip()}".strip()
            yield PromptEvent(
                time,
                harness=HARNESS,
                conversation=session,
                key=id_,
                text=text,
                cwd=cwd,
                fork_keys=[(str(time), text)] if time else [],
                is_copy=bool(time and created and time < created),
            )
            if footer:
                name = footer[1].removeprefix("file://")
                yield SkillReadEvent(time, name, "user", directory=convert_url_to_path(footer[1]))
            urls = (get_string(part, "url") for part in parts if part.get("type") == "file")
            for url in urls:
                if url.startswith("file://") and (
                    directory := get_skill_directory(convert_url_to_path(url), cwd)
                ):
                    yield SkillReadEvent(time, directory, "user", is_file_read=True)


def _get_typed_text(parts: list[JsonObject]) -> str:
    """A command that runs in a subagent has a `subtask` part instead of text."""
    typed_parts = (part for part in parts if not part.get("synthetic") and not part.get("ignored"))
    text_keys = {"text": "text", "subtask": "prompt"}
    blocks = (get_string(part, text_keys.get(get_string(part, "type"), "")) for part in typed_parts)
    return "\n".join(filter(None, map(strip_injected_context, blocks)))


def _count_tokens(counts: JsonObject) -> int:
    cached = sum_counts(counts.get("cache"), "read", "write")
    return (
        sum_counts(counts, "total") or sum_counts(counts, "input", "output", "reasoning") + cached
    )


def _parse_tool_part(
    part: JsonObject, cwd: str, time: datetime | None
) -> Iterator[TranscriptEvent]:
    state = get_object(part, "state")
    if part.get("type") == "tool" and state.get("status") in ("completed", "error"):
        call = RecordedToolCall(
            get_string(part, "callID"), get_string(part, "tool"), get_object(state, "input"), cwd
        )
        failed = state["status"] == "error" or bool(get_object(state, "metadata").get("exit"))
        end_time = parse_timestamp(get_object(state, "time").get("end")) or time
        for event in parse_tool_call(call, get_string(state, "output"), failed, end_time):
            if isinstance(event, SkillReadEvent) and call.tool == "skill":
                event.directory = (
                    get_string(get_object(state, "metadata"), "dir") or event.directory
                )
            yield event
