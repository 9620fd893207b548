"""Find the task types on which a skill has a negative lift, regardless of its overall lift."""

from typing import NamedTuple

import numpy as np

from skillcull.shadow.statistics.lift import ArmComparison, IntArray, LiftSample
from skillcull.shadow.statistics.verdict import compute_verdict

_MIN_EPISODES = 20
_SCREENING_Z = 2.5
_SCREENED_FRACTIONS = (1, 1 / 4, 1 / 16, 1 / 64)
"""The latest rows are screened alone too, since a lift can change for one type only."""


class TaskTypeHarm(NamedTuple):
    code: int
    comparison: ArmComparison
    e_value: float
    """The e-value for harm, divided by `type_count`."""
    type_count: int
    """The number of task types that share the error rate."""


def find_suspect_task_types(sample: LiftSample, task_types: IntArray) -> list[TaskTypeHarm]:
    """Return the task types whose lift may be negative. Code 0 (no type) is never returned."""
    is_known = ~np.isnan(sample.reward)
    codes, instrument = task_types[is_known], (sample.offered - sample.p)[is_known]
    sizes = np.bincount(codes)
    if np.count_nonzero(sizes) < 2:
        return []
    is_compared = sizes >= _MIN_EPISODES
    is_compared[0] = False
    rewards = sample.reward[is_known]
    scores = instrument * (rewards - (np.bincount(codes, rewards) / np.maximum(sizes, 1))[codes])
    # A full comparison is expensive, so it runs only if the unadjusted scores suggest harm.
    is_suspect = np.zeros(len(sizes), bool)
    for fraction in _SCREENED_FRACTIONS:
        rows = slice(int(len(codes) * (1 - fraction)), None)
        totals, squares = (np.bincount(codes[rows], scores[rows] ** k, len(sizes)) for k in (1, 2))
        is_suspect |= totals < -_SCREENING_Z * np.sqrt(squares)
    type_count, suspects = int(is_compared.sum()), []
    for code in np.flatnonzero(is_compared & is_suspect):
        result = compute_verdict(sample[task_types == code], "randomised")
        if comparison := result.comparison:
            e_value = result.harm_e_value / type_count
            suspects.append(TaskTypeHarm(int(code), comparison, e_value, type_count))
    return suspects
