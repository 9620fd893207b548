"""Success rates without a control arm. They mostly measure the difficulty of a skill's tasks."""

from typing import NamedTuple

import numpy as np

from skillcull.shadow.statistics.lift import FloatArray

DEFAULT_FITNESS = 0.5
MIN_USES = 5
RECENT_USES = 50

_DROP_Z = 3.5
_MIN_SEGMENT_LENGTH = 10


class SuccessDrop(NamedTuple):
    before: float
    after: float
    uses: int
    """The number of uses since the drop."""


def compute_fitness(rewards: FloatArray) -> float:
    """Return SkillForge's reward per use, or `DEFAULT_FITNESS` below `MIN_USES` rewards."""
    return round(float(rewards.mean()), 4) if len(rewards) >= MIN_USES else DEFAULT_FITNESS


def compute_recent_fitness(rewards: FloatArray) -> float:
    return compute_fitness(rewards[-RECENT_USES:])


def find_success_drop(rewards: FloatArray, expected: FloatArray) -> SuccessDrop | None:
    """Return the most significant lasting fall of `rewards - expected`, if there is one."""
    if len(rewards) < 2 * _MIN_SEGMENT_LENGTH:
        return None
    residuals = rewards - expected
    residuals -= residuals.mean()
    splits = np.arange(_MIN_SEGMENT_LENGTH, len(rewards) - _MIN_SEGMENT_LENGTH + 1)
    variance = max(float(residuals.var()), 0.1) * splits * (1 - splits / len(rewards))
    z = np.cumsum(residuals)[splits - 1] / np.sqrt(variance)
    if z.max() < _DROP_Z:
        return None
    split = int(splits[z.argmax()])
    before, after = rewards[:split], rewards[split:]
    return SuccessDrop(round(before.mean(), 4), round(after.mean(), 4), len(after))
