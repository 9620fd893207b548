"""Find skills whose offers were not randomised independently of each other."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skillcull.shadow.statistics.episode_log import EpisodeLog, concatenate_indices
from skillcull.shadow.statistics.lift import FloatArray, IntArray

_MAX_SCREENED_EPISODES = 400
_CORRELATION_Z = 4
_PERFECT_CORRELATION_Z = 3
_MIN_DIFFERING_EPISODES = 5
_MAX_STRATIFYING_SKILLS = 6


class CorrelatedOffers(NamedTuple):
    codes: IntArray | None
    """For each episode, a bit mask of the correlated skills that were offered."""
    inseparable: list[str]
    """The skills whose offers differ from this skill's in too few episodes to stratify by."""


class OfferTable:
    """Every randomised offer in the log, indexed by episode."""

    def __init__(self, log: EpisodeLog) -> None:
        self._names = sorted({name for name, _ in log.versions})
        code_by_name = {name: code for code, name in enumerate(self._names)}
        groups = [
            (code_by_name[name], group)
            for (name, _), version in log.versions.items()
            for group in version.offer_groups
            if group.p is not None
        ]
        sizes = [len(group.episodes) for _, group in groups]
        episodes = concatenate_indices(group.episodes for _, group in groups)
        order = np.argsort(episodes)
        self._skills = np.repeat(np.array([code for code, _ in groups], np.int32), sizes)[order]
        instruments = np.array([group.offered - (group.p or 0) for _, group in groups], np.float32)
        self._instruments = np.repeat(instruments, sizes)[order]
        self._offsets = np.cumsum(np.bincount(episodes + 1, minlength=len(log) + 1))
        self._has_overlap = bool((np.diff(self._offsets) > 1).any())

    def find_correlated_offers(
        self, names: set[str], episodes: IntArray, instrument: FloatArray, conversations: IntArray
    ) -> CorrelatedOffers:
        """Return the other skills' offers that are correlated with one skill's.

        Args:
            names: Every name under which the skill was logged.
            episodes: The log indices of its randomised offers.
            instrument: `offered - p` in each of `episodes`.
            conversations: The conversation code of each of `episodes`.
        """
        if not self._has_overlap:
            return CorrelatedOffers(None, [])
        candidates = self._screen_skills(episodes, instrument, conversations)
        correlated = [code for code in candidates if self._names[code] not in names]
        if not correlated:
            return CorrelatedOffers(None, [])
        rows, skills, other_instruments = self._get_offers(episodes)
        codes, inseparable = np.zeros(len(episodes), np.intp), []
        for rank, code in enumerate(correlated):
            offered = np.zeros(len(episodes), bool)
            offered[rows[(skills == code) & (other_instruments > 0)]] = True
            if np.count_nonzero(offered != (instrument > 0)) < _MIN_DIFFERING_EPISODES:
                inseparable.append(self._names[code])
            elif rank < _MAX_STRATIFYING_SKILLS:
                codes = 2 * codes + offered
        return CorrelatedOffers(codes if codes.any() else None, inseparable)

    def _screen_skills(
        self, episodes: IntArray, instrument: FloatArray, conversations: IntArray
    ) -> NDArray[np.int32]:
        """Return the codes of the skills that correlate with `instrument` in recent episodes."""
        # One episode per conversation: the others repeat its offers.
        sampled = np.unique(conversations[-_MAX_SCREENED_EPISODES:], return_index=True)[1]
        sampled += max(len(episodes) - _MAX_SCREENED_EPISODES, 0)
        rows, skills, other_instruments = self._get_offers(episodes[sampled])
        codes, groups = np.unique(skills, return_inverse=True)
        own_instruments = instrument[sampled][rows]
        products = own_instruments * other_instruments
        # With `p` near 0 or 1, independent offers often always agree, and the empirical variance
        # is then far below the expected one: the product of the two values of `p * (1 - p)`.
        expected = abs(products) * (1 - abs(own_instruments)) * (1 - abs(other_instruments))
        variances = np.maximum(np.bincount(groups, products**2), np.bincount(groups, expected))
        z = np.bincount(groups, products) / np.sqrt(variances)
        is_perfect = (np.bincount(groups, products < 0) == 0) & (
            np.bincount(groups) == len(sampled)
        )
        is_correlated = (np.abs(z) > _CORRELATION_Z) | (is_perfect & (z > _PERFECT_CORRELATION_Z))
        correlated: NDArray[np.int32] = codes[is_correlated]
        return correlated

    def _get_offers(
        self, episodes: IntArray
    ) -> tuple[IntArray, NDArray[np.int32], NDArray[np.float32]]:
        """Return each offer's index in `episodes`, its skill code and its `offered - p`."""
        starts = self._offsets[episodes]
        counts = self._offsets[episodes + 1] - starts
        rows = np.repeat(np.arange(len(episodes)), counts)
        indices = np.arange(len(rows)) + (starts - np.cumsum(counts) + counts)[rows]
        return rows, self._skills[indices], self._instruments[indices]
