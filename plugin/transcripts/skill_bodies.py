"""Detect a skill's body in a transcript, and the directory from which it was loaded."""

import os
import re
from collections.abc import Iterable
from typing import NamedTuple
from urllib.parse import unquote

from skillcull.core.models.enums import ReadChannel
from skillcull.plugin.transcripts.events import SkillReadEvent, TranscriptEvent

_CLAUDE_BODY = re.compile(
    r"(?:<command-message>.*</command-message>\s*<command-name>/?(?P<name>.+)</command-name>\s*"
    r"<skill-format>true</skill-format>\s*)?Base directory for this skill: (?P<directory>.+)"
)
_CODEX_BODY = re.compile(r"<skill>\s*<name>(?P<name>.+?)</name>(?:\s*<path>(?P<path>.+?)</path>)?")
_OPENCODE_DIRECTORY = re.compile(r"^Base directory for this skill: (.+)", re.MULTILINE)
_GEMINI_DIRECTORY = re.compile(r"<available_resources>\s*(?:Showing .*\s+)?(/.*)/$", re.MULTILINE)


class SkillBody(NamedTuple):
    name: str
    directory: str
    via: ReadChannel
    is_preloaded: bool = False
    """Whether a subagent's definition lists the skill under `skills`."""


def parse_skill_body(message: str) -> SkillBody | None:
    """Parse a message in which Claude Code or Codex passes a skill to its model."""
    if body := _CLAUDE_BODY.match(message):
        directory = body["directory"].strip()
        name = body["name"] or os.path.basename(directory)
        return SkillBody(name, directory, "native", is_preloaded=bool(body["name"]))
    if body := _CODEX_BODY.match(message):
        return SkillBody(body["name"], os.path.dirname(body["path"] or ""), "user")
    return None


def find_skill_directory(tool_output: str) -> str:
    """Return the directory that a skill tool prints after the body, or ""."""
    matches = _OPENCODE_DIRECTORY.findall(tool_output) or _GEMINI_DIRECTORY.findall(tool_output)
    return convert_url_to_path(matches[-1].strip()) if matches else ""


def convert_url_to_path(path_or_url: str) -> str:
    is_url = path_or_url.startswith("file://")
    return unquote(path_or_url.removeprefix("file://")) if is_url else path_or_url


def filter_unlocated_reads(events: Iterable[TranscriptEvent]) -> list[SkillReadEvent]:
    """Return the skill tool's reads whose directory is only in a later message."""
    reads = (
        event for event in events if isinstance(event, SkillReadEvent) and event.via == "native"
    )
    return [read for read in reads if not read.is_file_read and not read.directory]


def assign_read_directory(unlocated_reads: list[SkillReadEvent], directory: str) -> bool:
    """Set `directory` on the latest read of that name and remove it from `unlocated_reads`.

    Returns whether there was such a read.
    """
    for index in reversed(range(len(unlocated_reads))):
        if unlocated_reads[index].skill.rpartition(":")[2] == os.path.basename(directory):
            unlocated_reads.pop(index).directory = directory
            return True
    return False
