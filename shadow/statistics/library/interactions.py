"""Find two skills whose lifts depend on each other.

The two runs of a pair have opposite subsets, so every skill's own effect cancels in their mean
reward. If two skills interact, that mean depends on whether they were in the same run.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Literal, NamedTuple

import numpy as np

from skillcull.shadow.statistics.library.models import SkillInteraction
from skillcull.shadow.statistics.library.pairs import RunPair
from skillcull.shadow.statistics.lift import ERROR_RATE, ErrorEstimate
from skillcull.shadow.statistics.verdict import EffectEstimate

_MIN_PAIRS = 6
_PRIOR_SQUARED_ERROR = 0.06
_SUSPECT_SCALE = 0.8
"""Scales the t statistic that the largest of many tests would reach by chance."""
_CONFLICT_T = 2.0


class InteractionFindings(NamedTuple):
    interactions: list[SkillInteraction]
    suspected: list[tuple[str, str]]
    """Interactions that more runs may prove."""


class _InteractionFit(NamedTuple):
    skills: tuple[str, str]
    overlap: float
    """The Jaccard index of the two skills' tasks."""
    estimate: float
    """Half the interaction, which has the scale of a lift."""
    error: ErrorEstimate
    pairs: Sequence[RunPair]


def find_interactions(
    pairs: Sequence[RunPair], tasks_by_skill: Mapping[str, Sequence[str]]
) -> InteractionFindings:
    """Test every two skills that share a task, with weighted e-BH."""
    overlaps = _compute_overlaps(tasks_by_skill)
    shared_pairs = defaultdict(list)
    for pair in pairs:
        for skills in combinations(sorted(pair.run.varied), 2):
            shared_pairs[skills].append(pair)
    fits = [
        fit
        for skills, overlap in overlaps.items()
        if (fit := _fit_interaction(skills, overlap, shared_pairs[skills]))
    ]
    # Skills with the same tasks are the likeliest to interact, so they get most of the error rate.
    total_weight = sum(overlap**2 for overlap in overlaps.values())

    def compute_radius(fit: _InteractionFit, discovery_count: int) -> float:
        share = min(discovery_count * fit.overlap**2 / total_weight, 1)
        return fit.error.compute_radius(ERROR_RATE * share)

    proven, count = fits, -1
    while count != len(proven):
        count = len(proven)
        proven = [fit for fit in proven if abs(fit.estimate) > compute_radius(fit, count)]
    interactions = []
    for fit in proven:
        if kind := _classify_interaction(fit):
            radius = compute_radius(fit, count)
            size, low, high = (round(2 * (fit.estimate + x), 4) for x in (0, -radius, radius))
            effect = EffectEstimate(estimate=size, low=low, high=high)
            interactions.append(SkillInteraction(kind=kind, skills=fit.skills, interaction=effect))
    suspected = []
    for fit in fits:
        threshold = _SUSPECT_SCALE * math.sqrt(2 * math.log(1 + total_weight / fit.overlap**2))
        radius = compute_radius(fit, max(count, 1))
        if threshold * fit.error.error < abs(fit.estimate) <= radius and _classify_interaction(fit):
            suspected.append(fit.skills)
    return InteractionFindings(interactions, suspected)


def _compute_overlaps(tasks_by_skill: Mapping[str, Sequence[str]]) -> dict[tuple[str, str], float]:
    tasks = {skill: set(tasks_by_skill[skill]) for skill in sorted(tasks_by_skill)}
    return {
        (first, second): len(shared) / len(tasks[first] | tasks[second])
        for first, second in combinations(tasks, 2)
        if (shared := tasks[first] & tasks[second])
    }


def _fit_interaction(
    skills: tuple[str, str], overlap: float, pairs: Sequence[RunPair]
) -> _InteractionFit | None:
    """Regress a pair's mean reward on whether `skills` were in the same run, within each task."""
    if len(pairs) < _MIN_PAIRS:
        return None
    codes: dict[str, int] = {}
    tasks = np.array([codes.setdefault(pair.run.task, len(codes)) for pair in pairs])
    together = np.array([pair.get_sign(skills[0]) == pair.get_sign(skills[1]) for pair in pairs])
    rewards = np.array([sum(pair.rewards) / 2 for pair in pairs])
    sizes = np.bincount(tasks)
    x, y = (values - (np.bincount(tasks, values) / sizes)[tasks] for values in (together, rewards))
    degrees, weight = len(pairs) - len(codes) - 1, float(x @ x)
    if degrees < 1 or weight == 0:
        return None
    estimate = float(x @ y) / weight
    variance = (float(((y - estimate * x) ** 2).sum()) + _PRIOR_SQUARED_ERROR) / degrees
    error = ErrorEstimate(math.sqrt(variance / weight), degrees)
    return _InteractionFit(skills, overlap, estimate, error, pairs)


def _classify_interaction(
    fit: _InteractionFit,
) -> Literal["redundant", "complementary", "conflicting"] | None:
    """Return None if one skill only reduces the harm of the other."""
    differences = np.array([pair.rewards[0] - pair.rewards[1] for pair in fit.pairs])
    signs = np.array([[pair.get_sign(skill) for skill in fit.skills] for pair in fit.pairs], float)
    lifts = np.linalg.lstsq(signs, differences)[0]
    if fit.estimate > 0:
        return "complementary" if lifts.sum() > fit.estimate else None
    # The weaker skill's lift beside the other is 0 for a duplicate, and negative for a conflict.
    lift_error = float((differences - signs @ lifts).std()) / math.sqrt(len(differences))
    margin = _CONFLICT_T * math.hypot(fit.error.error, lift_error)
    return "conflicting" if lifts.min() + fit.estimate < -margin else "redundant"
