"""Determine which models are currently in use. Only their evidence gives a verdict."""

import numpy as np

from skillcull.shadow.statistics.episode_log import EpisodeLog
from skillcull.shadow.statistics.lift import BoolArray, FloatArray, IntArray
from skillcull.shadow.statistics.model_names import resolve_models

UNKNOWN_MODEL = "unknown"
MAIN_MODEL_SHARE = 0.1
"""The share of recent episodes from which a model is named as current."""

_MAX_AGE_SECONDS = 14 * 86_400
_MIN_EPISODES = 5
_MAX_EPISODES = 100_000
_MAX_MODELS = 16
_ABSENCE_LIMIT = 20
_ABSENCE_LIMIT_PER_EXTRA_MODEL = 50
_ROTATION_WINDOW = 250
_SHARE_WINDOW_PER_MODEL = 50
_MAX_OVERREPRESENTATION = 2.5


class CurrentModels:
    def __init__(self, log: EpisodeLog) -> None:
        self.codes, names = resolve_models(log)
        self.names = [name or UNKNOWN_MODEL for name in names]
        self._time = log.time
        live = log.select_live()
        self.is_known = bool(self.codes[live].any())
        """Whether any live episode names its model."""
        self.shares = self.estimate_shares(live)
        """Each model's share of current use, over the whole library."""

    def estimate_shares(self, episodes: IntArray) -> FloatArray:
        """Return each model's share of the latest of `episodes`; 0 for one that was replaced."""
        shares = np.zeros(len(self.names))
        if len(self.names) == 1 or not len(episodes):
            shares[0] = 1
            return shares
        episodes = episodes[-_MAX_EPISODES:]
        times = self._time[episodes]
        recent_count = int(np.count_nonzero(times >= times[-1] - _MAX_AGE_SECONDS))
        newest_first = self.codes[episodes[::-1][: max(recent_count, _MIN_EPISODES)]]
        rotation_size = int(np.count_nonzero(np.bincount(newest_first[:_ROTATION_WINDOW])))
        base_limit = _ABSENCE_LIMIT + _ABSENCE_LIMIT_PER_EXTRA_MODEL * max(rotation_size - 2, 0)
        base_window = _SHARE_WINDOW_PER_MODEL * rotation_size
        for code in sort_by_recency(newest_first[::-1])[:_MAX_MODELS]:
            ages = np.flatnonzero(newest_first == code)
            # A model that has twice returned after a long absence may do so again.
            typical_gap = int(np.partition(np.diff(ages), -2)[-2]) - 1 if len(ages) > 2 else 0
            if ages[0] < (limit := base_limit + 2 * typical_gap):
                window = min(max(limit, base_window), len(newest_first))
                shares[code] = np.searchsorted(ages, window) / window
        normalized: FloatArray = shares / shares.sum()
        return normalized

    def estimate_skill_shares(self, episodes: IntArray) -> FloatArray:
        """Like `estimate_shares`, for one skill's live episodes, without replaced models."""
        shares = self.estimate_shares(episodes) * (self.shares > 0)
        return shares / shares.sum() if shares.any() else self.shares

    def list_names(self, shares: FloatArray) -> list[str]:
        """Return the main models, most used first. Empty if no model is known."""
        codes = np.argsort(-shares, kind="stable")[:_MAX_MODELS]
        main = [code for code in codes if shares[code] >= min(MAIN_MODEL_SHARE, shares.max())]
        return [self.names[code] for code in main] if any(main) else []


def select_counted_models(shares: FloatArray, evidence_models: IntArray) -> BoolArray:
    """Return, by model code, whether its episodes count toward the verdict.

    A model with a far larger share of the evidence than of current use would dominate the lift.
    """
    counts = np.bincount(evidence_models, minlength=len(shares))
    is_counted: BoolArray = (shares > 0) & (
        counts <= _MAX_OVERREPRESENTATION * shares * counts.sum()
    )
    return is_counted


def sort_by_recency(codes: IntArray) -> IntArray:
    """Return the distinct values of `codes`, the last used first."""
    last_use = np.zeros(codes.max(initial=0) + 1, np.intp)
    last_use[codes] = np.arange(1, len(codes) + 1)
    return np.argsort(-last_use)[: np.count_nonzero(last_use)]
