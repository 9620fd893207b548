"""A rollout environment backed by a canary sandbox, with the same limits and grading."""

from dataclasses import dataclass, field
from queue import SimpleQueue
from threading import Thread
from typing import Any

from skillcull.sandboxes.agents.base import AgentContext, SandboxAgent
from skillcull.sandboxes.agents.builtin import COMMAND_TIMEOUT_SECONDS, MAX_COMMAND_OUTPUT
from skillcull.sandboxes.agents.tools import AgentTools
from skillcull.sandboxes.agents.transcript import truncate_middle
from skillcull.sandboxes.arm import SkillFileMap
from skillcull.sandboxes.backends.docker.engine import DockerEngine
from skillcull.sandboxes.runners.harbor import run_task
from skillcull.sandboxes.tasks.loader import SandboxTask


@dataclass(frozen=True, kw_only=True)
class _ExternalAgent(SandboxAgent):
    """Execute tool calls from the `calls` queue until it yields None."""

    calls: SimpleQueue[tuple[str, dict[str, Any]] | None] = field(default_factory=SimpleQueue)
    results: SimpleQueue[str | None] = field(default_factory=SimpleQueue)

    def solve_task(self, context: AgentContext) -> None:
        sandbox, task = context.sandbox, context.task
        variables = self.build_variables(task)
        tools = AgentTools(
            lambda command: sandbox.run_command(command, COMMAND_TIMEOUT_SECONDS, variables),
            context.skills,
        )
        for tool, arguments in iter(self.calls.get, None):
            result = tools.call_tool(tool, arguments)
            self.results.put(
                truncate_middle(result, MAX_COMMAND_OUTPUT) if tool == "shell" else result
            )


class SandboxEnvironment:
    def __init__(self, engine: DockerEngine, task: SandboxTask, skills: SkillFileMap) -> None:
        self._agent = _ExternalAgent(name="policy")
        self._reward: float | None = None
        self._has_ended = False

        def run_to_completion() -> None:
            try:
                self._reward = run_task(engine, task, self._agent, skills).reward
            finally:
                self._agent.results.put(None)

        self._thread = Thread(target=run_to_completion, daemon=True)
        self._thread.start()

    def call(self, tool: str, arguments: dict[str, Any]) -> str:
        if not self._has_ended:
            self._agent.calls.put((tool, arguments))
            if (result := self._agent.results.get()) is not None:
                return result or "[No output.]"
        self._has_ended = True
        return "Error: the container is gone."

    def finish(self) -> float | None:
        self._agent.calls.put(None)
        self._thread.join()
        return self._reward
