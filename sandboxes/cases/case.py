"""An evaluation case, which needs no image and so runs in either sandbox."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from skillcull.sandboxes.cases.checks import Check, ProseCheck
from skillcull.sandboxes.tasks.loader import SandboxTask

CaseOrigin = Literal["author", "history", "model-written"]


@dataclass(frozen=True)
class SetupScript:
    """Prepares the workspace, in the sandbox and before the agent starts."""

    command: str
    files: Mapping[str, bytes]
    """Written to the workspace first. `command` removes them."""
    timeout_seconds: float = 120


@dataclass(frozen=True, kw_only=True)
class EvalCase:
    name: str
    instruction: str
    digest: str
    """The hash of everything that affects a run or its grade."""
    checks: tuple[Check, ...] = ()
    files: Mapping[str, bytes] = field(default_factory=dict)
    """The initial workspace, by relative path."""
    setup: SetupScript | None = None
    reference_answer: str | None = None
    """Shown to the judge, and never to the agent."""
    should_trigger: bool | None = None
    origin: CaseOrigin = "author"
    agent_timeout_seconds: float = 600
    variables: Mapping[str, str] = field(default_factory=dict)
    """Local runs only: set for the agent and every command. In a value, `$WORKSPACE` is the
    workspace, `$TMPDIR` the run's temporary directory and `$PATH` the inherited path."""
    hidden_paths: tuple[Path, ...] = ()
    """Local runs only: host paths that hold the answer. One may be under a readable path."""
    readable_paths: tuple[Path, ...] = ()
    """Local runs only: host directories that stay readable, even under a hidden path."""

    def __hash__(self) -> int:
        return hash(self.digest)

    @property
    def needs_judge(self) -> bool:
        return any(isinstance(check, ProseCheck) and check.is_scored for check in self.checks)


CanaryTask = SandboxTask | EvalCase
