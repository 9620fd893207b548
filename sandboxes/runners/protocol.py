"""The interface through which a canary uses a sandbox."""

from typing import Literal, Protocol

from skillcull.sandboxes.agents.base import SandboxAgent
from skillcull.sandboxes.arm import Arm
from skillcull.sandboxes.cases.case import CanaryTask
from skillcull.sandboxes.graders.judge import Judge
from skillcull.sandboxes.runners.result import RunResult

SandboxKind = Literal["docker", "local"]


class TaskRunner(Protocol):
    """Thread-safe. Each implementation is a context manager, whose exit aborts its runs."""

    def find_task_error(self, task: CanaryTask) -> str | None:
        """Return why `task` cannot be run or graded here, or None. Calls no model."""

    def check_arm(self, task: CanaryTask, agent: SandboxAgent, arm: Arm) -> list[str]:
        """Verify, without a model call, that the tested skill can come only from `arm.skills`.

        Returns:
            A description of each other copy, which every run removes or hides.

        Raises:
            ConfigurationError: The agent cannot start, or a copy cannot be hidden.
        """

    def run_task(
        self, task: CanaryTask, agent: SandboxAgent, arm: Arm, judge: Judge | None = None
    ) -> RunResult:
        """Run and grade `task`. Failures are returned as `fault`, and text is redacted."""
