"""A Bayesian estimate of each skill's current lift, for steering. It never gives a verdict.

A skill's success is `baseline` when withheld, and `baseline + lift` when offered. Both have normal
priors that are fitted across the library. Where baselines vary little, success with a skill is
therefore evidence on its lift; where they vary much, only the comparison of its arms is.
"""

from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from skillcull.shadow.statistics.lift import BoolArray, FloatArray

_RECENT_FRACTIONS = 0.75 ** np.arange(17)
"""The candidate shares of a skill's episodes that follow a change. The first means no change."""
_LIFT_CHANGE_PROBABILITY = 0.15
_BASELINE_CHANGE_PROBABILITY = 0.02
_SHARED_BASELINE_STDDEV = 0.2
"""Added for a skill whose episodes have other skills too, which the library cannot predict."""
_CANARY_TRANSFER_STDDEV = 0.08
"""The assumed difference between a skill's lift in a canary and in live use."""
_MEAN_BASELINE_PRIOR = NormalDist(0.5, 0.3)
_MEAN_LIFT_PRIOR = NormalDist(0.03, 0.03)
_BASELINE_STDDEVS = np.array([0.01, 0.025, 0.05, 0.08, 0.12, 0.16, 0.2, 0.25, 0.3])
_LIFT_STDDEVS = np.array([0.08, 0.12, 0.16, 0.2, 0.25])
_PRIOR_EPISODES = 8
"""The number of pseudo-observations with a variance of 1/4 in a skill's outcome variance."""


class LiftPosterior(NamedTuple):
    mean: float
    stddev: float
    baseline_stddev: float
    """The prior standard deviation of the baseline: small where tasks are equally hard."""

    @property
    def expected_harm(self) -> float:
        """The expected success lost in one offer: `E[max(-lift, 0)]`."""
        z, normal = self.mean / self.stddev, NormalDist()
        return self.stddev * (normal.pdf(z) - z * normal.cdf(-z))


class CanaryLift(NamedTuple):
    estimate: float
    error: float
    live_row: int
    """The number of the skill's live outcomes that precede the canary's last run."""


class LiveOutcomes(NamedTuple):
    """One skill's episodes, oldest first."""

    offered: BoolArray
    p: FloatArray
    rewards: FloatArray
    weights: FloatArray
    is_shared: BoolArray
    """Whether another skill was eligible too."""


class SkillEvidence(NamedTuple):
    likelihood: FloatArray
    """The axes are: precision and precision-weighted mean; the withheld arm, the offered arm and
    direct estimates of the lift; and the window, one for each of `_RECENT_FRACTIONS`."""
    shared_fraction: float


def summarize_outcomes(outcomes: LiveOutcomes, canary: CanaryLift | None = None) -> SkillEvidence:
    """Return the Gaussian likelihood of one skill's live `outcomes` and `canary`."""
    offered, p, rewards, weights, is_shared = outcomes
    size = len(rewards)
    starts = (size * (1 - _RECENT_FRACTIONS)).astype(np.intp)
    likelihood = np.zeros((2, 3, len(starts)))
    if size:
        residuals = rewards - rewards.mean()
        variance = (residuals @ residuals + _PRIOR_EPISODES / 4) / (size + _PRIOR_EPISODES)
        # Other skills' tests move the baseline of shared episodes, which would confound the arms'
        # means as `p` changes. Their covariance with `offered - p` is still unbiased.
        arms = [~offered & ~is_shared, offered & ~is_shared]
        precisions = [*arms, is_shared * p * (1 - p)]
        sums = [*(arm * rewards for arm in arms), is_shared * (offered - p) * residuals]
        terms = np.array([precisions, sums]) * (weights / variance)
        likelihood = np.cumsum(terms[..., ::-1], axis=-1)[..., size - 1 - starts]
    if canary:
        precision = (starts <= canary.live_row) / (canary.error**2 + _CANARY_TRANSFER_STDDEV**2)
        likelihood[:, 2] += np.array([precision, precision * canary.estimate])
    return SkillEvidence(likelihood, int(np.count_nonzero(is_shared)) / max(size, 1))


