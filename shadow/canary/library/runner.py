"""Run a library experiment, recording each run in the ledger, until it ends or hits a limit."""

import logging
import random
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Literal

from skillcull.core.ledger.episodes.lookup import load_canary_episodes
from skillcull.core.ledger.episodes.storage import record_episodes
from skillcull.core.models.episode import Episode
from skillcull.core.operations.workspace import Workspace
from skillcull.sandboxes.cases.case import CaseOrigin
from skillcull.sandboxes.graders.grade import GradeSource
from skillcull.sandboxes.runners.protocol import TaskRunner
from skillcull.sandboxes.runners.result import RunResult
from skillcull.shadow.canary.executor import (
    CostEstimate,
    PausedSalt,
    RunExecutor,
    estimate_run_costs,
)
from skillcull.shadow.canary.library import records
from skillcull.shadow.canary.library.plan import LibraryPlan
from skillcull.shadow.canary.plan import CanaryBudget
from skillcull.shadow.canary.records import assign_task_ids, save_trajectory
from skillcull.shadow.canary.stopping import StopReason
from skillcull.shadow.statistics.library.allocation import compute_max_run_count, plan_batch
from skillcull.shadow.statistics.library.analysis import analyze_library
from skillcull.shadow.statistics.library.models import (
    LibraryResult,
    PlannedRun,
    Relevance,
    RunRecord,
)

logger = logging.getLogger(__name__)

_MIN_FAILING_RUNS = 20
"""The set-up is broken if this many runs are graded, and none has a reward above 0."""

LibraryStopReason = StopReason | Literal["finished"]
ProgressCallback = Callable[[PlannedRun, RunResult], None]


class LibraryCanaryResult(LibraryResult):
    """The field names are the keys of `canary run --all --json`."""

    runs: int
    new_runs: int
    """How many of `runs`, the graded runs that are up to date, this invocation added."""
    untested: list[str]
    """The skills that have no relevant task."""
    tampering_suspects: list[str]
    """The skills that were installed in every run that tampered with the grading."""
    source: GradeSource
    case_origin: CaseOrigin
    faults: dict[str, int]
    broken: str | None
    paused: str | None
    stop_reason: LibraryStopReason


