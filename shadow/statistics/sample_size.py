"""Estimate the additional sample size that a verdict requires."""

import math
from bisect import bisect_left
from functools import cache
from statistics import NormalDist
from typing import NamedTuple

from pydantic import BaseModel

from skillcull.core.utils.text import format_count
from skillcull.shadow.statistics.lift import ERROR_RATE, TYPICAL_LIFT, ArmComparison, ErrorEstimate
from skillcull.shadow.statistics.verdict import NO_EFFECT_MARGIN

_DEFAULT_LIFT = 0.1
"""Assumed while the standard error is `TYPICAL_LIFT` or more."""
_MIN_VARIANCE = 0.1
_PAIRED_VARIANCE_RATIO = 0.9
"""The share of the variance that remains once each task is run in both arms."""
_TARGET_POWER = 0.38
"""The power of a single analysis, at the sample size by which half of all sequential tests have
had a verdict. `benchmarks/verdicts.py` checks it."""
_CANDIDATE_SIZES = sorted({int(float(f"{10 * 1.04**step:.2g}")) for step in range(350)})


class RequiredSampleSize(BaseModel):
    """The additional evidence that gives a 50% chance of a verdict, if the lift is `lift`."""

    lift: float
    episodes: int
    canary_runs: int

    def format_message(self, noun: str = "episodes") -> str:
        points = format_count(round(100 * self.lift), "point")
        return (
            f"If the lift is {points}, an even chance of a verdict takes about "
            f"{self.episodes:,} more {noun}, or {self.canary_runs:,} canary runs."
        )


class _CurrentEvidence(NamedTuple):
    size: int
    estimate: float
    error_estimates: tuple[ErrorEstimate, ...]
    information_ratio: float = 1
    """The information in a future episode, relative to a past one."""
    missing_outcome_margins: tuple[float, float] = (0, 0)


def estimate_sample_size(
    success: float,
    live: ArmComparison | None = None,
    canary: ArmComparison | None = None,
    *,
    p: float | None = None,
    harm_error_rate: float = ERROR_RATE,
) -> RequiredSampleSize | None:
    """Return the additional sample size, or None if no size would give a verdict.

    Args:
        success: The success rate, used if `live` or `canary` is missing or too imprecise.
        live: The randomised comparison so far.
        canary: The canary comparison so far.
        p: The offer probability of a running test.
        harm_error_rate: The error rate for `hurts` after the correction for this library's size.
    """
    live, canary = (c if c and c.error < TYPICAL_LIFT else None for c in (live, canary))
    lift = _DEFAULT_LIFT
    if comparisons := [comparison for comparison in (live, canary) if comparison]:
        best = min(comparisons, key=lambda comparison: comparison.error)
        # A noisy estimate overstates the lift's magnitude, and so understates the sample size.
        lift = best.estimate * TYPICAL_LIFT**2 / (TYPICAL_LIFT**2 + best.error**2)
    variance = round(max(success * (1 - success), _MIN_VARIANCE), 2)
    episodes, canary_runs = (
        _find_added_size(_summarize_evidence(comparison, future_p), lift, harm_error_rate)
        if comparison
        else _find_initial_size(round(lift, 2), variance * ratio, harm_error_rate)
        for comparison, future_p, ratio in ((live, p, 1), (canary, None, _PAIRED_VARIANCE_RATIO))
    )
    if episodes is None or canary_runs is None:
        return None
    return RequiredSampleSize(lift=round(abs(lift), 2), episodes=episodes, canary_runs=canary_runs)


def _summarize_evidence(comparison: ArmComparison, p: float | None) -> _CurrentEvidence:
    size = comparison.offered.episodes + comparison.withheld.episodes
    past_p = comparison.offered.episodes / size
    ratio = p * (1 - p) / (past_p * (1 - past_p)) if p else 1
    margins = comparison.missing_outcome_margins
    return _CurrentEvidence(size, comparison.estimate, comparison.error_estimates, ratio, margins)


@cache
def _find_initial_size(lift: float, variance: float, harm_error_rate: float) -> int | None:
    evidence = _CurrentEvidence(1, lift, (ErrorEstimate(2 * math.sqrt(variance), 0),))
    return _find_added_size(evidence, lift, harm_error_rate)


def _find_added_size(evidence: _CurrentEvidence, lift: float, harm_error_rate: float) -> int | None:
    current_error = max(estimate.error for estimate in evidence.error_estimates)

    def has_target_power(added_size: int) -> bool:
        growth = 1 + added_size * evidence.information_ratio / evidence.size
        errors = [
            ErrorEstimate(error / math.sqrt(growth), (degrees + 1) * growth - 1, is_sequential)
            for error, degrees, is_sequential in evidence.error_estimates
        ]
        radius = max(error.compute_radius(ERROR_RATE) for error in errors)
        harm_radius = max(error.compute_radius(harm_error_rate) for error in errors)
        below, above = evidence.missing_outcome_margins
        mean = lift + (evidence.estimate - lift) / growth
        cdf = NormalDist(mean, current_error * math.sqrt(growth - 1) / growth).cdf
        helps_from, hurts_below = radius + below, -harm_radius - above
        low = max(helps_from - NO_EFFECT_MARGIN, hurts_below)
        high = min(NO_EFFECT_MARGIN - radius - above, helps_from)
        power = 1 - cdf(helps_from) + cdf(hurts_below) + max(cdf(high) - cdf(low), 0)
        return power >= _TARGET_POWER

    index = bisect_left(_CANDIDATE_SIZES, True, key=has_target_power)
    return _CANDIDATE_SIZES[index] if index < len(_CANDIDATE_SIZES) else None
