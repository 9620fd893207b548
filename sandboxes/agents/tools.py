"""The built-in agent's system prompt and tools, independent of the model client."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from skillcull.core.utils.frontmatter import extract_first_paragraph, parse_document
from skillcull.core.utils.text import decode_text, is_binary, replace_surrogates, to_single_line
from skillcull.sandboxes.agents.skill_files import (
    SKILL_ENTRY_FILE,
    SKILLS_DIRECTORY,
    find_referenced_skills,
)
from skillcull.sandboxes.arm import SkillFileMap
from skillcull.sandboxes.backends.protocol import CommandResult

MAX_COMMAND_BYTES = 100_000

_SYSTEM_PROMPT = (
    "You are a coding agent in {environment}. Do the user's task by calling the shell tool. "
    "Nobody will answer questions. When the task is done, reply without calling a tool."
)
_SKILLS_PROMPT = (
    "These skills hold instructions for particular tasks. If one fits, call read_skill first. "
    "Their files are in {directory}/NAME."
)


def _build_tool_definition(
    name: str, description: str, required: str, /, **parameters: str
) -> dict[str, Any]:
    properties = {key: {"type": "string", "description": text} for key, text in parameters.items()}
    schema = {"type": "object", "properties": properties, "required": [required]}
    function = {"name": name, "description": description, "parameters": schema}
    return {"type": "function", "function": function}


SHELL_TOOL = _build_tool_definition(
    "shell",
    "Run a command with sh. Each call starts afresh in the working folder.",
    "command",
    command="The command.",
)
READ_SKILL_TOOL = _build_tool_definition(
    "read_skill",
    "Read a skill's instructions, or one of its other files.",
    "name",
    name="The skill's name.",
    file="A path within the skill. Leave it out for the instructions.",
)


@dataclass
class AgentTools:
    """The tools of one run. An invalid call returns an error message for the model."""

    run_command: Callable[[str], CommandResult]
    skills: SkillFileMap
    reads: list[str] = field(default_factory=list)
    skills_directory: str = SKILLS_DIRECTORY
    environment: str = "a Linux container"

    @property
    def definitions(self) -> list[dict[str, Any]]:
        return [SHELL_TOOL, READ_SKILL_TOOL] if self.skills else [SHELL_TOOL]

    @property
    def system_prompt(self) -> str:
        slate = "\n".join(f"- {name}: {self._get_description(name)}" for name in self.skills)
        prompt = _SYSTEM_PROMPT.format(environment=self.environment)
        skills_prompt = _SKILLS_PROMPT.format(directory=self.skills_directory)
        return f"{prompt}\n\n{skills_prompt}\n{slate}" if slate else prompt

    def call_tool(self, tool: str, arguments: dict[str, Any]) -> str:
        match tool, arguments:
            case "shell", {"command": str(command)}:
                return self.run_shell(command)
            case "read_skill", {"name": str(name)}:
                return self.read_skill(name, str(arguments.get("file") or SKILL_ENTRY_FILE))
        return "Error: call shell with the string `command`, or read_skill with the string `name`."

    def run_shell(self, command: str) -> str:
        command = replace_surrogates(command)
        if "\0" in command or len(command.encode()) > MAX_COMMAND_BYTES:
            return f"Error: a command must be text of at most {MAX_COMMAND_BYTES:,} bytes."
        result = self.run_command(command)
        self.reads += find_referenced_skills(command, self.skills)
        if result.exit_code == 0:
            return result.output
        return f"{result.output}\n[The command {result.exit_description}.]".lstrip()

    def read_skill(self, name: str, file: str = SKILL_ENTRY_FILE) -> str:
        if name not in self.skills:
            return f"Error: there is no such skill. There are: {', '.join(self.skills) or 'none'}."
        files = self.skills[name]
        if file not in files or is_binary(files[file]):
            return f"Error: there is no such text file. There are: {', '.join(files)}."
        self.reads.append(name)
        return decode_text(files[file])

    def _get_description(self, name: str) -> str:
        frontmatter, body = parse_document(
            decode_text(self.skills[name].get(SKILL_ENTRY_FILE, b""))
        )
        return to_single_line(str(frontmatter.get("description") or extract_first_paragraph(body)))[
            :1024
        ]
