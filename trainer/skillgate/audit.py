"""The starvation audit: how little signal outcome rewards give the tokens that name a skill."""

import math
from collections import defaultdict
from collections.abc import Sequence
from statistics import mean, median
from typing import NamedTuple

from skillcull.trainer.skillgate.credit import RolloutTrajectory, compute_outcome_advantages


class StarvationRow(NamedTuple):
    """One length bucket. The field names are the keys of `audit.jsonl`."""

    tokens: int
    """The bucket has the trajectories with over `tokens / 2` and up to `tokens` generated tokens.
    """
    trajectories: int
    share: float | None
    """The median ratio of identity tokens to generated tokens, in trajectories with a read."""
    sign: float | None
    """The fraction of oracle reads with a negative advantage."""
    value: float | None
    """The mean reward with an oracle read minus the mean without, within groups."""


def audit_starvation(groups: Sequence[Sequence[RolloutTrajectory]]) -> list[StarvationRow]:
    rows: dict[int, list[tuple[RolloutTrajectory, float, float | None]]] = defaultdict(list)
    for group in groups:
        non_oracle_rewards = [
            trajectory.reward
            for trajectory in group
            if trajectory.oracle not in trajectory.reads and not math.isnan(trajectory.reward)
        ]
        for trajectory, advantage in zip(group, compute_outcome_advantages(group), strict=True):
            max_tokens = 1 << max(trajectory.generated_count - 1, 0).bit_length()
            gain = trajectory.reward - mean(non_oracle_rewards) if non_oracle_rewards else None
            rows[max_tokens].append((trajectory, advantage, gain))
    return [_summarize_bucket(max_tokens, rows[max_tokens]) for max_tokens in sorted(rows)]


def _summarize_bucket(
    max_tokens: int, rows: list[tuple[RolloutTrajectory, float, float | None]]
) -> StarvationRow:
    shares = [
        sum(role >= 0 for role in trajectory.roles) / trajectory.generated_count
        for trajectory, _, _ in rows
        if trajectory.reads
    ]
    oracle_rows = [
        row for row in rows if row[0].oracle in row[0].reads and not math.isnan(row[0].reward)
    ]
    gains = [gain for _, _, gain in oracle_rows if gain is not None]
    return StarvationRow(
        max_tokens,
        len(rows),
        median(shares) if shares else None,
        mean(float(advantage < 0) for _, advantage, _ in oracle_rows) if oracle_rows else None,
        mean(gains) if gains else None,
    )
