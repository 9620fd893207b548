"""Execute runs in parallel within a budget, and estimate what runs cost."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from statistics import mean
from typing import NamedTuple, Self, TypeVar

from skillcull.core.ledger.queries.canary_runs import load_run_costs
from skillcull.core.operations.workspace import Workspace
from skillcull.core.utils.files import write_atomically
from skillcull.sandboxes.agents.base import SandboxAgent
from skillcull.sandboxes.runners.result import RunResult
from skillcull.shadow.canary.plan import CanaryBudget
from skillcull.shadow.canary.stopping import StopReason

MAX_CONSECUTIVE_FAULTS = 6
_COST_SAMPLE_SIZE = 50

RunT = TypeVar("RunT")


class CostEstimate(NamedTuple):
    """`tokens`, `minutes` and `usd` are based on the agent's earlier runs, and None without any."""

    completed_runs: int
    remaining_runs: int
    """An upper bound, provided that the set-up works, so that `reusable_runs` are reused."""
    tokens: int | None
    minutes: float | None
    usd: float | None = None
    reusable_runs: int = 0


def estimate_run_costs(
    workspace: Workspace, agent: SandboxAgent, run_count: int, concurrency: int
) -> CostEstimate:
    with workspace.ledger.begin_read() as db:
        costs = load_run_costs(db, agent.name, agent.model, _COST_SAMPLE_SIZE)
    tokens = [cost.tokens for cost in costs if cost.tokens]
    seconds = [cost.seconds for cost in costs if cost.seconds is not None]
    usd = [cost.usd for cost in costs if cost.usd]
    return CostEstimate(
        0,
        run_count,
        round(run_count * mean(tokens)) if tokens else None,
        run_count * mean(seconds) / concurrency / 60 if seconds else None,
        run_count * mean(usd) if usd else None,
    )


class RunExecutor:
    """A thread pool that starts no run after `budget`, a usage limit or too many faults."""

    def __init__(self, budget: CanaryBudget, jobs: int) -> None:
        self._budget, self._jobs = budget, jobs
        self._pool = ThreadPoolExecutor(jobs)
        self._start_time = time.monotonic()
        self._token_count = self._consecutive_faults = 0
        self.run_count = 0
        self.pause_message: str | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        # On Ctrl-C, the task runner aborts the runs in progress.
        self._pool.shutdown(wait=False, cancel_futures=True)

    def find_limit(self, running_count: int = 0) -> StopReason | None:
        if self.pause_message:
            return "paused"
        if self._consecutive_faults >= MAX_CONSECUTIVE_FAULTS:
            return "faults"
        run_count, seconds = self.run_count + running_count, time.monotonic() - self._start_time
        return (
            "budget" if self._budget.is_exhausted(run_count, self._token_count, seconds) else None
        )

    def execute_runs(
        self, queue: list[RunT], run_task: Callable[[RunT], RunResult]
    ) -> Iterator[tuple[RunT, RunResult]]:
        """Remove runs from `queue` and yield their results, until it is empty or a limit applies.

        A run that hits a usage limit is discarded.
        """
        running: dict[Future[RunResult], RunT] = {}
        while True:
            while queue and len(running) < self._jobs and not self.find_limit(len(running)):
                run = queue.pop(0)
                running[self._pool.submit(run_task, run)] = run
            if not running:
                return
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                run, result = running.pop(future), future.result()
                if result.fault == "usage-limit":
                    self.pause_message = result.detail or "the usage limit is reached"
                    continue
                self.run_count += 1
                self._token_count += result.token_count or 0
                self._consecutive_faults = self._consecutive_faults + 1 if result.fault else 0
                yield run, result


class PausedSalt:
    """A salted plan has a new id each time, so a file lets it resume after a pause."""

    def __init__(self, workspace: Workspace, unsalted_id: str, salt: str) -> None:
        self._path = workspace.home.cache / f"paused-{unsalted_id}"
        self.value = self._path.read_text("utf-8") if salt and self._path.exists() else salt

    def update_file(self, is_paused: bool) -> None:
        if self.value and is_paused:
            write_atomically(self._path, self.value.encode())
        elif self.value:
            self._path.unlink(missing_ok=True)
