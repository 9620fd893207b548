"""Decide whether a canary's rewards so far make further runs unnecessary."""

from collections.abc import Sequence
from statistics import fmean
from typing import Literal

import numpy as np

from skillcull.shadow.canary.plan import DEFAULT_ROUNDS, CanaryBudget
from skillcull.shadow.statistics.case_lift import CaseSamples, compute_case_verdict
from skillcull.shadow.statistics.lift import ArmComparison, LiftSample, compare_arms
from skillcull.shadow.statistics.verdict import LiftEstimate

MIN_TASKS_FOR_VERDICT = 4
_MIN_PAIRS_FOR_FUTILITY = 15

StopReason = Literal[
    "verdict", "case-verdict", "futility", "rounds", "budget", "faults", "broken", "paused"
]
"""`futility`: the extra default rounds of a small suite would not give a case verdict.
`budget`: a limit on runs, tokens or minutes. `faults`: too many consecutive faults."""


def find_stop_reason(cases: Sequence[CaseSamples], budget: CanaryBudget) -> StopReason | None:
    """Return why the rewards in `cases` end the canary, or None if it should continue."""
    if sum(len(arm) for case in cases for arm in case) < budget.min_runs:
        return None
    if _has_verdict(cases):
        return "verdict"
    if compute_case_verdict(cases).verdict == "undecided":
        return "futility" if _is_futile(cases, budget) else None
    round_count = budget.get_round_count(len(cases))
    is_reachable = len(cases) >= MIN_TASKS_FOR_VERDICT and _has_verdict(
        _project_rewards(cases, round_count)
    )
    return None if is_reachable else "case-verdict"


def compare_task_arms(cases: Sequence[CaseSamples]) -> ArmComparison | None:
    """Estimate the lift on new tasks, of which `cases` are a sample."""
    sizes = [len(arm) for case in cases for arm in case]
    arm_codes = np.repeat(np.arange(len(sizes)), sizes)
    sample = LiftSample(
        offered=arm_codes % 2 == 0,
        p=np.full(len(arm_codes), 0.5),
        reward=np.array([reward for case in cases for arm in case for reward in arm], float),
        conversation=np.arange(len(arm_codes)),
        task=arm_codes // 2,
        paired=True,
    )
    return compare_arms(sample)


def _has_verdict(cases: Sequence[CaseSamples]) -> bool:
    if not (comparison := compare_task_arms(cases)):
        return False
    return LiftEstimate.from_comparison(comparison, "canary").verdict != "undecided"


def _is_futile(cases: Sequence[CaseSamples], budget: CanaryBudget) -> bool:
    completed = min((len(arm) for case in cases for arm in case), default=0)
    round_count = budget.get_round_count(len(cases))
    has_extra_rounds = not budget.rounds and DEFAULT_ROUNDS <= completed < round_count
    if not has_extra_rounds or completed * len(cases) < _MIN_PAIRS_FOR_FUTILITY:
        return False
    return compute_case_verdict(_project_rewards(cases, round_count)).verdict == "undecided"


def _project_rewards(cases: Sequence[CaseSamples], round_count: int) -> list[CaseSamples]:
    """Fill the remaining rounds with each case's mean, shrunk toward its arm's mean.

    This is optimistic, since it adds no noise and makes the cases agree. It is more so with more
    cases, for which a verdict is more often within reach.
    """
    arm_means = [fmean(map(fmean, arm)) for arm in zip(*cases, strict=True)]
    prior_weight = len(cases) / 2

    def extend_rewards(rewards: Sequence[float], arm_mean: float) -> list[float]:
        expected = (sum(rewards) + prior_weight * arm_mean) / (len(rewards) + prior_weight)
        return [*rewards, *[expected] * (round_count - len(rewards))]

    return [CaseSamples(*map(extend_rewards, case, arm_means)) for case in cases]
