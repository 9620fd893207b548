"""Assess every skill in a library, with a correction for multiple comparisons."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple, get_args

import numpy as np

from skillcull.core.models.enums import EvidenceKind, OutcomeSource
from skillcull.shadow.statistics import fitness
from skillcull.shadow.statistics.assessment import SkillAssessment, SkillHistory, UseStatistics
from skillcull.shadow.statistics.current_models import CurrentModels
from skillcull.shadow.statistics.episode_log import EpisodeLog
from skillcull.shadow.statistics.evidence import (
    EvidenceAnalysis,
    EvidenceAnalyzer,
    OfferColumns,
    choose_evidence,
)
from skillcull.shadow.statistics.lift import (
    ERROR_RATE,
    ArmComparison,
    BoolArray,
    FloatArray,
    IntArray,
    compare_arms,
)
from skillcull.shadow.statistics.lift_posterior import estimate_posteriors
from skillcull.shadow.statistics.sample_size import estimate_sample_size
from skillcull.shadow.statistics.steering_evidence import CanarySummary, SteeringEvidenceBuilder
from skillcull.shadow.statistics.verdict import (
    LiftEstimate,
    compute_harm_threshold,
    estimate_cost_effects,
)


class _UncorrectedResult(NamedTuple):
    """One skill's result before the correction for multiple comparisons."""

    assessment: SkillAssessment
    harm_e_value: float = 0
    comparisons: Mapping[EvidenceKind, ArmComparison | None] = {}
    suspect: EvidenceAnalysis | None = None
    """Set only if a task type may be harmed: all skills' samples would double the memory use."""
    canary: CanarySummary | None = None


