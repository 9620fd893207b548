"""Simulated tasks and a scripted agent. No model is used, and the success rates are invented."""

import random
import re
from dataclasses import dataclass
from itertools import count
from typing import Any

import anyio
from mcp import Client
from mcp_types import TextContent

from skillcull.core.ledger.database import Ledger
from skillcull.core.operations.outcomes import record_verified_outcome
from skillcull.plugin.common.caller import CONVERSATION_KEY

_WORKER_COUNT = 4


@dataclass(frozen=True)
class SimulatedTask:
    prompt: str
    baseline_rate: float
    keyword: str
    rate_with_skill: float
    """The success rate if the agent reads a skill that contains `keyword`."""


def create_tasks(deploy_tool_changed: bool) -> list[SimulatedTask]:
    deploy_rate = 0.02 if deploy_tool_changed else 0.98
    deploy_task = SimulatedTask("Deploy the build to staging", 0.5, "--env", deploy_rate)
    return [
        SimulatedTask("Add a column to the database schema", 0.1, "nullable", 0.55),
        SimulatedTask("Fix the flaky test", 0.4, "bisect", 0.9),
        SimulatedTask("Resolve the merge conflicts", 0.98, "--ours", 0.6),
        SimulatedTask("Polish the docstrings", 0.7, "imperative", 0.7),
        deploy_task,
        deploy_task,
    ]


class ScriptedAgent:
    """Searches for skills and reads the first result. A simulated verifier grades each task."""

    def __init__(self, client: Client, ledger: Ledger) -> None:
        self._client = client
        self._ledger = ledger
        self._conversation_numbers = count()

    async def run_tasks(self, tasks: list[SimulatedTask], seed: int) -> float:
        """Run each task in its own conversation, and return the success rate."""
        rng = random.Random(seed)
        queue = iter(
            [(task, f"demo-{next(self._conversation_numbers)}", rng.random()) for task in tasks]
        )
        episode_ids_by_success: dict[bool, list[str]] = {True: [], False: []}

        async def run_worker() -> None:
            for task, conversation, sample in queue:
                episode_id, text = await self._read_best_skill(task.prompt, conversation)
                rate = task.rate_with_skill if task.keyword in text else task.baseline_rate
                episode_ids_by_success[sample < rate].append(episode_id)

        async with anyio.create_task_group() as group:
            for _ in range(_WORKER_COUNT):
                group.start_soon(run_worker)
        for passed, episode_ids in episode_ids_by_success.items():
            record_verified_outcome(self._ledger, episode_ids, float(passed), "simulated verifier")
        return len(episode_ids_by_success[True]) / len(tasks)

    async def _read_best_skill(self, prompt: str, conversation: str) -> tuple[str, str]:
        """Return the episode id and the skill's text, which is empty if none is offered."""
        slate = await self._call_tool("find_skills", conversation, task=prompt, limit=1)
        match = re.search(r"^- ([\w-]+):", slate, re.MULTILINE)
        text = await self._call_tool("read_skill", conversation, name=match[1]) if match else ""
        return slate.split()[1], text

    async def _call_tool(self, tool: str, conversation: str, **arguments: Any) -> str:
        meta: Any = {CONVERSATION_KEY: conversation}
        result = await self._client.call_tool(tool, arguments, meta=meta)
        return "".join(part.text for part in result.content if isinstance(part, TextContent))
