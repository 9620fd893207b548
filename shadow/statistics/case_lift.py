"""Estimate the mean lift on a fixed set of cases, with a distribution-free confidence sequence.

A run's score `x` is its reward in the treated arm, and 1 minus its reward in the control arm, so
the mean score over a round is `(1 + lift) / 2`. For a stake `k`, and any offset `u > 0` chosen
before the run, `(u + k*x) * exp(1 - u - k*E[x])` has an expectation of at most 1, because
`y <= exp(y - 1)`. Over complete rounds, the product of these factors depends on the cases' means
only through the mean score. It is a supermartingale, as is its mixture over stakes, so Ville's
inequality bounds the mean score at all rounds at once.

The constants and the predicted offsets affect only the interval's width, never its coverage.
"""

from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np

from skillcull.core.models.enums import Verdict
from skillcull.shadow.statistics.betting import solve_mixture_bound
from skillcull.shadow.statistics.lift import ERROR_RATE, FloatArray
from skillcull.shadow.statistics.verdict import EffectEstimate, classify_interval, is_saturated

_STAKES = np.array([0.03, 0.1, 0.35, 1.3])
_PAIR_STAKE = 1.86
"""One more bet is on the mean score of a case's two runs, in which its difficulty cancels."""
_BET_WEIGHTS = np.array([0.01, 0.02, 0.04, 0.48, 0.45])
"""For `_STAKES`, then `_PAIR_STAKE`. They sum to 1, and favour deciding a large lift soon."""
_PRIOR_SCORES = np.array([0.8, 0.5])
"""The expected score in each arm, if the bound is to exclude zero."""
_PRIOR_RUNS = 3
_PRIOR_SQUARED_ERROR = 0.12
_PRIOR_INTERIOR_MASS = 0.28
_MIN_PREDICTED_SCORE = 0.03


class CaseSamples(NamedTuple):
    """One case's values in each arm, in the order in which they were recorded."""

    treated: Sequence[float]
    control: Sequence[float]


class CaseVerdict(NamedTuple):
    verdict: Verdict
    lift: EffectEstimate | None


def compute_case_verdict(cases: Sequence[CaseSamples]) -> CaseVerdict:
    """Return the verdict on the mean lift of `cases`, whose rewards are from 0 to 1.

    The interval uses only the rounds that every case has completed in both arms.
    """
    if not (paired := [case for case in cases if all(case)]):
        return CaseVerdict("undecided", None)
    treated, control = (fmean(map(fmean, arm)) for arm in zip(*paired, strict=True))
    estimate, low, high = treated - control, -1.0, 1.0
    if round_count := min(len(arm) for case in cases for arm in case):
        by_case = np.array([[arm[:round_count] for arm in case] for case in cases], float)
        rewards = by_case.transpose(2, 0, 1)
        low, high = _compute_lower_bound(rewards), -_compute_lower_bound(rewards[..., ::-1])
    low, high = round(min(low, estimate), 4), round(max(high, estimate), 4)
    verdict = classify_interval(low, high, is_saturated(treated, control))
    return CaseVerdict(verdict, EffectEstimate(estimate=round(estimate, 4), low=low, high=high))


def _compute_lower_bound(rewards: FloatArray) -> float:
    """Return the lift's highest lower bound at any round. The axes are round, case and arm."""
    scores = np.stack([rewards[..., 0], 1 - rewards[..., 1]], axis=-1)
    log_factors, stakes = _compute_round_bets(scores)
    # By round and bet, the log of the weighted e-value over its threshold is
    # `intercepts - slopes * mean_score`.
    intercepts = log_factors.cumsum(axis=0) + np.log(_BET_WEIGHTS * ERROR_RATE / 2)
    slopes = np.outer(np.arange(1, len(scores) + 1), stakes)
    bounds = solve_mixture_bound(intercepts, slopes)
    return max(2 * float(bounds.max()) - 1, -1.0)


def _compute_round_bets(scores: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the log factors by round and bet, at a mean score of 0, and each bet's total stake."""
    offsets, pair_offset = _predict_offsets(scores), 1 - _PAIR_STAKE / 2
    by_run = np.log(offsets + _STAKES * scores[..., None]) + 1 - offsets
    by_pair = np.log(pair_offset + _PAIR_STAKE * scores.mean(axis=2)) + 1 - pair_offset
    log_factors = np.column_stack([by_run.sum(axis=(1, 2)), by_pair.sum(axis=1)])
    return log_factors, scores.shape[1] * np.append(2 * _STAKES, _PAIR_STAKE)


def _predict_offsets(scores: FloatArray) -> FloatArray:
    """Return each run's offset for each stake, from only the runs before it in `scores`.

    The offset is log-optimal for a score that is either 0 or `upper`, with the predicted mean
    and variance.
    """
    round_count, case_count, _ = scores.shape
    earlier_runs = np.arange(round_count * case_count).reshape(round_count, case_count, 1)
    arm_means = (_sum_earlier(scores) + _PRIOR_RUNS * _PRIOR_SCORES) / (earlier_runs + _PRIOR_RUNS)
    means = (scores.cumsum(axis=0) - scores + arm_means) / (earlier_runs // case_count + 1)
    means = means.clip(_MIN_PREDICTED_SCORE, 1 - _MIN_PREDICTED_SCORE)
    squared_errors = _sum_earlier((scores - means) ** 2) + _PRIOR_SQUARED_ERROR
    interior_mass = _sum_earlier(scores * (1 - scores)) + _PRIOR_INTERIOR_MASS
    # The variance as a share of its maximum, which pass-or-fail rewards reach.
    variance_share = squared_errors / (squared_errors + interior_mass)
    upper = means + variance_share * (1 - means)
    half = (1 - _STAKES * upper[..., None]) / 2
    offsets: FloatArray = half + np.sqrt(half**2 + _STAKES * (upper - means)[..., None])
    return offsets


def _sum_earlier(values: FloatArray) -> FloatArray:
    """For each run, sum its arm's values in earlier rounds, and in its round's earlier cases."""
    totals: FloatArray = values.reshape(-1, 2).cumsum(axis=0).reshape(values.shape) - values
    return totals