class SkillAssessor:
    def __init__(self, log: EpisodeLog) -> None:
        self._log = log
        sources = reversed(get_args(OutcomeSource))
        self._source_masks = {source: log.labels["source"].match_name(source) for source in sources}
        self.models = CurrentModels(log)
        self._analyzer = EvidenceAnalyzer(log, self.models)
        # A canary in which no run passed had a broken set-up.
        canaries = log.labels["canary"].codes
        self._is_valid_run = (np.bincount(canaries, np.nan_to_num(log.reward)) > 0)[canaries]

    def assess_skills(self, histories: Sequence[SkillHistory]) -> list[SkillAssessment]:
        """Assess all skills together, since the threshold for `hurts` depends on their number."""
        results = [self._assess_skill(history) for history in histories]
        families: dict[EvidenceKind, list[_UncorrectedResult]] = defaultdict(list)
        for result in results:
            if lift := result.assessment.lift:
                families[lift.evidence].append(result)
        harm_error_rates = {kind: self._correct_family(family) for kind, family in families.items()}
        harm_error_rates["observed"] = ERROR_RATE
        self._add_sample_sizes(histories, results, harm_error_rates)
        self._add_posteriors(histories, results)
        return [result.assessment for result in results]

    def _add_sample_sizes(
        self,
        histories: Sequence[SkillHistory],
        results: list[_UncorrectedResult],
        harm_error_rates: Mapping[EvidenceKind, float],
    ) -> None:
        for history, (assessment, _, comparisons, *_) in zip(histories, results, strict=True):
            lift = assessment.deciding_lift
            is_saturated = lift and lift.saturated and lift.evidence != "observed"
            is_decidable = (assessment.uses or lift) and not assessment.mixed and not is_saturated
            if assessment.verdict == "undecided" and is_decidable:
                assessment.needed = estimate_sample_size(
                    assessment.fitness,
                    comparisons.get("randomised"),
                    comparisons.get("canary"),
                    p=history.p,
                    harm_error_rate=harm_error_rates[lift.evidence] if lift else ERROR_RATE,
                )

    def _add_posteriors(
        self, histories: Sequence[SkillHistory], results: list[_UncorrectedResult]
    ) -> None:
        builder = SteeringEvidenceBuilder(self._log, self.models)
        assessments, library = [], []
        for history, result in zip(histories, results, strict=True):
            if evidence := builder.build_evidence(history, result.canary):
                assessments.append(result.assessment)
                library.append(evidence)
        for assessment, posterior in zip(assessments, estimate_posteriors(library), strict=True):
            assessment.posterior = posterior

    def compute_use_statistics(self, history: SkillHistory) -> UseStatistics:
        if not (versions := [*history.current, *history.earlier]):
            return UseStatistics()
        log = self._log
        groups = [group for version in versions for group in version.offer_groups]
        shown = log.filter_live(group.episodes for group in groups if group.offered)
        uses = log.select_uses(history.current)
        verified = uses[log.is_verified[uses]]
        # Weaker sources are used only until there are enough verified outcomes.
        rewards = log.reward[verified if len(verified) >= fitness.MIN_USES else uses]
        rewards = rewards[~np.isnan(rewards)]
        monitored = verified[log.time[verified] >= (history.tested_since or 0)]
        monitored = monitored[self.models.shares[self.models.codes[monitored]] > 0]
        return UseStatistics(
            shown=len(shown),
            withheld=len(log.filter_live(group.episodes for group in groups if not group.offered)),
            reads=len(log.filter_live(part for version in versions for part in version.reads)),
            uses=len(uses),
            outcomes=self.count_outcomes(uses),
            fitness=fitness.compute_fitness(rewards),
            recent_fitness=fitness.compute_recent_fitness(rewards),
            verified_success=log.reward[verified].mean() if len(verified) else None,
            task_type=log.labels["task_type"].find_most_common(uses if len(uses) else shown),
            drop=fitness.find_success_drop(log.reward[monitored], self._model_success[monitored]),
        )

    def count_outcomes(self, episodes: IntArray | slice = slice(None)) -> dict[OutcomeSource, int]:
        """Return the number of outcomes in `episodes` by source, strongest source first."""
        return {
            source: count
            for source, mask in self._source_masks.items()
            if (count := int(np.count_nonzero(mask[episodes])))
        }

    @cached_property
    def _model_success(self) -> FloatArray:
        """For each episode, the verified live success rate of its model."""
        models, is_known = self.models.codes, self._log.is_verified & self._log.is_live
        totals = np.bincount(models, np.where(is_known, self._log.reward, 0))
        success: FloatArray = totals / np.maximum(np.bincount(models, is_known), 1)
        return success[models]

    def _assess_skill(self, history: SkillHistory) -> _UncorrectedResult:
        assessment = SkillAssessment(**vars(self.compute_use_statistics(history)))
        groups = [group for version in history.current for group in version.offer_groups]
        if all(group.offered for group in groups):
            return _UncorrectedResult(assessment)
        shares = self._estimate_model_shares(history)
        analyses = self._analyze_evidence(history, OfferColumns.from_groups(groups), shares)
        if not analyses:
            return _UncorrectedResult(assessment)
        best, log = choose_evidence(analyses), self._log
        assessment.verdict, assessment.mixed = best.verdict, best.mixed
        assessment.lift, assessment.recent_lift = best.result.lift, best.result.recent_lift
        assessment.test_lift = analyses[0].result.test_lift
        assessment.inseparable_from = best.inseparable_from
        assessment.models = best.models
        for analysis in (*reversed(analyses), best):
            assessment.by_model = assessment.by_model | analysis.by_model
        assessment.other_models = list(dict.fromkeys(m for a in analyses for m in a.other_models))
        experiments = [analysis for analysis in analyses if analysis.kind != "observed"]
        change_times = [a.other_models_until for a in experiments if a.other_models]
        change_times += [log.time[a.episodes[0]] for a in experiments if a.result.change_row]
        assessment.outdated_at = max(change_times, default=None)
        if best.kind != "observed":
            costs = (log.tokens[best.episodes], log.turns[best.episodes])
            assessment.tokens, assessment.turns = estimate_cost_effects(best.sample, costs)
        comparisons = {a.kind: a.result.comparison for a in analyses if not a.inseparable_from}
        suspect = best if best.suspect_task_types else None
        canary = None
        for analysis in analyses:
            if analysis.kind == "canary" and (comparison := comparisons.get("canary")):
                canary = CanarySummary(comparison, int(analysis.episodes[-1]))
        harm_e_value = best.result.harm_e_value
        return _UncorrectedResult(assessment, harm_e_value, comparisons, suspect, canary)

    def _estimate_model_shares(self, history: SkillHistory) -> FloatArray:
        if not self.models.is_known:
            return self.models.shares
        episodes = self._log.filter_live(
            part
            for version in (*history.current, *history.earlier)
            for part in (*version.reads, *(group.episodes for group in version.offer_groups))
        )
        episodes.sort()
        return self.models.estimate_skill_shares(episodes[np.diff(episodes, prepend=-1) > 0])

    def _analyze_evidence(
        self, history: SkillHistory, offers: OfferColumns, shares: FloatArray
    ) -> list[EvidenceAnalysis]:
        """Return live, then canary evidence; and observed evidence if neither has a lift."""
        offers = offers.exclude_task_types(self._log, history.excluded_task_types)
        names = {history.name, *(version.name for version in history.current)}
        is_live, is_random = self._log.is_live[offers.episodes], ~np.isnan(offers.p)
        analyses: list[EvidenceAnalysis] = []

        def analyze_rows(kind: EvidenceKind, rows: BoolArray) -> None:
            if not rows.any():
                return
            subset, kind_shares = offers.select_rows(rows), shares
            if kind == "canary" and not self.models.is_known:
                kind_shares = self.models.estimate_shares(subset.episodes)
            analyses.append(
                self._analyzer.analyze_offers(
                    kind, subset, kind_shares, names, history.tested_since
                )
            )

        analyze_rows("randomised", is_live & is_random)
        # Canary runs from before a change of the live lift are outdated.
        start = analyses[0].episodes[0] if analyses and analyses[0].result.change_row else 0
        is_usable = self._is_valid_run[offers.episodes] & (offers.episodes >= start)
        analyze_rows("canary", ~is_live & is_random & is_usable)
        if not any(analysis.result.lift for analysis in analyses):
            analyze_rows("observed", is_live)
        return analyses

    def _correct_family(self, family: list[_UncorrectedResult]) -> float:
        """Apply e-BH to the skills with one kind of evidence.

        Returns:
            The error rate at which one more skill's `hurts` would be accepted.
        """
        threshold = compute_harm_threshold([result.harm_e_value for result in family])
        suspects = [r.suspect.suspect_task_types if r.suspect else [] for r in family]
        type_threshold = compute_harm_threshold(
            [max((harm.e_value for harm in harms), default=0) for harms in suspects]
        )
        for assessment, harm_e_value, _, suspect, _ in family:
            if assessment.verdict == "hurts" and harm_e_value < threshold:
                assessment.verdict = "undecided"
            if suspect:
                self._add_harmed_task_types(assessment, suspect, type_threshold)
        rank = 1 + sum(result.harm_e_value >= threshold for result in family)
        return ERROR_RATE * min(rank / len(family), 1)

    def _add_harmed_task_types(
        self, assessment: SkillAssessment, analysis: EvidenceAnalysis, threshold: float
    ) -> None:
        if not (harms := [h for h in analysis.suspect_task_types if h.e_value >= threshold]):
            return
        codes, names = self._log.labels["task_type"]
        is_harmed = np.isin(codes[analysis.episodes], [harm.code for harm in harms])
        others = compare_arms(analysis.sample[~is_harmed])
        other_lift = LiftEstimate.from_comparison(others, analysis.kind) if others else None
        if assessment.verdict != "hurts" or (other_lift and other_lift.verdict == "helps"):
            assessment.other_tasks_lift = other_lift
            assessment.harmed_task_types = {
                str(names[harm.code]): LiftEstimate.from_comparison(
                    harm.comparison, analysis.kind, ERROR_RATE / harm.type_count
                )
                for harm in harms
            }
            self._analyzer.label_lift(other_lift, analysis.episodes[~is_harmed])
            for lift in assessment.harmed_task_types.values():
                self._analyzer.label_lift(lift, analysis.episodes[is_harmed])
