"""The checks of an evaluation case. `graders/` evaluates them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

CheckTarget = Literal["message", "trace", "created-paths"]
"""`message`: the agent's final message. `trace`: the session, one JSON message on each line.
`created-paths`: the paths of the files that the agent created, one on each line."""


@dataclass(frozen=True, kw_only=True)
class BaseCheck:
    name: str
    weight: float = 1
    is_scored: bool = True
    """False for a check that only the arm with the skill can pass. It is reported, not scored."""


@dataclass(frozen=True, kw_only=True)
class RegexCheck(BaseCheck):
    pattern: str
    """In the syntax of the `regex` package, with inline flags."""
    target: CheckTarget = "message"
    path: str | None = None
    """The workspace file to search instead of `target`. The check fails if it is missing."""
    glob: str | None = None
    """Searches every workspace file that matches, instead of `target`."""
    must_match: bool = True
    match_count: int | None = None
    """The exact number of matches required. It overrides `must_match`."""


@dataclass(frozen=True, kw_only=True)
class FileCheck(BaseCheck):
    glob: str
    must_exist: bool = True
    is_created_only: bool = False
    """Whether to ignore the files that existed before the agent started."""


@dataclass(frozen=True, kw_only=True)
class ToolUseCheck(BaseCheck):
    tool: str
    """Claude Code's name of the tool."""
    input_pattern: str | None = None
    min_count: int = 1
    max_count: int | None = None


@dataclass(frozen=True, kw_only=True)
class ToolOrderCheck(BaseCheck):
    """Passes if the first matching call of `before` precedes the first one of `after`."""

    before: str
    after: str
    before_input_pattern: str | None = None
    after_input_pattern: str | None = None


@dataclass(frozen=True, kw_only=True)
class ScriptCheck(BaseCheck):
    """Passes if `command` exits with 0. It runs in the sandbox, after the agent."""

    command: str
    files: Mapping[str, bytes] = field(default_factory=dict)
    """Written to the workspace after the agent has stopped."""
    timeout_seconds: float = 600


@dataclass(frozen=True, kw_only=True)
class ProseCheck(BaseCheck):
    """An assertion that a judge model decides."""

    assertion: str
    target: CheckTarget | None = None
    """What the assertion is about. None is the whole run."""
    path: str | None = None
    """The workspace file that the assertion is about, instead of `target`."""


Check = RegexCheck | FileCheck | ToolUseCheck | ToolOrderCheck | ScriptCheck | ProseCheck
