"""Summarise a canary's runs. The models' field names are the keys of `canary run --json`."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import mean
from typing import Literal

from pydantic import BaseModel

from skillcull.core.models.enums import Verdict
from skillcull.sandboxes.cases.case import CaseOrigin
from skillcull.sandboxes.graders.grade import GradeSource
from skillcull.shadow.canary.records import RecordedRun
from skillcull.shadow.canary.stopping import StopReason, compare_task_arms
from skillcull.shadow.statistics.case_costs import CostComparison, compare_costs
from skillcull.shadow.statistics.case_lift import CaseSamples, compute_case_verdict
from skillcull.shadow.statistics.sample_size import estimate_sample_size
from skillcull.shadow.statistics.verdict import EffectEstimate, LiftEstimate

CostKind = Literal["tokens", "seconds", "usd"]
UninformativeReason = Literal["always-passes", "always-fails"]

_MIN_FAILING_TASKS = 10
"""The set-up is broken if this many tasks, or all of a smaller set, never pass and none does."""
_COST_FIELDS: dict[CostKind, str] = {"tokens": "tokens", "seconds": "seconds", "usd": "cost_usd"}


class CanaryTaskResult(BaseModel):
    task: str
    treated: float
    control: float
    treated_runs: int
    control_runs: int
    uninformative: UninformativeReason | None
    """Set if every run in both arms had a reward of 1, or every run a reward of 0."""


class CanaryResult(BaseModel):
    verdict: Verdict
    """About new tasks."""
    lift: LiftEstimate | None
    case_verdict: Verdict = "undecided"
    """About these cases only."""
    case_lift: EffectEstimate | None = None
    source: GradeSource = "verified"
    """`judged` if a judge model contributed to any reward."""
    case_origin: CaseOrigin = "author"
    runs: int
    reused_runs: int = 0
    """How many of `runs` are control runs of earlier canaries."""
    tasks: list[CanaryTaskResult]
    worse: list[str]
    """The tasks with a lower mean reward in the treated arm, even if the lift is positive."""
    costs: dict[CostKind, CostComparison] = {}
    """Only the costs that are known in both arms."""
    read_rate: float | None = None
    """The share of the treated runs that are known to have read the skill."""
    faults: dict[str, int]
    """The number of ungraded runs, by the component that failed. They are not in `lift`."""
    broken: str | None
    """The reason why the set-up, not the skill, appears to be at fault."""
    paused: str | None = None
    """The message of the usage limit that paused the canary."""
    stop_reason: StopReason | None = None
    needed_runs: int | None = None
    """The number of further runs, on new tasks, that give a 50% chance of a verdict."""


def summarize_runs(
    runs: Sequence[RecordedRun], task_names: Sequence[str], case_origin: CaseOrigin = "author"
) -> CanaryResult:
    """Summarise `runs`, the runs so far, in recorded order, of a canary on `task_names`."""
    graded = [run for run in runs if run.reward is not None]
    rewards = group_rewards(runs, task_names)
    tasks = [_summarize_task(name, case) for name, case in rewards.items() if all(case)]
    broken = find_setup_error(runs, len(task_names))
    comparison = compare_task_arms(list(rewards.values()))
    lift = LiftEstimate.from_comparison(comparison, "canary") if comparison else None
    is_judged = any(run.source == "judged" for run in graded)
    if lift:
        lift.judged, lift.model_written = is_judged, case_origin == "model-written"
    sample_size = None
    if lift and lift.verdict == "undecided" and not lift.saturated:
        sample_size = estimate_sample_size(lift.success_offered, canary=comparison)
    case_verdict, case_lift = compute_case_verdict(list(rewards.values()))
    reads = [run.was_read for run in graded if run.treated]
    return CanaryResult(
        verdict=lift.verdict if lift and not broken else "undecided",
        lift=lift,
        case_verdict="undecided" if broken else case_verdict,
        case_lift=case_lift,
        source="judged" if is_judged else "verified",
        case_origin=case_origin,
        runs=len(graded),
        reused_runs=sum(run.is_reused for run in graded),
        tasks=tasks,
        worse=[task.task for task in tasks if task.treated < task.control],
        costs={
            kind: cost
            for kind, field in _COST_FIELDS.items()
            if (cost := compare_costs(list(_group_values(graded, field).values())))
        },
        read_rate=mean(reads) if reads else None,
        faults=Counter(run.fault for run in runs if run.fault),
        broken=broken,
        needed_runs=sample_size.canary_runs if sample_size else None,
    )


def group_rewards(runs: Sequence[RecordedRun], task_names: Sequence[str]) -> dict[str, CaseSamples]:
    """Return the rewards by task name, without the tasks in which an arm has only faults."""
    rewards = _group_values(runs, "reward")
    faulted = {run.task for run in runs if run.fault}
    cases = ((name, rewards.get(name, CaseSamples((), ()))) for name in sorted(task_names))
    return {name: case for name, case in cases if all(case) or name not in faulted}


def find_setup_error(runs: Sequence[RecordedRun], task_count: int) -> str | None:
    paired = [case for case in _group_values(runs, "reward").values() if all(case)]
    has_pass = any(any(arm) for case in paired for arm in case)
    if len(paired) >= min(task_count, _MIN_FAILING_TASKS) and not has_pass:
        return "every run failed in both arms"
    if runs and all(run.fault for run in runs):
        return f"no run could be graded: {runs[-1].detail}"
    return None


def _group_values(runs: Sequence[RecordedRun], field: str) -> dict[str, CaseSamples]:
    values: dict[str, tuple[list[float], list[float]]] = defaultdict(lambda: ([], []))
    for run in runs:
        if (value := getattr(run, field)) is not None:
            values[run.task][0 if run.treated else 1].append(value)
    return {name: CaseSamples(*arms) for name, arms in values.items()}


def _summarize_task(name: str, case: CaseSamples) -> CanaryTaskResult:
    rewards = {*case.treated, *case.control}
    reasons: dict[float, UninformativeReason] = {0: "always-fails", 1: "always-passes"}
    return CanaryTaskResult(
        task=name,
        treated=mean(case.treated),
        control=mean(case.control),
        treated_runs=len(case.treated),
        control_runs=len(case.control),
        uninformative=reasons.get(rewards.pop()) if len(rewards) == 1 else None,
    )
