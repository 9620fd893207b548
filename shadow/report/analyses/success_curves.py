"""The success rate over time, and the changes of model that may explain it."""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from skillcull.shadow.statistics.episode_log import EpisodeLog
from skillcull.shadow.statistics.fitness import MIN_USES
from skillcull.shadow.statistics.lift import IntArray

_MIN_PERIOD_SIZE = 50
_MAX_CHART_PERIODS = 16
_MAX_MODEL_PERIODS = 60
_MAJORITY_SHARE = 2 / 3
_MAJORITY_Z = 4


class ChartPoint(NamedTuple):
    episode: int
    value: float
    sample_size: int


class ModelChange(NamedTuple):
    episode: int
    model: str


def split_periods(episodes: IntArray, max_count: int = _MAX_CHART_PERIODS) -> list[IntArray]:
    """Split `episodes` into periods of equal size, and so of similar variance."""
    count = min(max(len(episodes) // _MIN_PERIOD_SIZE, 1), max_count)
    return np.array_split(episodes, count) if len(episodes) else []


def get_midpoint(period: IntArray) -> int:
    return int(period[len(period) // 2])


class SuccessCurves:
    """Uses verified outcomes, or all outcomes if the log has under `MIN_USES` verified ones."""

    def __init__(self, log: EpisodeLog) -> None:
        self._reward = log.reward
        self.is_verified = len(log.select_verified()) >= MIN_USES
        self._is_counted = log.is_verified if self.is_verified else ~np.isnan(log.reward)

    def compute_curve(self, episodes: IntArray) -> list[ChartPoint]:
        return [
            ChartPoint(
                get_midpoint(period), round(float(self._reward[period].mean()), 3), len(period)
            )
            for period in split_periods(episodes[self._is_counted[episodes]])
        ]


def find_model_changes(log: EpisodeLog) -> Iterator[ModelChange]:
    """Yield each episode from which another model has a clear majority of the live episodes."""
    codes, names = log.labels["model"]
    live = log.select_live()
    majorities = [
        (int(counts.argmax()), period)
        for period in split_periods(live[codes[live] > 0], _MAX_MODEL_PERIODS)
        if (counts := np.bincount(codes[period])).max() >= _compute_majority_threshold(len(period))
    ]
    for (old, before), (new, after) in pairwise(majorities):
        if old != new:
            span = codes[before[0] : after[-1] + 1]
            old_surplus = np.cumsum((span == old).astype(int) - (span == new))
            yield ModelChange(int(before[0] + old_surplus.argmax() + 1), str(names[new]))


def _compute_majority_threshold(size: int) -> float:
    """Significantly over half of `size`, so that two concurrent models do not alternate."""
    return max(_MAJORITY_SHARE * size, (size + _MAJORITY_Z * math.sqrt(size)) / 2)
