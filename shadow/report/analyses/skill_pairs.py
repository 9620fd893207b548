"""Count the pairs of skills that are read in the same episodes."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from skillcull.shadow.statistics.episode_log import concatenate_indices
from skillcull.shadow.statistics.lift import IntArray

_MIN_EPISODES = 3
_MAX_PAIRS = 10_000
_MAX_SKILLS_PER_EPISODE = 20
"""Episodes with more are skipped: their pairs are quadratic in number, and uninformative."""


class SkillPair(NamedTuple):
    first: str
    second: str
    episodes: int


def count_skill_pairs(uses: Mapping[str, IntArray]) -> list[SkillPair]:
    """Return the most common pairs first. `uses` has each skill's distinct episodes, by name."""
    names = list(uses)
    episodes = concatenate_indices(uses.values())
    skills = np.repeat(np.arange(len(names)), [len(indices) for indices in uses.values()])
    order = np.argsort(episodes, kind="stable")
    order = order[np.bincount(episodes)[episodes[order]] <= _MAX_SKILLS_PER_EPISODE]
    episodes, skills = episodes[order], skills[order]
    # An episode's skills are now contiguous, so each pair is a small offset apart.
    pair_codes = []
    for offset in range(1, _MAX_SKILLS_PER_EPISODE):
        rows = np.flatnonzero(episodes[offset:] == episodes[:-offset])
        pair_codes.append(skills[rows] * len(names) + skills[rows + offset])
    pairs, counts = np.unique(concatenate_indices(pair_codes), return_counts=True)
    return [
        SkillPair(names[pairs[i] // len(names)], names[pairs[i] % len(names)], int(counts[i]))
        for i in np.argsort(-counts, kind="stable")[:_MAX_PAIRS]
        if counts[i] >= _MIN_EPISODES
    ]
