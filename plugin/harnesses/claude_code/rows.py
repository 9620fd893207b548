"""Stateless parsing of the rows in a Claude Code transcript."""

import re
from collections.abc import Iterator
from datetime import datetime

from skillcull.core.models.prompt_text import strip_injected_context
from skillcull.plugin.common.skill_files import get_skill_directory
from skillcull.plugin.transcripts.events import (
    FollowUpEvent,
    SkillListingEvent,
    SkillReadEvent,
    StartCommitEvent,
    TranscriptEvent,
)
from skillcull.plugin.transcripts.json_values import (
    JsonObject,
    as_objects,
    as_string,
    as_strings,
    extract_text,
    get_object,
    get_string,
)
from skillcull.plugin.transcripts.skill_bodies import parse_skill_body

_LATEST_COMMIT = re.compile(r"Recent commits:\n([0-9a-f]{7,64}) ")
_LISTED_SKILL = re.compile(r"^- (\S+?):?(?: |$)", re.MULTILINE)
_AUTOMATED_ORIGINS = ("task-notification", "coordinator", "peer", "auto-continuation")


def parse_attachment(
    attachment: JsonObject, time: datetime | None, cwd: str, has_prompt: bool
) -> Iterator[TranscriptEvent]:
    match attachment:
        case {"type": "skill_listing", "names": names}:
            yield SkillListingEvent(None, as_strings(names))
        case {"type": "skill_listing", "content": str(listing)}:
            yield SkillListingEvent(None, _LISTED_SKILL.findall(listing))
        case {"type": "session_context", "context": {"gitStatus": str(status)}}:
            if latest := _LATEST_COMMIT.search(status):
                yield StartCommitEvent(None, latest[1])
        case {"type": "queued_command", "prompt": content}:
            is_typed = attachment.get("commandMode") in (None, "prompt")
            if is_typed and not attachment.get("isMeta") and not is_automated_message(attachment):
                yield FollowUpEvent(time, get_typed_text(content))
        case {"type": "invoked_skills", "skills": skills} if not has_prompt:
            # A fork of a compacted session starts with the skills that its parent had read.
            for skill in as_objects(skills):
                body = parse_skill_body(get_string(skill, "content"))
                directory = body.directory if body else ""
                yield SkillReadEvent(time, get_string(skill, "name"), "native", directory=directory)
        case {"type": "file", "filename": str(path)}:  # attached with @path
            if attached := get_skill_directory(path, cwd):
                yield SkillReadEvent(time, attached, "user", is_file_read=True)


def is_stream_row(row: JsonObject) -> bool:
    return "session_id" in row and "sessionId" not in row


def get_message_text(row: JsonObject) -> str:
    return extract_text(get_object(row, "message").get("content"))


def get_typed_text(content: object) -> str:
    blocks = [as_string(content), *(get_string(block, "text") for block in as_objects(content))]
    return "\n".join(filter(None, map(strip_injected_context, blocks)))


def is_automated_message(message: JsonObject) -> bool:
    return get_object(message, "origin").get("kind") in _AUTOMATED_ORIGINS


def extract_tag_content(text: str, name: str) -> str:
    return text.partition(f"<{name}>")[2].partition(f"</{name}>")[0]
