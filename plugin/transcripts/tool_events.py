"""Convert tool calls to events.

The tool names of all harnesses are listed together, since a Harbor trial can use any harness.
"""

import os
import re
from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from skillcull.plugin.common.skill_files import (
    find_skills_read_by_command,
    get_skill_directory,
    resolve_path,
)
from skillcull.plugin.transcripts.events import (
    EditEvent,
    SkillReadEvent,
    ToolErrorEvent,
    ToolUseEvent,
    TranscriptEvent,
)
from skillcull.plugin.transcripts.json_values import JsonObject, as_strings, get_string
from skillcull.plugin.transcripts.shell_events import list_patched_files, parse_shell_events
from skillcull.plugin.transcripts.skill_bodies import find_skill_directory

_SKILL_TOOLS = ("skill", "activate_skill")
_READ_TOOLS = ("read", "read_file", "read_many_files")
_EDIT_TOOLS = ("edit", "multiedit", "notebookedit", "write", "write_file", "replace", "apply_patch")
_SHELL_TOOLS = (
    "bash",
    "bash_command",
    "exec_command",
    "run_shell_command",
    "shell",
    "shell_command",
)
_READ_SKILL_TOOL = re.compile(r"skillcull.*read_skill$")
_NONZERO_EXIT = re.compile(
    r'(?:^Exit [Cc]ode:?|^Process exited with code|"exit_code":) ?-?[1-9]', re.M
)


class RecordedToolCall(NamedTuple):
    id: str | None
    """None if the harness does not pass call ids to its hooks."""
    tool: str
    arguments: JsonObject
    cwd: str = ""

    def get_argument(self, *names: str) -> str:
        """Return the first non-empty string argument among `names`, which differ by harness."""
        return next(filter(None, (get_string(self.arguments, name) for name in names)), "")


def parse_tool_call(
    call: RecordedToolCall, output: str, failed: bool, time: datetime | None
) -> Iterator[TranscriptEvent]:
    tool = call.tool.lower()
    if failed:
        yield ToolErrorEvent(time)
    if tool in _SHELL_TOOLS:
        yield from _parse_shell_call(call, output, failed, time)
        return
    yield ToolUseEvent(time, tool, cwd=call.cwd)
    if failed:
        return
    if tool in _SKILL_TOOLS:
        name = call.get_argument("skill", "name", "command")
        yield SkillReadEvent(time, name, "native", call.id, directory=find_skill_directory(output))
    elif _READ_SKILL_TOOL.search(tool):
        yield SkillReadEvent(
            time, call.get_argument("name"), "served", call.id, call.get_argument("file")
        )
    elif tool in _READ_TOOLS:
        for path in as_strings(call.arguments.get("include")) or [_get_path_argument(call)]:
            if "*" not in path and (directory := get_skill_directory(path, call.cwd)):
                yield SkillReadEvent(time, directory, "native", call.id, is_file_read=True)
    elif tool in _EDIT_TOOLS:
        for path in list_patched_files(call.get_argument("input", "patchText")) or [
            _get_path_argument(call)
        ]:
            yield EditEvent(time, resolve_path(path, call.cwd))


def has_nonzero_exit_code(call: RecordedToolCall, output: str) -> bool:
    """Detect a failed shell command, for formats that record the exit code only in `output`."""
    return call.tool.lower() in _SHELL_TOOLS and bool(
        _NONZERO_EXIT.search(f"{output[:200]}\n{output[-200:]}")
    )


def _parse_shell_call(
    call: RecordedToolCall, output: str, failed: bool, time: datetime | None
) -> Iterator[TranscriptEvent]:
    script = call.get_argument("command", "cmd", "keystrokes") or _convert_argv_to_script(
        call.arguments.get("command")
    )
    cwd = resolve_path(call.get_argument("workdir", "dir_path"), call.cwd)
    yield ToolUseEvent(time, call.tool.lower(), script, cwd)
    for directory in find_skills_read_by_command(script.replace("\0", ""), cwd):
        if _is_skill_in_output(directory, output, failed):
            yield SkillReadEvent(time, directory, "native", call.id, is_file_read=True)
    yield from parse_shell_events(script, output, cwd, failed, time)


def _is_skill_in_output(directory: str, output: str, failed: bool) -> bool:
    """`failed` describes only the script's last command, which may not have read the skill."""
    name = re.escape(os.path.basename(directory))
    if re.search(rf"{name}/SKILL\.md'?(?: for reading)?: (?:No such|Permission)", output):
        return False
    return not failed or "\ndescription:" in output


def _convert_argv_to_script(argv: object) -> str:
    match words := as_strings(argv):
        case [_, "-c" | "-lc" | "-Command", script]:
            return script
    return " ".join(words)


def _get_path_argument(call: RecordedToolCall) -> str:
    return call.get_argument("file_path", "filePath", "notebook_path", "absolute_path", "path")
