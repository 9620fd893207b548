"""SkillGate's credit assignment: the advantage of each token in each channel."""

import math
from collections import Counter
from collections.abc import Sequence
from statistics import mean, stdev
from typing import Literal, NamedTuple

from skillcull.trainer.skillgate.token_roles import EXECUTION, OBSERVATION

CreditArm = Literal["skillgate", "first-oracle", "outcome-only"]


class RolloutTrajectory(NamedTuple):
    roles: Sequence[int]
    reads: Sequence[str]
    oracle: str | None
    reward: float
    """NaN if the reward is missing."""

    @property
    def generated_count(self) -> int:
        return sum(role != OBSERVATION for role in self.roles)


class TokenCredit(NamedTuple):
    """Each token's advantage times its weight, in each channel."""

    task: list[float]
    selector: list[float]


def assign_credit(
    groups: Sequence[Sequence[RolloutTrajectory]], arm: CreditArm = "skillgate"
) -> list[TokenCredit]:
    """Return each trajectory's credit, in order. Baselines are per group, and weights per batch."""
    batch = [trajectory for group in groups for trajectory in group]
    outcome_advantages = [
        advantage for group in groups for advantage in compute_outcome_advantages(group)
    ]
    if arm == "outcome-only":
        return [
            TokenCredit(
                [advantage * (role != OBSERVATION) for role in trajectory.roles],
                [0.0] * len(trajectory.roles),
            )
            for trajectory, advantage in zip(batch, outcome_advantages, strict=True)
        ]
    read_advantages = [
        advantages for group in groups for advantages in compute_read_advantages(group, arm)
    ]
    generated_count = sum(trajectory.generated_count for trajectory in batch)
    execution_count = sum(role == EXECUTION for trajectory in batch for role in trajectory.roles)
    credited_read_count = sum(
        advantage != 0 for advantages in read_advantages for advantage in advantages
    )
    credits = []
    for trajectory, advantage, advantages in zip(
        batch, outcome_advantages, read_advantages, strict=True
    ):
        role_counts = Counter(trajectory.roles)
        credit_by_role = {
            read_index: value * generated_count / (credited_read_count * role_counts[read_index])
            for read_index, value in enumerate(advantages)
            if value and role_counts[read_index]
        }
        task_credit = advantage * generated_count / max(execution_count, 1)
        credits.append(
            TokenCredit(
                [task_credit if role == EXECUTION else 0.0 for role in trajectory.roles],
                [credit_by_role.get(role, 0.0) for role in trajectory.roles],
            )
        )
    return credits


def compute_outcome_advantages(group: Sequence[RolloutTrajectory]) -> list[float]:
    """Standardise a group's rewards. A missing one has advantage 0 and is not in the baseline."""
    rewards = [trajectory.reward for trajectory in group if not math.isnan(trajectory.reward)]
    if len(rewards) < 2:
        return [0.0] * len(group)
    baseline, deviation = mean(rewards), stdev(rewards) + 1e-6
    return [
        0.0 if math.isnan(trajectory.reward) else (trajectory.reward - baseline) / deviation
        for trajectory in group
    ]


def compute_read_advantages(
    group: Sequence[RolloutTrajectory], arm: CreditArm
) -> list[list[float]]:
    """Return the advantage of each read. It depends only on the oracle, not on rewards."""
    utilities = [_compute_utilities(trajectory, arm) for trajectory in group]
    all_utilities = [utility for values in utilities for utility in values]
    baseline = mean(all_utilities) if all_utilities else 0
    return [[utility - baseline for utility in values] for values in utilities]


def _compute_utilities(trajectory: RolloutTrajectory, arm: CreditArm) -> list[float]:
    reads, oracle = list(trajectory.reads), trajectory.oracle
    is_credited = oracle in reads and (arm == "first-oracle" or len(reads) == 1)
    oracle_index = reads.index(oracle) if oracle and is_credited else None
    return [float(index == oracle_index) for index in range(len(reads))]
