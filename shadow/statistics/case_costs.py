"""Compare a cost, such as tokens, between the arms on a fixed set of cases."""

import math
from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel

from skillcull.shadow.statistics.case_lift import CaseSamples
from skillcull.shadow.statistics.lift import ERROR_RATE, ErrorEstimate

_PRIOR_VARIATION = 0.25
"""The coefficient of variation of one pseudo-observation, so that equal costs have an error."""
_MAX_LOG_RADIUS = math.log(100)


class CostComparison(BaseModel):
    treated: float
    """Like `control`, the mean for one run, with every case weighted equally."""
    control: float
    change: float
    """`treated / control - 1`."""
    low: float | None
    """Like `high`, a bound of the 95% interval of `change`. None with too few runs."""
    high: float | None


def compare_costs(cases: Sequence[CaseSamples]) -> CostComparison | None:
    """Return None unless a case has a cost in both arms, and both means are positive."""
    arms = [[np.array(arm, float) for arm in case] for case in cases if all(case)]
    if not arms:
        return None
    means = np.mean([[arm.mean() for arm in case] for case in arms], axis=0)
    if not means.all():
        return None
    # By the delta method, these are each pair's contribution to the error of the log ratio.
    residuals = [
        np.array([t / means[0] - c / means[1] for t, c in zip(*case, strict=False)])
        for case in arms
    ]
    sizes = np.array([len(case) for case in residuals])
    if sizes.min() > 1:
        variances = np.array([case.var(ddof=1) for case in residuals])
        degrees = int(sizes.sum()) - len(sizes)
    else:  # the variance across cases is an upper bound of the variance within them
        degrees = int(sizes.sum()) - 1
        variances = np.full(len(sizes), (np.concatenate(residuals) ** 2).sum() / max(degrees, 1))
    variance = float(((variances + _PRIOR_VARIATION**2 / sizes.sum()) / sizes).sum())
    radius = ErrorEstimate(math.sqrt(variance) / len(sizes), degrees).compute_radius(ERROR_RATE)
    ratio = float(means[0] / means[1])
    low, high = (
        round(ratio * math.exp(sign * radius) - 1, 4) if radius < _MAX_LOG_RADIUS else None
        for sign in (-1, 1)
    )
    treated, control = (round(float(mean), 6) for mean in means)
    change = round(ratio - 1, 4)
    return CostComparison(treated=treated, control=control, change=change, low=low, high=high)