class LibraryRunner:
    """Runs `plan`, resuming from the ledger's runs that are up to date."""

    def __init__(
        self, workspace: Workspace, plan: LibraryPlan, budget: CanaryBudget, jobs: int = 2
    ) -> None:
        comparison = plan.comparison
        unsalted_id = replace(plan, comparison=replace(comparison, salt="")).id
        self._salt = PausedSalt(workspace, unsalted_id, comparison.salt)
        self._plan = plan = replace(plan, comparison=replace(comparison, salt=self._salt.value))
        self._workspace, self._jobs = workspace, jobs
        self.trajectory_directory = workspace.home.trajectories / plan.id
        self.faults: list[RunResult] = []
        with workspace.ledger.begin_read() as db:
            stored = list(records.parse_current_runs(plan, load_canary_episodes(db, plan.id)))
            # The report must see the same task as in a canary of one skill.
            self._task_ids = {
                name: assign_task_ids(db, [replace(task, name=original)])[original]
                for name, task in plan.tasks.items()
                for original in [plan.original_names.get(name, name)]
            }
        self._records = [record for record, _ in stored]
        self._max_runs = count_library_runs(plan.relevance, budget, self._records)
        self._budget = replace(budget, max_runs=self._max_runs)
        self._tampering_runs = [record.run for record, e in stored if e.extra.get("violation")]
        self._stored_count = len(stored)
        self._stored_by_pair = {record.run.pair_id: (record.run, e) for record, e in stored}
        self._is_judged = any(episode.outcomes[-1].source == "judged" for _, episode in stored)
        logger.debug("Experiment %s has %d stored runs", plan.id, len(stored))

    def estimate_cost(self) -> CostEstimate:
        run_count = self._max_runs if self._plan_batch(self._max_runs) else 0
        estimate = estimate_run_costs(
            self._workspace, self._plan.comparison.agent, run_count, self._jobs
        )
        return estimate._replace(completed_runs=self._stored_count)

    def run_batches(
        self, task_runner: TaskRunner, on_progress: ProgressCallback = lambda _run, _result: None
    ) -> LibraryCanaryResult:
        try:
            with RunExecutor(self._budget, self._jobs) as executor:
                stop_reason = self._run_until_stop(executor, task_runner, on_progress)
        finally:  # after Ctrl-C too, since the report takes its verdicts from the conclusion
            analysis = analyze_library(self._records, self._plan.relevance)
            if any(record.reward for record in self._records):
                self._store_episodes([records.build_conclusion_episode(self._plan, analysis)])
        self._salt.update_file(is_paused=bool(executor.pause_message))
        run_count = len(self._records) - len(self.faults)
        return LibraryCanaryResult(
            **dict(analysis),
            runs=run_count,
            new_runs=run_count - self._stored_count,
            untested=[name for name, tasks in self._plan.relevance.items() if not tasks],
            tampering_suspects=self._list_tampering_suspects(),
            source="judged" if self._is_judged else "verified",
            case_origin=self._plan.comparison.case_origin,
            faults=Counter(str(result.fault) for result in self.faults),
            broken=None if executor.pause_message else self._find_setup_error(stop_reason),
            paused=executor.pause_message,
            stop_reason=stop_reason,
        )

    def _plan_batch(self, remaining_runs: int) -> list[PlannedRun]:
        return plan_batch(
            self._records,
            self._plan.relevance,
            seed=random.getrandbits(63),
            remaining_runs=remaining_runs,
            max_rounds=self._budget.rounds,
        )

    def _run_until_stop(
        self, executor: RunExecutor, task_runner: TaskRunner, on_progress: ProgressCallback
    ) -> LibraryStopReason:
        plan, comparison = self._plan, self._plan.comparison

        def run_task(run: PlannedRun) -> RunResult:
            arm = plan.library.build_arm(run.installed)
            return task_runner.run_task(
                plan.tasks[run.task], comparison.agent, arm, comparison.judge
            )

        while queue := self._plan_batch(self._max_runs - executor.run_count):
            if limit := executor.find_limit():
                return limit
            for run, result in executor.execute_runs(queue, run_task):
                self._record_run(run, result)
                on_progress(run, result)
                if self._has_only_failures(_MIN_FAILING_RUNS):
                    queue.clear()
            if not executor.pause_message and self._has_only_failures(_MIN_FAILING_RUNS):
                return "broken"
        # An empty batch also results if the budget has no room for a pair of runs.
        has_more_runs = self._plan_batch(max(self._max_runs - executor.run_count, 2))
        return (executor.find_limit() or "budget") if has_more_runs else "finished"

    def _list_tampering_suspects(self) -> list[str]:
        installed = [run.installed for run in self._tampering_runs]
        return sorted(frozenset.intersection(*installed)) if installed else []

    def _has_only_failures(self, min_run_count: int) -> bool:
        """An invocation gets its own `min_run_count` runs, since the set-up may be repaired."""
        new_count = len(self._records) - len(self.faults) - self._stored_count
        return new_count >= min_run_count and not any(record.reward for record in self._records)

    def _find_setup_error(self, stop_reason: LibraryStopReason) -> str | None:
        if self.faults and len(self.faults) == len(self._records):
            return f"no run could be graded: {self.faults[-1].detail}"
        if stop_reason in ("broken", "finished") and self._has_only_failures(0):
            return "every run failed, with skills and without"
        return None

    def _record_run(self, run: PlannedRun, result: RunResult) -> None:
        episode = records.build_library_episode(self._plan, run, self._task_ids[run.task], result)
        save_trajectory(self._workspace.home, episode, result)
        partner = self._stored_by_pair.get(run.pair_id) if episode.offers else None
        copy = records.copy_partner_episode(self._plan, *partner) if partner else None
        self._store_episodes([episode, copy] if copy else [episode])
        self._records.append(RunRecord(run, result.reward, result.token_count))
        self._is_judged |= result.reward is not None and result.source == "judged"
        if result.violation:
            self._tampering_runs.append(run)
        if result.reward is None:
            self.faults.append(result)

    def _store_episodes(self, episodes: list[Episode]) -> None:
        with self._workspace.ledger.begin_write() as db:
            record_episodes(db, episodes)


def count_library_runs(
    relevance: Relevance, budget: CanaryBudget, earlier_records: Sequence[RunRecord] = ()
) -> int:
    """Return the maximum number of runs of one invocation."""
    run_count = compute_max_run_count(relevance, budget.rounds, earlier_records)
    return min(run_count, budget.max_runs or run_count)
