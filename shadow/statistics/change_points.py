"""Detect the row at which a skill's lift changes.

The test averages a Bayes factor over every possible row, with weights that sum to 1. That makes
it an e-value under a constant lift, so it may be repeated after every episode.
"""

from typing import NamedTuple

import numpy as np

from skillcull.shadow.statistics.lift import FloatArray, IntArray, LiftSample

CHANGE_ERROR_RATE = 0.01

_TYPICAL_CHANGE = 0.4
_PRIOR_SCALE = 200
"""Half of the prior weight is on the first `3 * _PRIOR_SCALE` conversations."""
_MIN_CONVERSATIONS = 10
_SCREENING_Z = 3
_MIN_GROUP_SHARE = 0.02
_MIN_GROUP_SIZE = 8


class ChangePoint(NamedTuple):
    row: int
    """The first row after the change."""
    e_value: float


def find_last_change(sample: LiftSample) -> ChangePoint | None:
    """Return the latest change of the lift, or None if `sample` fits a constant lift."""
    change = _find_change(sample)
    while change and (later := _find_change(sample[change.row :])):
        change = ChangePoint(change.row + later.row, later.e_value)
    return change


def _find_change(sample: LiftSample) -> ChangePoint | None:
    rows = np.flatnonzero(~np.isnan(sample.reward))
    if len(rows) < 2 * _MIN_CONVERSATIONS:
        return None
    instrument = (sample.offered - sample.p)[rows]
    residuals = sample.reward[rows] - sample.reward[rows].mean()
    residuals -= instrument * (instrument @ residuals) / (instrument @ instrument)
    if not _passes_screening(instrument, residuals):
        return None
    for groups in (*sample.covariates, sample.task):
        residuals = _remove_group_effects(instrument, residuals, groups[rows])
    return _scan_splits(instrument, residuals, sample.conversation[rows], rows)


def _passes_screening(instrument: FloatArray, residuals: FloatArray) -> bool:
    """Run a CUSUM test, which avoids the full scan for most samples."""
    scores, weights = instrument * residuals, np.cumsum(instrument**2)
    fractions = weights[:-1] / weights[-1]
    variances = (scores @ scores) * fractions * (1 - fractions)
    return bool((np.cumsum(scores)[:-1] ** 2 > _SCREENING_Z**2 * variances).any())


def _remove_group_effects(
    instrument: FloatArray, residuals: FloatArray, groups: IntArray
) -> FloatArray:
    """Subtract each large group's mean and lift, so that a new mix of groups is not a change."""
    sizes = np.bincount(groups)
    is_large = sizes >= max(_MIN_GROUP_SHARE * len(groups), _MIN_GROUP_SIZE)
    residuals = residuals - (is_large * np.bincount(groups, residuals) / sizes.clip(1))[groups]
    weights = np.bincount(groups, instrument**2).clip(1e-9)
    lifts = np.bincount(groups, instrument * residuals) / weights
    adjusted: FloatArray = residuals - (is_large * lifts)[groups] * instrument
    return adjusted


def _scan_splits(
    instrument: FloatArray, residuals: FloatArray, conversations: IntArray, rows: IntArray
) -> ChangePoint | None:
    _, first_rows, clusters = np.unique(conversations, return_index=True, return_inverse=True)
    if len(first_rows) < 2 * _MIN_CONVERSATIONS:
        return None
    order = np.argsort(first_rows)
    terms = (instrument * residuals, instrument, instrument**2, residuals, np.ones(len(rows)))
    totals = np.array([np.bincount(clusters, term)[order] for term in terms], float)
    splits = np.arange(_MIN_CONVERSATIONS, len(order) - _MIN_CONVERSATIONS + 1)
    lift_before, variance_before = _estimate_prefixes(totals)[:, splits - 1]
    lift_after, variance_after = _estimate_prefixes(totals[:, ::-1])[:, len(order) - splits - 1]
    variance = variance_before + variance_after
    shrinkage = variance / (variance + _TYPICAL_CHANGE**2)
    log_terms = (lift_after - lift_before) ** 2 / variance * (1 - shrinkage) / 2
    log_terms += np.log(shrinkage * _PRIOR_SCALE / (splits + _PRIOR_SCALE) ** 3 / 4) / 2
    posterior = np.cumsum(np.exp(log_terms - log_terms.max()))
    e_value = float(posterior[-1] * np.exp(min(log_terms.max(), 500)))
    if e_value < 1 / CHANGE_ERROR_RATE:
        return None
    # The posterior median, since the mode would select the most extreme tail.
    split = splits[np.searchsorted(posterior, posterior[-1] / 2)]
    return ChangePoint(int(rows[first_rows[order[split]]]), e_value)


def _estimate_prefixes(totals: FloatArray) -> FloatArray:
    """Return the residual lift of each prefix of the conversations, and its variance."""
    score, instrument, weight = totals[:3]
    scores, instruments, weights, residuals, sizes = np.cumsum(totals, axis=1)
    mean = residuals / sizes
    lift = (scores - mean * instruments) / weights
    coefficients = np.array([np.ones(len(lift)), -mean, -lift])
    products = np.cumsum(totals[:3, None] * totals[None, :3], axis=2)
    prefix_variance = np.einsum("in,ijn,jn->n", coefficients, products, coefficients)
    # A short prefix of identical outcomes would have zero variance. Its lower bound is the pooled
    # variance, plus that of one more conversation with the opposite outcome.
    pooled_variance = (score @ score) / (instrument @ instrument) * products[1, 1]
    prior_variance = (instrument**2 @ weight) / weight.sum()
    variance = (np.maximum(prefix_variance, pooled_variance) + prior_variance) / weights**2
    return np.array([lift, variance])
