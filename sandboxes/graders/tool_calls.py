"""Express every agent's tool calls with Claude Code's tool and argument names."""

import json
import posixpath
import shlex
from collections.abc import Iterator
from typing import Any, NamedTuple

from skillcull.core.utils.shell import split_commands
from skillcull.sandboxes.agents.skill_files import find_referenced_skills
from skillcull.sandboxes.agents.transcript import AgentAction, RunTranscript
from skillcull.sandboxes.arm import SkillFileMap

_TOOL_ALIASES = {
    "Bash": ("shell", "bash", "run_shell_command", "exec_command", "shell_command"),
    "Read": ("read", "read_file", "read_many_files", "view_image"),
    "Write": ("write", "write_file"),
    "Edit": ("edit", "replace", "multiedit"),
    "Glob": ("glob", "list", "list_directory"),
    "Grep": ("grep", "grep_search", "search_file_content"),
    "Skill": ("skill", "activate_skill", "read_skill"),
    "WebFetch": ("webfetch", "web_fetch"),
    "WebSearch": ("websearch", "web_search", "google_web_search"),
    "TodoWrite": ("todowrite", "write_todos", "todo_list", "update_plan"),
    "Agent": ("Task", "task", "invoke_agent", "spawn_agent"),
    "AskUserQuestion": ("question", "ask_user", "request_user_input"),
}
_TOOL_NAMES = {alias: name for name, aliases in _TOOL_ALIASES.items() for alias in aliases}
_ARGUMENT_NAMES = {
    "filePath": "file_path",
    "absolute_path": "file_path",
    "dir_path": "path",
    "oldString": "old_string",
    "newString": "new_string",
    "replaceAll": "replace_all",
    "cmd": "command",
}
# Codex and the built-in agent have no tool for reading or searching, and run these programs.
_PROGRAM_TOOLS = {
    **dict.fromkeys(("cat", "head", "tail", "nl", "sed"), "Read"),
    **dict.fromkeys(("grep", "rg"), "Grep"),
    **dict.fromkeys(("find", "ls"), "Glob"),
}
_PATCH_TOOLS = {"Add": "Write", "Update": "Edit", "Delete": "Edit"}


class ToolCall(NamedTuple):
    tool: str
    arguments: dict[str, Any]
    result: str = ""
    is_implied: bool = False
    """Whether it stands for another call in the list, such as `Read` for a `cat` in `Bash`."""

    @property
    def input_json(self) -> str:
        return _dump_json(self.arguments)


def normalize_tool_name(tool: str) -> str:
    return _TOOL_NAMES.get(tool, tool)


def list_tool_calls(transcript: RunTranscript, skills: SkillFileMap) -> list[ToolCall]:
    """Return the calls in order. A skill that was read in any way has a call of `Skill`."""
    actions = (action for turn in transcript.turns for action in turn.actions)
    calls = [call for action in actions for call in _convert_action(action, skills)]
    invoked = [str(call.arguments.get("skill")) for call in calls if call.tool == "Skill"]
    for name in dict.fromkeys(transcript.reads):
        if not any(name in (skill, skill.rpartition(":")[2]) for skill in invoked):
            index = next((i for i, call in enumerate(calls) if f"/{name}/" in call.input_json), 0)
            calls.insert(index, ToolCall("Skill", {"skill": name}, is_implied=True))
    return calls


def format_trace(transcript: RunTranscript, skills: SkillFileMap) -> str:
    """Return the session in the shape of Claude Code's `stream-json`, one message on each line."""
    messages: list[tuple[str, dict[str, Any]]] = []
    for turn in transcript.turns:
        if turn.text:
            messages.append(("assistant", {"type": "text", "text": turn.text}))
        for call in (call for action in turn.actions for call in _convert_action(action, skills)):
            use = {"type": "tool_use", "name": call.tool, "input": call.arguments}
            result = {"type": "tool_result", "content": call.result}
            messages += [("assistant", use), ("user", result)]
    return "\n".join(
        _dump_json({"type": role, "message": {"role": role, "content": [block]}})
        for role, block in messages
    )


def _dump_json(value: object) -> str:
    """Match JavaScript's `JSON.stringify`, for which patterns are written."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _convert_action(action: AgentAction, skills: SkillFileMap) -> Iterator[ToolCall]:
    if action.tool == "apply_patch":
        yield from _convert_patch(action.arguments)
        return
    tool = normalize_tool_name(action.tool)
    if tool == action.tool or action.tool == "Task":
        yield ToolCall(tool, action.arguments, action.result)
        return
    names = _ARGUMENT_NAMES | ({"name": "skill"} if tool == "Skill" else {})
    arguments = {names.get(name, name): value for name, value in action.arguments.items()}
    if action.tool != "shell":
        yield ToolCall(tool, arguments, action.result)
        return
    command = _unwrap_shell(str(arguments.get("command", "")))
    yield ToolCall(tool, arguments | {"command": command}, action.result)
    for name in find_referenced_skills(command, skills):
        yield ToolCall("Skill", {"skill": name}, is_implied=True)
    yield from _list_implied_calls(command)


def _unwrap_shell(command: str) -> str:
    """Return `SCRIPT` from `/bin/bash -lc SCRIPT`, which is how Codex reports a command."""
    if command.split(maxsplit=2)[1:2] not in (["-lc"], ["-c"]):
        return command
    try:
        shell, _, script = shlex.split(command)
    except ValueError:
        return command
    return script if shell.endswith("sh") else command


def _list_implied_calls(command: str) -> Iterator[ToolCall]:
    for program, *arguments in split_commands(command):
        tool = _PROGRAM_TOOLS.get(program := posixpath.basename(program))
        operands = [word for word in arguments if not word.startswith("-") and not word.isdigit()]
        if not tool or {">", ">>"} & set(arguments) or (program == "sed" and "-n" not in arguments):
            continue
        if tool == "Read":
            for path in operands[program == "sed" :]:
                yield ToolCall(tool, {"file_path": path}, is_implied=True)
        else:
            tool = "Glob" if "--files" in arguments else tool
            yield ToolCall(tool, {"pattern": " ".join(operands)}, is_implied=True)


def _convert_patch(arguments: dict[str, Any]) -> Iterator[ToolCall]:
    """Yield a call for each file of Codex's list of changes, or of OpenCode's patch text."""
    changes = arguments.get("changes")
    for change in changes if isinstance(changes, list) else ():
        match change:
            case {"path": str(path), "kind": kind}:
                yield ToolCall("Write" if kind == "add" else "Edit", {"file_path": path})
    for line in str(arguments.get("patchText", "")).split("\n"):
        match line.split(maxsplit=3):
            case ["***", operation, "File:", path] if operation in _PATCH_TOOLS:
                yield ToolCall(_PATCH_TOOLS[operation], {"file_path": path.strip()})
