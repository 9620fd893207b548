"""Compute a verdict from a sample."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from pydantic import BaseModel

from skillcull.core.models.enums import EvidenceKind, Verdict
from skillcull.shadow.statistics.change_points import find_last_change
from skillcull.shadow.statistics.lift import (
    ERROR_RATE,
    ArmComparison,
    FloatArray,
    LiftSample,
    compare_arms,
    compare_outcomes,
)

NO_EFFECT_MARGIN = 0.05
"""The verdict is `no-effect` if the whole interval is within this distance of zero."""

_SATURATION_RATE = 0.95
_WINDOW_ERROR_SHARE = 0.5
"""The share of the error rate for a window: the rows since a change, or the latest test."""


class EffectEstimate(BaseModel):
    """The mean with the skill minus the mean without it, and a 95% interval."""

    estimate: float
    low: float
    high: float

    def __str__(self) -> str:
        size, low, high = (round(100 * value) for value in (self.estimate, self.low, self.high))
        return f"{size:+d} {'point' if abs(size) == 1 else 'points'} ({low:+d} to {high:+d})"


class LiftEstimate(EffectEstimate):
    evidence: EvidenceKind
    error: float
    offered: int
    """Like `withheld`, the number of episodes with an outcome in that arm."""
    withheld: int
    success_offered: float
    success_withheld: float
    uneven_loss: bool
    """Whether the interval is widened because one arm has more missing outcomes."""
    judged: bool = False
    """Whether a model judge graded any of the runs."""
    model_written: bool = False
    """Whether a model wrote any of the cases."""
    pooled_canary_runs: int = 0
    """The number of canary runs in the estimate and interval of a live lift."""

    @classmethod
    def from_comparison(
        cls, comparison: ArmComparison, evidence: EvidenceKind, error_rate: float = ERROR_RATE
    ) -> "LiftEstimate":
        low, high = comparison.compute_interval(error_rate)
        return cls(
            estimate=round(comparison.estimate, 4),
            low=round(low, 4),
            high=round(high, 4),
            evidence=evidence,
            error=round(comparison.error, 5),
            offered=comparison.offered.episodes,
            withheld=comparison.withheld.episodes,
            success_offered=round(comparison.offered.success, 4),
            success_withheld=round(comparison.withheld.success, 4),
            uneven_loss=any(comparison.missing_outcome_margins),
        )

    @property
    def episodes(self) -> int:
        return self.offered + self.withheld

    @property
    def saturated(self) -> bool:
        """Whether nearly all episodes pass, or nearly all fail, in both arms."""
        return is_saturated(self.success_offered, self.success_withheld)

    @property
    def verdict(self) -> Verdict:
        if self.evidence == "observed":
            return "undecided"
        return classify_interval(self.low, self.high, self.saturated)

    def __str__(self) -> str:
        labels = "; judged" * self.judged + "; model-written cases" * self.model_written
        if self.pooled_canary_runs:
            labels = f"; pooled with {self.pooled_canary_runs:,} canary runs{labels}"
        return f"{super().__str__().removesuffix(')')}{labels})"


@dataclass(frozen=True)
class VerdictResult:
    lift: LiftEstimate | None = None
    recent_lift: LiftEstimate | None = None
    """The lift since its last change; or over the latest test, if that alone shows harm."""
    test_lift: LiftEstimate | None = None
    """The lift over the latest test only."""
    harm_e_value: float = 0
    change_row: int = 0
    """The first row after the last change of the lift, or 0 if there is none."""
    comparison: ArmComparison | None = None
    """The comparison of the rows from `change_row` on."""

    @property
    def deciding_lift(self) -> LiftEstimate | None:
        return self.recent_lift or self.lift

    @property
    def verdict(self) -> Verdict:
        return self.deciding_lift.verdict if self.deciding_lift else "undecided"


def is_saturated(*success_rates: float) -> bool:
    return min(success_rates) >= _SATURATION_RATE or max(success_rates) <= 1 - _SATURATION_RATE


def classify_interval(low: float, high: float, saturated: bool) -> Verdict:
    if low > 0:
        return "helps"
    if high < 0:
        return "hurts"
    if low >= -NO_EFFECT_MARGIN and high <= NO_EFFECT_MARGIN and not saturated:
        return "no-effect"
    return "undecided"


def compute_verdict(
    sample: LiftSample, evidence: EvidenceKind, test_start: int | None = None
) -> VerdictResult:
    """Estimate the lift overall, since its last change, and since row `test_start`."""
    overall = compare_arms(sample)
    if overall is None:
        return VerdictResult()
    lift = LiftEstimate.from_comparison(overall, evidence)
    if evidence == "observed":
        return VerdictResult(lift)
    window_error_rate = ERROR_RATE * _WINDOW_ERROR_SHARE
    result = VerdictResult(lift, harm_e_value=overall.harm_e_value, comparison=overall)
    if (change := find_last_change(sample)) and (recent := compare_arms(sample[change.row :])):
        # The row was selected from the data, so the change's e-value caps that of the harm.
        recent_e_value = recent.harm_e_value * _WINDOW_ERROR_SHARE
        harm_e_value = min(recent_e_value, max(change.e_value, overall.harm_e_value))
        recent_lift = LiftEstimate.from_comparison(recent, evidence, window_error_rate)
        result = VerdictResult(lift, recent_lift, None, harm_e_value, change.row, recent)
    if evidence == "canary":
        return result
    if not test_start or test_start <= result.change_row:
        return replace(result, test_lift=result.deciding_lift)
    if not (test := compare_arms(sample[test_start:])):
        return result
    test_e_value = test.harm_e_value * _WINDOW_ERROR_SHARE
    if result.verdict != "hurts" and test_e_value > 1 / ERROR_RATE:
        recent_lift = LiftEstimate.from_comparison(test, evidence, window_error_rate)
        result = replace(result, recent_lift=recent_lift)
    test_lift = LiftEstimate.from_comparison(test, evidence)
    return replace(result, test_lift=test_lift, harm_e_value=max(result.harm_e_value, test_e_value))


def compute_harm_threshold(e_values: Sequence[float]) -> float:
    """Return the e-BH threshold, which limits the false discovery rate of `hurts` to 5%."""
    ranked = enumerate(sorted(e_values, reverse=True), 1)
    pairs = ((e_value, len(e_values) / (ERROR_RATE * rank)) for rank, e_value in ranked)
    return min((limit for e_value, limit in pairs if e_value >= limit), default=math.inf)


def estimate_cost_effects(
    sample: LiftSample, costs: Sequence[FloatArray]
) -> list[EffectEstimate | None]:
    """Compare the arms on each of `costs`, such as tokens, capped at its 99th percentile."""
    caps = [_compute_cap(cost) for cost in costs]
    scaled = [np.minimum(cost, cap) / cap for cost, cap in zip(costs, caps, strict=True)]
    return [
        _scale_effect(comparison, cap) if comparison else None
        for comparison, cap in zip(compare_outcomes(sample, scaled), caps, strict=True)
    ]


def _scale_effect(comparison: ArmComparison, scale: float) -> EffectEstimate:
    values = (comparison.estimate, *comparison.compute_interval())
    estimate, low, high = (round(scale * value, 2) for value in values)
    return EffectEstimate(estimate=estimate, low=low, high=high)


def _compute_cap(cost: FloatArray) -> float:
    """Return the 99th percentile, or NaN if it is unknown or 0."""
    known = cost[~np.isnan(cost)]
    index = math.ceil(0.99 * (len(known) - 1))
    return (float(np.partition(known, index)[index]) if len(known) else 0) or math.nan
