"""Run a canary in parallel, recording each run in the ledger, until it has a verdict."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import replace

from skillcull.core.ledger.episodes.lookup import load_canary_episodes
from skillcull.core.ledger.episodes.storage import record_episodes
from skillcull.core.models.episode import Episode
from skillcull.core.operations.workspace import Workspace
from skillcull.sandboxes.runners.protocol import TaskRunner
from skillcull.sandboxes.runners.result import RunResult
from skillcull.shadow.canary.baseline import assign_baseline_runs
from skillcull.shadow.canary.executor import (
    CostEstimate,
    PausedSalt,
    RunExecutor,
    estimate_run_costs,
)
from skillcull.shadow.canary.plan import CanaryBudget, CanaryPlan, PlannedRun
from skillcull.shadow.canary.records import (
    RecordedRun,
    assign_task_ids,
    build_episode,
    copy_baseline_episode,
    match_planned_runs,
    parse_episode,
    save_trajectory,
)
from skillcull.shadow.canary.result import (
    CanaryResult,
    find_setup_error,
    group_rewards,
    summarize_runs,
)
from skillcull.shadow.canary.stopping import StopReason, find_stop_reason

logger = logging.getLogger(__name__)

_MAX_BATCH_SIZE = 100

ProgressCallback = Callable[[PlannedRun, RunResult], None]


class CanaryRunner:
    """Runs `plan`, resuming from the graded runs that the ledger has for its id."""

    def __init__(
        self, workspace: Workspace, plan: CanaryPlan, budget: CanaryBudget, jobs: int = 2
    ) -> None:
        self._workspace = workspace
        self._salt = PausedSalt(workspace, replace(plan, salt="").id, plan.salt)
        plan = replace(plan, salt=self._salt.value)
        self._plan = plan
        self._budget = budget
        self._jobs = jobs
        self._task_names = [task.name for task in plan.tasks]
        self._pause_message: str | None = None
        self._stop_reason: StopReason | None = None
        self.trajectory_directory = workspace.home.trajectories / plan.id
        with workspace.ledger.begin_read() as db:
            stored = match_planned_runs(plan, load_canary_episodes(db, plan.id))
            self._runs = [parse_episode(workspace.home, run, episode) for run, episode in stored]
            self._task_ids = assign_task_ids(db, plan.tasks)
            pending = [run for batch in self._list_pending_batches() for run in batch]
            self._baseline = assign_baseline_runs(db, plan, pending)
        logger.debug("Canary %s has %d stored runs", plan.id, len(self._runs))

    def estimate_cost(self) -> CostEstimate:
        batches = self._list_pending_batches()
        pending = [run for batch in batches[: 1 if self._find_verdict() else None] for run in batch]
        reusable_count = sum(run in self._baseline for run in pending)
        run_count = min(len(pending) - reusable_count, self._budget.max_runs or len(pending))
        concurrency = min(self._jobs, 2 * len(self._task_names)) or 1
        estimate = estimate_run_costs(self._workspace, self._plan.agent, run_count, concurrency)
        completed_count = sum(run.reward is not None for run in self._runs)
        return estimate._replace(completed_runs=completed_count, reusable_runs=reusable_count)

    def list_runs(self) -> list[RecordedRun]:
        """Return all graded runs, and the faults of this invocation, in recorded order."""
        return list(self._runs)

    def compute_result(self) -> CanaryResult:
        result = summarize_runs(self._runs, self._task_names, self._plan.case_origin)
        result.paused, result.stop_reason = self._pause_message, self._stop_reason
        if result.paused:  # the remaining runs may pass
            result.broken = None
        if not self._plan.subject.directory_name:
            result.read_rate = None
        return result

    def run_rounds(
        self, task_runner: TaskRunner, on_progress: ProgressCallback = lambda _run, _result: None
    ) -> CanaryResult:
        """Run until there is a `StopReason`. `on_progress` is not called for a reused run."""
        with RunExecutor(self._budget, self._jobs) as executor:
            self._stop_reason = self._run_batches(executor, task_runner, on_progress)
        self._pause_message = executor.pause_message
        self._salt.update_file(is_paused=bool(self._pause_message))
        logger.debug("Canary stopped after %d runs: %s", len(self._runs), self._stop_reason)
        return self.compute_result()

    def find_violation(self) -> str | None:
        """Return a case of tampering with the grading, if that occurred only in the treated arm."""
        by_arm = {run.treated: run.violation for run in self._runs if run.violation}
        return None if False in by_arm else by_arm.get(True)

    def _list_pending_batches(self) -> list[list[PlannedRun]]:
        completed = {(r.task, r.round, r.treated) for r in self._runs if r.reward is not None}
        round_count = self._budget.get_round_count(len(self._task_names))
        return [
            [
                run
                for run in runs[start : start + _MAX_BATCH_SIZE]
                if (run.task.name, run.round, run.treated) not in completed
            ]
            for runs in map(self._plan.plan_round, range(round_count))
            for start in range(0, len(runs), _MAX_BATCH_SIZE)
        ]

    def _find_verdict(self) -> StopReason | None:
        rewards = group_rewards(self._runs, self._task_names)
        return find_stop_reason(list(rewards.values()), self._budget)

    def _run_batches(
        self, executor: RunExecutor, task_runner: TaskRunner, on_progress: ProgressCallback
    ) -> StopReason:
        # Verdicts are checked only between batches, so that all tasks are weighted equally.
        for index, queue in enumerate(self._list_pending_batches()):
            if not queue:
                continue
            if index and (reason := self._find_verdict()):
                return reason
            self._run_batch(executor, task_runner, queue, on_progress)
            if executor.pause_message:
                return "paused"
            if find_setup_error(self._runs, len(self._task_names)):
                return "broken"
            if queue:
                return executor.find_limit() or "budget"
        if find_setup_error(self._runs, len(self._task_names)):
            return "broken"
        return self._find_verdict() or "rounds"

    def _run_batch(
        self,
        executor: RunExecutor,
        task_runner: TaskRunner,
        queue: list[PlannedRun],
        on_progress: ProgressCallback,
    ) -> None:
        """Remove runs from `queue` and execute them, until it is empty or a limit is reached."""
        reusable = [run for run in queue if run in self._baseline]
        queue[:] = [run for run in queue if run not in self._baseline]
        self._reuse_baseline(reusable)
        for run, result in self._execute_runs(executor, task_runner, queue):
            self._reuse_baseline(reusable)
            on_progress(run, result)
        if not self._has_new_pass():  # only new control runs tell harm from a broken set-up
            queue += reusable
            for run, result in self._execute_runs(executor, task_runner, queue):
                on_progress(run, result)

    def _execute_runs(
        self, executor: RunExecutor, task_runner: TaskRunner, queue: list[PlannedRun]
    ) -> Iterator[tuple[PlannedRun, RunResult]]:
        """Yield each run after recording it."""
        plan = self._plan

        def run_task(run: PlannedRun) -> RunResult:
            arm = plan.subject.get_arm(run.treated)
            return task_runner.run_task(run.task, plan.agent, arm, plan.judge)

        for run, result in executor.execute_runs(queue, run_task):
            episode = build_episode(plan, run, self._task_ids[run.task.name], result)
            save_trajectory(self._workspace.home, episode, result)
            self._store_episode(run, episode)
            yield run, result

    def _has_new_pass(self) -> bool:
        return any(run.reward and not run.is_reused for run in self._runs)

    def _reuse_baseline(self, reusable: list[PlannedRun]) -> None:
        """Record, and remove from `reusable`, each control run whose treated run is graded."""
        if not reusable or not self._has_new_pass():
            return
        graded = {(r.task, r.round) for r in self._runs if r.treated and r.reward is not None}
        for run in [run for run in reusable if (run.task.name, run.round) in graded]:
            reusable.remove(run)
            task_id, original = self._task_ids[run.task.name], self._baseline.pop(run)
            self._store_episode(run, copy_baseline_episode(self._plan, run, task_id, original))

    def _store_episode(self, run: PlannedRun, episode: Episode) -> None:
        with self._workspace.ledger.begin_write() as db:
            record_episodes(db, [episode])
        self._runs.append(parse_episode(self._workspace.home, run, episode))
