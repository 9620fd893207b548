"""Estimate lift: the success rate with a skill offered, minus the rate with it withheld."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.float64]
IntArray = NDArray[np.intp]
BoolArray = NDArray[np.bool_]

ERROR_RATE = 0.05
TYPICAL_LIFT = 0.2
"""The prior scale. The interval is narrowest for a lift of this size, and valid for any."""

_SHRINKAGE = 3
"""The number of pseudo-observations that shrink a group's mean toward the overall mean."""
_BACKFITTING_PASSES = 2
_MIN_FIXED_T_DEGREES = 3
_UNEVEN_LOSS_Z = 2.5


@dataclass(frozen=True)
class LiftSample:
    """The episodes in which a skill was eligible, oldest first. Group codes start at 0."""

    offered: BoolArray
    p: FloatArray
    reward: FloatArray
    """NaN where the outcome is missing."""
    conversation: IntArray
    task: IntArray
    covariates: tuple[IntArray, ...] = ()
    """Categories fixed before randomisation that may predict success, such as the model."""
    correlated_offers: IntArray | None = None
    """A bit mask of the offered skills whose offers are correlated with this skill's."""
    paired: bool = False
    """Whether the tasks are a fixed set, each run in both arms."""

    def __len__(self) -> int:
        return len(self.offered)

    def __getitem__(self, selection: slice | BoolArray) -> "LiftSample":
        # Indices are several times faster than a mask, which each column would scan again.
        rows = selection if isinstance(selection, slice) else np.flatnonzero(selection)
        return LiftSample(
            self.offered[rows],
            self.p[rows],
            self.reward[rows],
            self.conversation[rows],
            self.task[rows],
            tuple(codes[rows] for codes in self.covariates),
            None if self.correlated_offers is None else self.correlated_offers[rows],
            self.paired,
        )


class ArmSummary(NamedTuple):
    episodes: int
    """The number of episodes with an outcome."""
    missing: int
    success: float


class ErrorEstimate(NamedTuple):
    """A cluster-robust standard error."""

    error: float
    degrees_of_freedom: float
    is_sequential: bool = True
    """False if the set of clusters is fixed, so that repeated analyses need no correction."""

    def compute_radius(self, error_rate: float) -> float:
        """Return the half-width of a mixture t confidence sequence, or of a fixed t interval."""
        degrees = self.degrees_of_freedom
        if not self.is_sequential and degrees >= _MIN_FIXED_T_DEGREES:
            z = NormalDist().inv_cdf(error_rate / 2)
            exponent = z**2 * (degrees - 1.5) / (degrees - 1) ** 2
            return self.error * math.sqrt(degrees * math.expm1(min(exponent, 500)))
        cutoff = (error_rate**2 * self._prior_weight) ** (1 / (degrees + 1))
        if degrees < 1 or cutoff <= self._prior_weight:
            return math.inf
        return self.error * math.sqrt(degrees * (1 - cutoff) / (cutoff - self._prior_weight))

    def compute_e_value(self, distance: float) -> float:
        """Return the reciprocal of the smallest error rate whose radius is below `distance`."""
        degrees = self.degrees_of_freedom
        if degrees < 1 or distance <= 0:
            return 0.0
        t_squared = (distance / self.error) ** 2 / degrees
        if not self.is_sequential and degrees >= _MIN_FIXED_T_DEGREES:
            z = (degrees - 1) * math.sqrt(math.log1p(t_squared) / (degrees - 1.5))
            return 1 / max(math.erfc(z / math.sqrt(2)), 1e-200)
        log_ratio = math.log((1 + t_squared) / (1 + self._prior_weight * t_squared))
        return math.sqrt(self._prior_weight) * math.exp(min((degrees + 1) / 2 * log_ratio, 500))

    @property
    def _prior_weight(self) -> float:
        return self.error**2 / (self.error**2 + TYPICAL_LIFT**2)


@dataclass(frozen=True)
class ArmComparison:
    estimate: float
    offered: ArmSummary
    withheld: ArmSummary
    error_estimates: tuple[ErrorEstimate, ...]
    """Clustered by conversation and by task. The wider interval is used."""

    def compute_interval(self, error_rate: float = ERROR_RATE) -> tuple[float, float]:
        radius = max(error.compute_radius(error_rate) for error in self.error_estimates)
        below, above = self.missing_outcome_margins
        low, high = self.estimate - radius - below, self.estimate + radius + above
        return max(low, -1.0), min(high, 1.0)

    @property
    def error(self) -> float:
        return max(estimate.error for estimate in self.error_estimates)

    @property
    def harm_e_value(self) -> float:
        """The e-value for a negative lift. Above 20, the 95% interval is below zero."""
        distance = -self.estimate - self.missing_outcome_margins[1]
        return min(error.compute_e_value(distance) for error in self.error_estimates)

    @cached_property
    def missing_outcome_margins(self) -> tuple[float, float]:
        """The worst-case bias below and above, if one arm has significantly fewer outcomes."""
        arms = (self.offered, self.withheld)
        totals = [arm.episodes + arm.missing for arm in arms]
        offered_rate, withheld_rate = (a.episodes / n for a, n in zip(arms, totals, strict=True))
        pooled_rate = (self.offered.episodes + self.withheld.episodes) / sum(totals)
        error = math.sqrt(pooled_rate * (1 - pooled_rate) * sum(1 / total for total in totals))
        if abs(offered_rate - withheld_rate) <= _UNEVEN_LOSS_Z * error:
            return 0.0, 0.0
        loss = 1 - min(offered_rate, withheld_rate) / max(offered_rate, withheld_rate)
        if offered_rate < withheld_rate:
            return loss * self.offered.success, loss * (1 - self.offered.success)
        return loss * (1 - self.withheld.success), loss * self.withheld.success