def estimate_posteriors(library: Sequence[SkillEvidence]) -> list[LiftPosterior]:
    """Return each skill's posterior, averaged over the possible times of a change."""
    if not library:
        return []
    recent = np.stack([skill.likelihood for skill in library], axis=2)
    baseline, lift = _fit_priors(recent[..., :1])
    shared_fractions = np.array([[skill.shared_fraction] for skill in library])
    baseline_variances = baseline.variance + shared_fractions * _SHARED_BASELINE_STDDEV**2
    baseline = _Normal(baseline.mean, baseline_variances)
    earlier = _update_priors(baseline, lift, recent[..., :1] - recent)
    # After a change, either the lift alone or both parameters are drawn again.
    fits = [_update_priors(prior, lift, recent) for prior in (earlier.baseline, baseline)]
    changes = np.array([[_LIFT_CHANGE_PROBABILITY], [_BASELINE_CHANGE_PROBABILITY]])
    widths = -np.diff(_RECENT_FRACTIONS)
    priors = np.hstack([np.full((2, 1), (1 - changes.sum()) / 2), changes * widths])
    log_likelihoods = np.hstack([earlier.log_likelihood + fit.log_likelihood for fit in fits])
    weights = _normalize_log_weights(log_likelihoods + np.log(priors.ravel()))
    means, variances = (np.hstack([fit.lift[index] for fit in fits]) for index in (0, 1))
    mean = (weights * means).sum(axis=1)
    stddev = np.sqrt((weights * (variances + (means - mean[:, None]) ** 2)).sum(axis=1))
    rows = np.column_stack([mean, stddev, np.sqrt(baseline_variances)])
    return [LiftPosterior(*row) for row in rows.tolist()]


class _Normal(NamedTuple):
    mean: FloatArray
    variance: FloatArray


class _Fit(NamedTuple):
    baseline: _Normal
    lift: _Normal
    log_likelihood: FloatArray
    """The marginal likelihood, without a term that depends only on the data."""


def _update_priors(baseline: _Normal, lift: _Normal, summary: FloatArray) -> _Fit:
    """Apply the conjugate update of independent priors. All arguments broadcast."""
    (withheld, offered, direct), (withheld_sum, offered_sum, direct_sum) = summary
    baseline_precision = 1 / baseline.variance + withheld + offered
    lift_precision = 1 / lift.variance + direct + offered
    baseline_sum = baseline.mean / baseline.variance + withheld_sum + offered_sum
    lift_sum = lift.mean / lift.variance + direct_sum + offered_sum
    determinant = baseline_precision * lift_precision - offered**2
    baseline_mean = (lift_precision * baseline_sum - offered * lift_sum) / determinant
    lift_mean = (baseline_precision * lift_sum - offered * baseline_sum) / determinant
    deviance = np.log(determinant * baseline.variance * lift.variance)
    deviance = deviance + baseline.mean**2 / baseline.variance + lift.mean**2 / lift.variance
    deviance -= baseline_mean * baseline_sum + lift_mean * lift_sum
    return _Fit(
        _Normal(baseline_mean, lift_precision / determinant),
        _Normal(lift_mean, baseline_precision / determinant),
        -deviance / 2,
    )


def _fit_priors(summary: FloatArray) -> tuple[_Normal, _Normal]:
    """Return the predictive distributions of a skill's baseline and lift.

    The two standard deviations are averaged over a grid, and the two means are integrated exactly.
    """
    grid = np.meshgrid(_BASELINE_STDDEVS**2, _LIFT_STDDEVS**2)
    variances = np.array([axis.ravel() for axis in grid])
    zero = np.zeros(1)
    fit = _update_priors(_Normal(zero, variances[0]), _Normal(zero, variances[1]), summary)
    # The log likelihood is quadratic in the means. These are its gradient and curvature at zero.
    posteriors = np.array([fit.baseline, fit.lift])
    gradient = posteriors[:, 0].sum(axis=1) / variances
    diagonal = (1 - posteriors[:, 1] / variances[:, None]).sum(axis=1) / variances
    offered = summary[0, 1]
    covariance = -offered * fit.baseline.variance / (1 / variances[1] + summary[0, 2] + offered)
    cross = -covariance.sum(axis=0) / variances.prod(axis=0)
    # That has the form of one more skill's summary, with the means as its baseline and lift.
    precisions = [diagonal[0] - cross, cross, diagonal[1] - cross]
    library_summary = np.array([precisions, [gradient[0], np.zeros_like(cross), gradient[1]]])
    mean_baseline, mean_lift = (
        _Normal(np.array(prior.mean), np.array(prior.variance))
        for prior in (_MEAN_BASELINE_PRIOR, _MEAN_LIFT_PRIOR)
    )
    means = _update_priors(mean_baseline, mean_lift, library_summary)
    # The prior is uniform in the baselines' standard deviation, so a small one needs evidence.
    log_prior = np.log(np.tile(np.gradient(_BASELINE_STDDEVS), len(_LIFT_STDDEVS)))
    weights = _normalize_log_weights(fit.log_likelihood.sum(0) + means.log_likelihood + log_prior)
    baseline, lift = (
        _Normal(weights @ mean, weights @ (error + variance + (mean - weights @ mean) ** 2))
        for (mean, error), variance in zip((means.baseline, means.lift), variances, strict=True)
    )
    return baseline, lift


def _normalize_log_weights(log_weights: FloatArray) -> FloatArray:
    weights = np.exp(log_weights - log_weights.max(axis=-1, keepdims=True))
    normalized: FloatArray = weights / weights.sum(axis=-1, keepdims=True)
    return normalized
