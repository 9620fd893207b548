"""Predict each skill's effect from earlier pairs, to remove it from the other skills' evidence."""

from collections import defaultdict
from collections.abc import Sequence

from skillcull.shadow.statistics.library.contrasts import PairedDifference
from skillcull.shadow.statistics.library.pairs import RunPair

_SKILL_VARIANCE = 0.03
"""The prior variance of a skill's mean lift."""
_TASK_VARIANCE = 0.015
"""The prior variance of its lift on one task, about that mean."""
_NOISE_VARIANCE = 0.08


def compute_adjusted_differences(pairs: Sequence[RunPair]) -> dict[str, list[PairedDifference]]:
    """Return each varied skill's differences, each adjusted from only the pairs before it.

    The predictor is a Kalman filter with a diagonal covariance. Its terms are a mean lift for each
    skill, and a deviation for each skill and task.
    """
    differences = defaultdict(list)
    means: dict[tuple[str, str | None], float] = defaultdict(float)
    variances: dict[tuple[str, str | None], float] = {}
    for pair in pairs:
        task, (first, second) = pair.run.task, pair.rewards
        signs = {skill: pair.get_sign(skill) for skill in sorted(pair.run.varied)}
        lifts = {skill: means[skill, None] + means[skill, task] for skill in signs}
        prediction = sum(sign * lifts[skill] for skill, sign in signs.items())
        total_variance = _NOISE_VARIANCE
        for skill, sign in signs.items():
            treated, control = pair.rewards[::sign]
            adjustment = sign * prediction - lifts[skill]
            differences[skill].append(PairedDifference(task, treated, control, adjustment))
            total_variance += variances.setdefault((skill, None), _SKILL_VARIANCE)
            total_variance += variances.setdefault((skill, task), _TASK_VARIANCE)
        for skill, sign in signs.items():
            for term in ((skill, None), (skill, task)):
                gain = variances[term] / total_variance
                means[term] += gain * sign * (first - second - prediction)
                variances[term] *= 1 - gain
    return differences
