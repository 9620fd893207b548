"""Test whether an agent reads a skill when it should, and only then."""

import json
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from pydantic import AliasPath, BaseModel, Field

from skillcull.core.config.home import Home
from skillcull.core.utils.files import write_atomically
from skillcull.core.utils.hashing import compute_digest
from skillcull.sandboxes.agents.base import SandboxAgent
from skillcull.sandboxes.arm import Arm
from skillcull.sandboxes.cases.case import EvalCase
from skillcull.sandboxes.cases.trigger_sets import TriggerQuery
from skillcull.sandboxes.runners.protocol import TaskRunner
from skillcull.sandboxes.runners.result import RunResult
from skillcull.shadow.canary.executor import MAX_CONSECUTIVE_FAULTS
from skillcull.shadow.canary.triggers_result import (
    QueryResult,
    TriggerResult,
    estimate_read_rate,
    list_confusions,
)

TriggerProgressCallback = Callable[[TriggerQuery, RunResult, int, int], None]
"""Receives a query, its run's result, the run's number, and the number of planned runs."""


@dataclass(frozen=True)
class TriggerPlan:
    skill_name: str
    """The tested skill's key in `arm.skills`."""
    queries: Sequence[TriggerQuery]
    agent: SandboxAgent
    arm: Arm
    """The user's whole library."""
    repeats: int = 3
    salt: str = ""

    @cached_property
    def id(self) -> str:
        """A digest of the agent and the library. It omits the queries, so edits reuse runs."""
        files = sorted(
            (name, path, sha256(content).hexdigest())
            for name, skill_files in self.arm.skills.items()
            for path, content in skill_files.items()
        )
        overrides = sorted(self.arm.workspace_files.items())
        return compute_digest(self.agent.key, files, overrides, self.salt)

    @cached_property
    def cases(self) -> list[EvalCase]:
        return [query.to_case() for query in self.queries]


class _TriggerRun(NamedTuple):
    query: TriggerQuery
    case: EvalCase
    path: Path


class _StoredRun(BaseModel):
    reads: list[str] = Field(validation_alias=AliasPath("extra", "skill_reads"))


def get_trigger_directory(home: Home, plan: TriggerPlan) -> Path:
    return home.trajectories / f"triggers-{plan.id}"


def count_pending_runs(home: Home, plan: TriggerPlan) -> int:
    return len(_list_pending_runs(home, plan))


def run_trigger_test(
    home: Home,
    plan: TriggerPlan,
    task_runner: TaskRunner,
    jobs: int = 2,
    max_runs: int | None = None,
    on_progress: TriggerProgressCallback = lambda *_: None,
) -> TriggerResult:
    """Run the pending runs of `plan`. Each is stored as it ends, so a later call resumes.

    Raises:
        ConfigurationError: The agent cannot start.
    """
    queue = _list_pending_runs(home, plan)[:max_runs]
    arm = replace(plan.arm, stop_at_first_read=True)
    if queue:
        task_runner.check_arm(queue[0].case, plan.agent, arm)
    run_count, run_number, consecutive_faults = len(queue), 0, 0
    faults: list[RunResult] = []
    running: dict[Future[RunResult], _TriggerRun] = {}
    pool = ThreadPoolExecutor(jobs)
    try:
        while queue or running:
            while queue and len(running) < jobs:
                run = queue.pop(0)
                running[pool.submit(task_runner.run_task, run.case, plan.agent, arm)] = run
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                run, result = running.pop(future), future.result()
                if result.fault:
                    faults.append(result)
                else:
                    _store_run(run.path, result)
                consecutive_faults = consecutive_faults + 1 if result.fault else 0
                if result.fault == "usage-limit" or consecutive_faults >= MAX_CONSECUTIVE_FAULTS:
                    queue.clear()
                run_number += 1
                on_progress(run.query, result, run_number, run_count)
    finally:  # on Ctrl-C, the task runner stops the running agents
        pool.shutdown(wait=False, cancel_futures=True)
    return _summarize_test(home, plan, faults, is_stopped=run_number < run_count)


def _list_runs(home: Home, plan: TriggerPlan) -> list[_TriggerRun]:
    """Order by repeat and alternate the labels, so that a partial test covers both kinds."""
    indices = [
        [index for index, query in enumerate(plan.queries) if query.should_trigger == label]
        for label in (True, False)
    ]
    order = sorted((rank, index) for group in indices for rank, index in enumerate(group))
    directory = get_trigger_directory(home, plan)
    return [
        _TriggerRun(plan.queries[index], case, directory / f"{case.digest[:16]}-{repeat}.json")
        for repeat in range(plan.repeats)
        for _, index in order
        for case in [plan.cases[index]]
    ]


def _list_pending_runs(home: Home, plan: TriggerPlan) -> list[_TriggerRun]:
    return [run for run in _list_runs(home, plan) if _load_reads(run.path) is None]


def _store_run(path: Path, result: RunResult) -> None:
    extra = result.trajectory.get("extra", {}) | {"skill_reads": result.reads}
    write_atomically(path, json.dumps(result.trajectory | {"extra": extra}).encode())


def _load_reads(path: Path) -> list[str] | None:
    try:
        return _StoredRun.model_validate(json.loads(path.read_bytes())).reads
    except (FileNotFoundError, ValueError):
        return None


def _summarize_test(
    home: Home, plan: TriggerPlan, faults: list[RunResult], is_stopped: bool
) -> TriggerResult:
    reads_by_digest: dict[str, list[list[str]]] = {case.digest: [] for case in plan.cases}
    for run in _list_runs(home, plan):
        if (reads := _load_reads(run.path)) is not None:
            reads_by_digest[run.case.digest].append(reads)
    queries = [
        _summarize_query(query, reads_by_digest[case.digest], plan.skill_name)
        for query, case in zip(plan.queries, plan.cases, strict=True)
    ]
    run_count = sum(query.runs for query in queries)
    limits = [run.detail or "Usage limit." for run in faults if run.fault == "usage-limit"]
    is_broken = faults and not limits and (is_stopped or not run_count)
    is_drafted = any(query.origin == "model-written" for query in plan.queries)
    return TriggerResult(
        skill=plan.skill_name,
        should_trigger=estimate_read_rate([q for q in queries if q.should_trigger]),
        should_not_trigger=estimate_read_rate([q for q in queries if not q.should_trigger]),
        confusions=list_confusions(queries),
        queries=queries,
        origin="model-written" if is_drafted else "author",
        library_size=len(plan.arm.skills),
        runs=run_count,
        pending_runs=len(queries) * plan.repeats - run_count,
        faults=Counter(run.fault for run in faults if run.fault and run.fault != "usage-limit"),
        paused=limits[0] if limits else None,
        broken=f"{faults[-1].fault} fault: {faults[-1].detail}" if is_broken else None,
    )


def _summarize_query(query: TriggerQuery, runs: list[list[str]], skill_name: str) -> QueryResult:
    return QueryResult(
        query=query.text,
        should_trigger=query.should_trigger,
        expected_skill=query.expected_skill,
        runs=len(runs),
        reads=sum(skill_name in reads for reads in runs),
        read_instead=Counter(reads[0] for reads in runs if reads and skill_name not in reads),
    )
