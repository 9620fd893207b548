"""Select and adjust the live outcomes from which a skill's posterior is computed."""

from typing import NamedTuple

import numpy as np

from skillcull.shadow.statistics.assessment import SkillHistory
from skillcull.shadow.statistics.current_models import CurrentModels
from skillcull.shadow.statistics.episode_log import EpisodeLog, concatenate_indices
from skillcull.shadow.statistics.evidence import OfferColumns
from skillcull.shadow.statistics.lift import ArmComparison, FloatArray, IntArray
from skillcull.shadow.statistics.lift_posterior import (
    CanaryLift,
    LiveOutcomes,
    SkillEvidence,
    summarize_outcomes,
)

_MAX_OBSERVED_WEIGHTS = np.array([20, 100])
"""The total weight of the withheld and of the offered episodes that were not randomised. They may
be confounded, so a test must be able to outweigh them."""
_STRATUM_SHRINKAGE = 10


class CanarySummary(NamedTuple):
    comparison: ArmComparison
    last_episode: int


class SteeringEvidenceBuilder:
    def __init__(self, log: EpisodeLog, models: CurrentModels) -> None:
        self._log = log
        is_current = models.shares[models.codes] > 0
        self._is_usable = log.is_live & log.is_verified & is_current & ~np.isnan(log.reward)
        strata = models.codes
        for label in (log.labels["harness"], log.labels["task_type"]):
            strata = strata * len(label.names) + label.codes
        self._strata = np.zeros(len(log), np.intp)
        self._strata[self._is_usable] = np.unique(strata[self._is_usable], return_inverse=True)[1]
        self._sizes = np.bincount(self._strata, self._is_usable).astype(float)
        usable_rewards = np.where(self._is_usable, log.reward, 0)
        self._totals = np.bincount(self._strata, usable_rewards).astype(float)
        offer_counts = np.zeros(len(log), np.intp)
        for version in log.versions.values():
            offer_counts[concatenate_indices(g.episodes for g in version.offer_groups)] += 1
        self._is_shared = offer_counts > 1

    def build_evidence(
        self, history: SkillHistory, canary: CanarySummary | None
    ) -> SkillEvidence | None:
        """Return None if the current version has neither a canary nor a verified live outcome."""
        groups = [
            group._replace(episodes=group.episodes[self._is_usable[group.episodes]])
            for version in history.current
            for group in version.offer_groups
        ]
        offers = OfferColumns.from_groups(groups)
        offers = offers.exclude_task_types(self._log, history.excluded_task_types)
        episodes, offered, p = offers
        canary_lift = None
        if canary:
            live_row = int(np.searchsorted(episodes, canary.last_episode))
            canary_lift = CanaryLift(canary.comparison.estimate, canary.comparison.error, live_row)
        if not len(episodes) and not canary_lift:
            return None
        is_observed, arms = np.isnan(p), offered.astype(np.intp)
        observed_counts = np.maximum(np.bincount(arms, is_observed, 2), _MAX_OBSERVED_WEIGHTS)
        weights = np.where(is_observed, (_MAX_OBSERVED_WEIGHTS / observed_counts)[arms], 1)
        # A conversation counts as one observation, since its episodes share their offers.
        conversations = self._log.labels["conversation"].codes[episodes]
        if conversations.any():
            _, rows, sizes = np.unique(conversations, return_inverse=True, return_counts=True)
            weights = np.minimum(weights, np.where(conversations == 0, 1, 1 / sizes[rows]))
        if is_observed.any():
            p = np.where(is_observed, np.average(offered, weights=weights * is_observed), p)
        rewards, is_shared = self._adjust_rewards(episodes), self._is_shared[episodes]
        outcomes = LiveOutcomes(offered, p, rewards, weights, is_shared)
        return summarize_outcomes(outcomes, canary_lift)

    def _adjust_rewards(self, episodes: IntArray) -> FloatArray:
        """Subtract the difficulty that each episode's model, harness and task type predict."""
        rewards, strata = self._log.reward[episodes], self._strata[episodes]
        if len(self._sizes) < 2 or not len(episodes):
            return rewards
        effects = _estimate_stratum_effects(self._totals, self._sizes)[strata]
        # The level comes from other episodes only: the skill's own would cancel its lift.
        other_effects = _estimate_stratum_effects(
            self._totals - np.bincount(strata, rewards, len(self._sizes)),
            self._sizes - np.bincount(strata, minlength=len(self._sizes)),
        )
        adjusted: FloatArray = rewards - (effects - effects.mean()) - other_effects[strata].mean()
        return adjusted


def _estimate_stratum_effects(totals: FloatArray, sizes: FloatArray) -> FloatArray:
    """Return each stratum's shrunken mean, relative to the overall mean."""
    overall_mean = totals.sum() / max(sizes.sum(), 1)
    effects: FloatArray = (totals - sizes * overall_mean) / (sizes + _STRATUM_SHRINKAGE)
    return effects