def compare_arms(sample: LiftSample) -> ArmComparison | None:
    """Estimate the lift of `sample.reward`. Return None unless both arms have an outcome."""
    return compare_outcomes(sample, [sample.reward])[0]


def compare_outcomes(
    sample: LiftSample, outcomes: Sequence[FloatArray]
) -> list[ArmComparison | None]:
    """Run `compare_arms` with each of `outcomes` as the reward, reusing identical designs."""
    designs: dict[bytes, _ComparisonDesign] = {}
    comparisons: list[ArmComparison | None] = []
    for outcome in outcomes:
        is_known = ~np.isnan(outcome)
        if not 0 < np.count_nonzero(sample.offered & is_known) < np.count_nonzero(is_known):
            comparisons.append(None)
            continue
        if (key := is_known.tobytes()) not in designs:
            designs[key] = _ComparisonDesign(sample, is_known)
        comparisons.append(designs[key].compare_rewards(outcome[is_known]))
    return comparisons


class _GroupIndex:
    def __init__(self, codes: IntArray) -> None:
        self.codes = codes
        self.sizes = np.bincount(codes)
        self.count = int(np.count_nonzero(self.sizes))


class _ClusterIndex:
    """Groups of episodes whose outcomes are correlated."""

    def __init__(self, groups: _GroupIndex, offered: FloatArray, is_sequential: bool) -> None:
        self._groups, self._is_sequential = groups, is_sequential
        offered_sizes = np.bincount(groups.codes, offered)
        self.arm_counts = (
            int(np.count_nonzero(offered_sizes)),
            int(np.count_nonzero(groups.sizes - offered_sizes)),
        )

    def estimate_error(
        self, scores: FloatArray, prior_variance: float, weight: float
    ) -> ErrorEstimate:
        totals, count = np.bincount(self._groups.codes, scores), self._groups.count
        variance = float(totals @ totals) * count / max(count - 1, 1) + prior_variance
        degrees = float(min(count - 1, 2 * (min(self.arm_counts) - 1)))
        return ErrorEstimate(math.sqrt(variance) / weight, degrees, self._is_sequential)


class _ComparisonDesign:
    """The terms of a comparison that depend only on the offers and on which outcomes are known."""

    def __init__(self, sample: LiftSample, is_known: BoolArray) -> None:
        known = sample if is_known.all() else sample[is_known]
        self._offered = offered = known.offered.astype(float)
        offered_count = int(np.count_nonzero(known.offered))
        offered_missing = int(np.count_nonzero(sample.offered)) - offered_count
        self._sizes = (offered_count, len(known) - offered_count)
        self._missing = (offered_missing, len(sample) - len(known) - offered_missing)
        # `offered - p` is uncorrelated with every covariate, even if `p` changes over time.
        self._instrument = instrument = _subtract_mean(offered - known.p)
        tasks = _GroupIndex(known.task)
        groups = [*map(_GroupIndex, known.covariates), tasks]
        if known.correlated_offers is not None:  # stratify by the other skills offered
            groups.append(strata := _GroupIndex(known.correlated_offers))
            means = np.bincount(strata.codes, instrument) / np.maximum(strata.sizes, 1)
            instrument -= means[strata.codes]
        self._groups = [group for group in groups if 1 < group.count < len(known)]
        self._exposure = _compute_residuals(offered, self._groups)
        self._weight = float(instrument @ self._exposure)
        conversations = _GroupIndex(known.conversation)
        self._clusters = [_ClusterIndex(conversations, offered, is_sequential=True)]
        if not np.array_equal(known.task, known.conversation):
            self._clusters.append(_ClusterIndex(tasks, offered, is_sequential=not known.paired))
        arms = (offered, 1 - offered)
        arm_totals = (np.bincount(known.conversation, instrument * arm) for arm in arms)
        self._conversation_variances = [
            float(totals @ totals) / count
            for totals, count in zip(arm_totals, self._clusters[0].arm_counts, strict=True)
        ]

    def compare_rewards(self, rewards: FloatArray) -> ArmComparison | None:
        if self._weight <= 1e-9:
            return None
        totals = (float(rewards @ self._offered), float(rewards @ (1 - self._offered)))
        offered, withheld = arms = [
            ArmSummary(size, missing, total / size)
            for size, missing, total in zip(self._sizes, self._missing, totals, strict=True)
        ]
        residuals = _compute_residuals(rewards, self._groups)
        estimate = float(self._instrument @ residuals) / self._weight
        scores = self._instrument * (residuals - estimate * self._exposure)
        # The variance of one more passed and one more failed conversation in each arm.
        # Without it, a few identical outcomes would have a standard error of zero.
        prior_variance = sum(
            variance * (arm.success**2 + (1 - arm.success) ** 2)
            for variance, arm in zip(self._conversation_variances, arms, strict=True)
        )
        errors = (c.estimate_error(scores, prior_variance, self._weight) for c in self._clusters)
        return ArmComparison(min(max(estimate, -1.0), 1.0), offered, withheld, tuple(errors))


def _compute_residuals(values: FloatArray, groups: list[_GroupIndex]) -> FloatArray:
    """Subtract each group's shrunken mean from `values`."""
    residuals = _subtract_mean(values)
    for group in groups * _BACKFITTING_PASSES:
        residuals -= (np.bincount(group.codes, residuals) / (group.sizes + _SHRINKAGE))[group.codes]
    return _subtract_mean(residuals) if groups else residuals


def _subtract_mean(values: FloatArray) -> FloatArray:
    centered: FloatArray = values - values.sum() / len(values)  # several times faster than `mean`
    return centered
