"""Estimate one lift from pairs of runs, and control false verdicts across many lifts.

A pair's difference `d` is the reward with the skill minus the reward without. Its adjustment `a`
is the predicted share of the other skills in `d`. The sign of `a` is the skill's own coin flip, so
`E[d - a] = E[d]` for any prediction that was made without that flip. For a stake `k` and a center
`c` with `1 + k*(d - a - c) >= 0`, that factor times `exp(k*(c - E[d]))` has an expectation of at
most 1, because `1 + y <= exp(y)`. The product over pairs depends on their expectations only
through the mean, so its mixture over stakes is an e-process for the mean lift.

The constants and the predictions affect only the width of that interval, never its coverage.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from skillcull.core.models.enums import Verdict
from skillcull.shadow.statistics.betting import solve_mixture_bound
from skillcull.shadow.statistics.library.models import Comparison
from skillcull.shadow.statistics.lift import ERROR_RATE, ErrorEstimate, FloatArray
from skillcull.shadow.statistics.verdict import EffectEstimate, classify_interval, is_saturated

_MIN_TASKS_FOR_VERDICT = 4
_STAKES = np.array([0.1, 0.35, 0.7, 0.95])
_LOG_STAKE_WEIGHTS = np.log([0.02, 0.04, 0.3, 0.64])
_PRIOR_CENTER = 0.2
_PRIOR_PAIRS = 4
_PRIOR_SQUARED_ERROR = 1.0
"""One more pair with a difference of 1, so that equal differences do not have an error of 0."""


class PairedDifference(NamedTuple):
    task: str
    treated: float
    control: float
    adjustment: float = 0


class Contrast:
    """The evidence on one lift. `differences` are in the order of planning.

    If `tasks` is given, the case interval uses only the rounds that all of them have completed.
    """

    def __init__(
        self, differences: Sequence[PairedDifference], tasks: Sequence[str] | None = None
    ) -> None:
        self.pair_counts = Counter(difference.task for difference in differences)
        self.round_count = min((self.pair_counts[task] for task in tasks or ()), default=0)
        rows_by_task = defaultdict(list)
        for row, difference in enumerate(differences):
            rows_by_task[difference.task].append(row)
        limit = None if tasks is None else self.round_count
        self._case_rows = sorted(row for rows in rows_by_task.values() for row in rows[:limit])
        columns = np.array([difference[1:] for difference in differences], float).reshape(-1, 3).T
        treated, control, self._adjustments = columns
        self._differences = treated - control
        self.values: FloatArray = self._differences - self._adjustments
        self._task_means = np.array([self.values[rows].mean() for rows in rows_by_task.values()])
        self.estimate = float(self._task_means.mean().clip(-1, 1)) if differences else 0.0
        self._is_saturated = not differences or is_saturated(treated.mean(), control.mean())

    def compute_case_lift(self, error_rate: float) -> EffectEstimate:
        """Return the mean lift on the tasks that ran, with a distribution-free interval."""
        if not self._case_rows:
            return self._build_estimate(-1, 1)
        low, high = (
            _solve_lower_bound(log_factors, len(self._case_rows), error_rate / 2)
            for log_factors in self._log_factors
        )
        return self._build_estimate(low, -high)

    def compute_lift(self, error_rate: float) -> EffectEstimate:
        """Return the mean lift on new tasks, with an approximate interval."""
        if len(self._task_means) < _MIN_TASKS_FOR_VERDICT:
            return self._build_estimate(-1, 1)
        radius = max(error.compute_radius(error_rate) for error in self._errors)
        return self._build_estimate(self.estimate - radius, self.estimate + radius)

    def classify_lift(self, lift: EffectEstimate) -> Verdict:
        return classify_interval(lift.low, lift.high, self._is_saturated)

    def summarize(
        self, error_rate: float = ERROR_RATE, case_error_rate: float = ERROR_RATE
    ) -> Comparison:
        if not self.pair_counts:
            return Comparison()
        lift, case_lift = self.compute_lift(error_rate), self.compute_case_lift(case_error_rate)
        return Comparison(
            verdict=self.classify_lift(lift),
            case_verdict=self.classify_lift(case_lift),
            lift=lift,
            case_lift=case_lift,
            task_count=len(self.pair_counts),
            run_count=2 * len(self.values),
        )

    @cached_property
    def _log_factors(self) -> list[FloatArray]:
        """By stake, for the lower bound and then for the upper bound."""
        rows = self._case_rows
        return [
            _sum_log_factors(sign * self._differences[rows], sign * self._adjustments[rows])
            for sign in (1, -1)
        ]

    @cached_property
    def _errors(self) -> list[ErrorEstimate]:
        """By pair, which allows for repeated analysis, and by task."""
        prior_variance = _PRIOR_SQUARED_ERROR / len(self.values) ** 2
        return [
            ErrorEstimate(
                math.sqrt(values.var(ddof=1) / len(values) + prior_variance),
                len(values) - 1,
                is_sequential,
            )
            for values, is_sequential in ((self.values, True), (self._task_means, False))
        ]

    def _build_estimate(self, low: float, high: float) -> EffectEstimate:
        low, high = max(min(low, self.estimate), -1), min(max(high, self.estimate), 1)
        return EffectEstimate(
            estimate=round(self.estimate, 4), low=round(low, 4), high=round(high, 4)
        )


def select_error_rate(
    contrasts: Sequence[Contrast], compute_lift: Callable[[Contrast, float], EffectEstimate]
) -> float:
    """Return the largest `ERROR_RATE * R / K` at which `R` of the `K` contrasts are decided.

    This is the e-BY procedure. It bounds the expected share of false verdicts by `ERROR_RATE`,
    under any dependence between the contrasts, and at any stopping time.
    """
    count = len(contrasts)
    decided = list(contrasts)
    while decided:
        error_rate, previous_count = ERROR_RATE * len(decided) / count, len(decided)
        decided = [
            contrast
            for contrast in decided
            if contrast.classify_lift(compute_lift(contrast, error_rate)) != "undecided"
        ]
        if len(decided) == previous_count:
            return error_rate
    return ERROR_RATE / max(count, 1)


def _sum_log_factors(differences: FloatArray, adjustments: FloatArray) -> FloatArray:
    """Return each stake's log e-value against a mean lift of 0."""
    values = differences - adjustments
    earlier_means = (values.cumsum() - values + _PRIOR_PAIRS * _PRIOR_CENTER) / (
        np.arange(len(values)) + _PRIOR_PAIRS
    )
    # A difference is at least -1, so the center and the adjustment share this much range.
    slack = 0.999 / _STAKES - 1
    clipped = adjustments[:, None].clip(-slack, slack)
    centers = np.minimum(earlier_means[:, None], slack - np.abs(clipped))
    log_factors = np.log1p(_STAKES * (differences[:, None] - clipped - centers)) + _STAKES * centers
    totals: FloatArray = log_factors.sum(axis=0)
    return totals


def _solve_lower_bound(log_factors: FloatArray, pair_count: int, error_rate: float) -> float:
    """Return the mean lift at which the mixture over stakes equals `1 / error_rate`."""
    intercepts = log_factors + _LOG_STAKE_WEIGHTS + math.log(error_rate)
    slopes = pair_count * _STAKES
    return float(solve_mixture_bound(intercepts, slopes))
