"""Client-independent steps of a scripted model."""

from dataclasses import dataclass, field


@dataclass
class TextStep:
    """Answer with text, which ends the turn."""

    text: str


@dataclass
class ShellStep:
    command: str


@dataclass
class WriteStep:
    """Create a file with the client's own edit tool. The path is relative to the project."""

    path: str
    text: str


@dataclass
class McpStep:
    server: str
    tool: str
    arguments: dict = field(default_factory=dict)


@dataclass
class NativeSkillStep:
    """Read a skill the way the client tells its model to."""

    name: str


@dataclass
class SubagentStep:
    """Delegate `steps` to a subagent and wait for it."""

    steps: list


@dataclass
class ToolCallStep:
    """Call a tool by the client's own name for it. Text arguments make a free-form call."""

    name: str
    arguments: dict | str


@dataclass
class ErrorStep:
    """Answer with an HTTP error and a JSON body."""

    status: int
    body: dict = field(default_factory=dict)
    headers: dict = field(default_factory=dict)
