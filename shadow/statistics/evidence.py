"""Analyse one kind of evidence on one skill: on the current models, since its last change."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from skillcull.core.models.enums import EvidenceKind, Verdict
from skillcull.shadow.statistics.correlated_offers import OfferTable
from skillcull.shadow.statistics.current_models import (
    MAIN_MODEL_SHARE,
    CurrentModels,
    select_counted_models,
    sort_by_recency,
)
from skillcull.shadow.statistics.episode_log import EpisodeLog, OfferGroup, concatenate_indices
from skillcull.shadow.statistics.lift import (
    ERROR_RATE,
    BoolArray,
    FloatArray,
    IntArray,
    LiftSample,
    compare_arms,
)
from skillcull.shadow.statistics.pooled_evidence import pool_results
from skillcull.shadow.statistics.task_types import TaskTypeHarm, find_suspect_task_types
from skillcull.shadow.statistics.verdict import LiftEstimate, VerdictResult, compute_verdict

_MAX_MODELS_SHOWN = 8


class OfferColumns(NamedTuple):
    """The episodes in which a skill was eligible, oldest first."""

    episodes: IntArray
    offered: BoolArray
    p: FloatArray
    """NaN where the offer was not randomised."""

    @classmethod
    def from_groups(cls, groups: list[OfferGroup]) -> "OfferColumns":
        sizes = [len(group.episodes) for group in groups]
        episodes = concatenate_indices(group.episodes for group in groups)
        order = np.argsort(episodes, kind="stable")  # merges the sorted groups
        offered = np.repeat(np.array([group.offered for group in groups], bool), sizes)
        p = np.repeat([group.p or np.nan for group in groups], sizes)
        return cls(episodes[order], offered[order], p[order])

    def select_rows(self, rows: BoolArray) -> "OfferColumns":
        if rows.all():
            return self
        return OfferColumns(self.episodes[rows], self.offered[rows], self.p[rows])

    def exclude_task_types(self, log: EpisodeLog, excluded: tuple[str, ...]) -> "OfferColumns":
        if not excluded:
            return self
        task_types = log.labels["task_type"]
        codes = [code for code, name in enumerate(task_types.names) if name in excluded]
        return self.select_rows(~np.isin(task_types.codes[self.episodes], codes))


@dataclass
class EvidenceAnalysis:
    kind: EvidenceKind
    result: VerdictResult
    sample: LiftSample
    """The rows from which the verdict is computed."""
    episodes: IntArray
    """The log indices of `sample`."""
    models: list[str]
    """The current models, most used first."""
    by_model: dict[str, LiftEstimate] = field(default_factory=dict)
    other_models: list[str] = field(default_factory=list)
    """The keys of `by_model` that do not count toward the verdict."""
    other_models_until: float = 0
    """The time of the last episode of `other_models`."""
    mixed: bool = False
    inseparable_from: list[str] = field(default_factory=list)
    suspect_task_types: list[TaskTypeHarm] = field(default_factory=list)

    @property
    def verdict(self) -> Verdict:
        return "undecided" if self.mixed or self.inseparable_from else self.result.verdict


class EvidenceAnalyzer:
    def __init__(self, log: EpisodeLog, models: CurrentModels) -> None:
        self._log = log
        self._models = models
        self._trusted_reward = np.where(log.is_verified | log.is_judged, log.reward, np.nan)
        labels = (log.labels["harness"], log.labels["task_type"])
        self._covariates = [label.codes for label in labels if len(label.names) > 2]
        if len(models.names) > 2:
            self._covariates.insert(0, models.codes)

    def analyze_offers(
        self,
        kind: EvidenceKind,
        offers: OfferColumns,
        model_shares: FloatArray,
        skill_names: set[str],
        tested_since: float | None,
    ) -> EvidenceAnalysis:
        """Compute the verdict from `offers`, and the lift by model and by task type.

        Args:
            kind: The kind of evidence that `offers` are.
            offers: One skill's offers.
            model_shares: Each model's share of the skill's current use, by model code.
            skill_names: Every name under which the skill was logged.
            tested_since: The start time of its latest live test.
        """
        log, episodes = self._log, offers.episodes
        full_sample = self._build_sample(kind, offers)
        inseparable: list[str] = []
        if kind != "observed":
            codes, inseparable = self._offer_table.find_correlated_offers(
                skill_names, episodes, offers.offered - offers.p, full_sample.conversation
            )
            full_sample = replace(full_sample, correlated_offers=codes)
        models = self._models.codes[episodes]
        is_counted = select_counted_models(model_shares, models[~np.isnan(full_sample.reward)])
        rows = is_counted[models]
        sample, counted = full_sample, episodes
        if not rows.all():
            sample, counted = full_sample[rows], episodes[rows]
        test_start = int(np.searchsorted(log.time[counted], tested_since or 0))
        result = compute_verdict(sample, kind, test_start)
        start, current_models = result.change_row, self._models.list_names(model_shares)
        analysis = EvidenceAnalysis(kind, result, sample[start:], counted[start:], current_models)
        analysis.inseparable_from = inseparable
        if not rows.all() or (models != models[0]).any() or len(current_models) > 1:
            is_shown = ~rows | (episodes >= counted[start]) if start else np.ones(len(rows), bool)
            lifts = _compare_models(kind, full_sample, np.where(is_shown, models, -1))
            names = self._models.names
            analysis.by_model = {names[code]: lift for code, lift in lifts.items()}
            analysis.other_models = [names[code] for code in lifts if not is_counted[code]]
            analysis.other_models_until = float(log.time[episodes[~rows]].max(initial=0))
            main_codes = (code for code in lifts if model_shares[code] >= MAIN_MODEL_SHARE)
            analysis.mixed = {"helps", "hurts"} <= {lifts[code].verdict for code in main_codes}
        if kind == "canary":
            self.label_lift(result.lift, counted)
            self.label_lift(result.recent_lift, counted)
            for name, lift in analysis.by_model.items():
                self.label_lift(lift, episodes[models == self._models.names.index(name)])
        if kind != "observed" and result.lift and not inseparable:
            task_types = log.labels["task_type"].codes[analysis.episodes]
            analysis.suspect_task_types = find_suspect_task_types(analysis.sample, task_types)
        return analysis

    def label_lift(self, lift: LiftEstimate | None, episodes: IntArray) -> None:
        """Record on `lift` whether any of its `episodes` is judged, or has a model-written case."""
        if lift:
            lift.judged = bool(self._log.is_judged[episodes].any())
            lift.model_written = bool(np.isin(self._log.model_written, episodes).any())

    @cached_property
    def _offer_table(self) -> OfferTable:
        return OfferTable(self._log)

    def _build_sample(self, kind: EvidenceKind, offers: OfferColumns) -> LiftSample:
        labels, episodes = self._log.labels, offers.episodes
        # An episode without a conversation is its own cluster. A missing task id is likewise
        # replaced by the conversation.
        rows = np.arange(len(episodes))
        conversation = _renumber_codes(labels["conversation"].codes[episodes], rows)
        task = _renumber_codes(labels["task_id"].codes[episodes], conversation)
        covariates = tuple(codes[episodes] for codes in self._covariates)
        p, reward = offers.p, self._trusted_reward[episodes]
        if kind == "observed":
            p, reward = np.full(len(episodes), offers.offered.mean()), self._log.reward[episodes]
        return LiftSample(
            offers.offered, p, reward, conversation, task, covariates, paired=kind == "canary"
        )


def choose_evidence(candidates: list[EvidenceAnalysis]) -> EvidenceAnalysis:
    """Return the analysis that gives the verdict. `candidates` has live before canary evidence.

    A live verdict takes precedence over a canary's, unless all of the canary's runs are newer.
    If neither has a verdict, their pooled lift may have one.
    """
    decided = [analysis for analysis in candidates if analysis.verdict != "undecided"]
    if len(decided) == 2:
        live, canary = decided
        is_outdated = live.verdict != canary.verdict and canary.episodes[0] > live.episodes[-1]
        return canary if is_outdated else live
    kinds = [each.kind for each in candidates if not each.mixed and not each.inseparable_from]
    if not decided and kinds == ["randomised", "canary"]:
        live, canary = candidates
        if pooled := pool_results(live.result, canary.result):
            return replace(live, result=pooled)
    return min(decided or candidates, key=_get_standard_error)


def _compare_models(
    kind: EvidenceKind, sample: LiftSample, models: IntArray
) -> dict[int, LiftEstimate]:
    """Return the latest models' lifts, with a Bonferroni correction. Code -1 omits a row."""
    comparisons = {
        int(code): comparison
        for code in sort_by_recency(models[models >= 0])[:_MAX_MODELS_SHOWN]
        if (comparison := compare_arms(sample[models == code]))
    }
    return {
        code: LiftEstimate.from_comparison(comparison, kind, ERROR_RATE / len(comparisons))
        for code, comparison in comparisons.items()
    }


def _get_standard_error(analysis: EvidenceAnalysis) -> float:
    lift = analysis.result.deciding_lift
    return lift.error if lift else np.inf


def _renumber_codes(codes: IntArray, fallback: IntArray) -> IntArray:
    """Return consecutive group codes. Rows with code 0 are grouped by `fallback`."""
    if not codes.any():
        return fallback
    return np.unique(np.where(codes == 0, -1 - fallback, codes), return_inverse=True)[1]
