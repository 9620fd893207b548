"""Invert a mixture of bets into a lower confidence bound."""

import numpy as np

from skillcull.shadow.statistics.lift import FloatArray

_NEWTON_STEPS = 4


def solve_mixture_bound(intercepts: FloatArray, slopes: FloatArray) -> FloatArray:
    """Return the `mean` at which `exp(intercepts - slopes * mean)` sums to 1 over the last axis.

    The log of the sum is convex and decreasing, so each Newton step from below is a valid bound.
    A general root finder could overshoot.
    """
    bounds: FloatArray = (intercepts / slopes).max(axis=-1, keepdims=True)
    for _ in range(_NEWTON_STEPS):
        terms = np.exp(intercepts - slopes * bounds)
        totals = terms.sum(axis=-1, keepdims=True)
        bounds += totals * np.log(totals) / (terms * slopes).sum(axis=-1, keepdims=True)
    return bounds[..., 0]
