"""Cross-validate a ranker at several strengths against search and the current ranker."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from skillcull.core.library.skill_library import SkillLibrary
from skillcull.core.search.ranker.model import Ranker
from skillcull.core.search.ranker.training import (
    RankerExample,
    TemplateSimilarity,
    extract_template_features,
    train_ranker,
)
from skillcull.core.search.retrieval.query import SearchQuery
from skillcull.core.search.retrieval.scoring import SearchScores
from skillcull.core.utils.hashing import compute_digest
from skillcull.shadow.statistics.verdict import EffectEstimate
from skillcull.trainer.data.labels import OracleLabel, normalize_task
from skillcull.trainer.evaluation.metrics import (
    MIN_HELD_OUT_TASKS,
    bootstrap_mean,
)

MAX_UNSEEN_SKILL_LOSS = 0.02
"""The top-1 accuracy that skills with no history may lose. It bounds the ranker's strength."""

_MAX_TEST_EXAMPLES = 1_500
_FOLD_COUNT = 5
_STRENGTHS = (1, 0.85, 0.7, 0.55, 0.4, 0.25)
_PRIOR_SKILL_COUNT = 20


class StrengthEvaluation(NamedTuple):
    strength: float
    gain: EffectEstimate | None
    """The change in top-1 accuracy, on tasks that neither ranker was trained on."""
    unseen_skill_gain: EffectEstimate | None
    """The change in top-1 accuracy against search, with the oracle's examples held out."""

    @property
    def is_within_loss_limit(self) -> bool:
        return (
            self.unseen_skill_gain is None
            or self.unseen_skill_gain.estimate >= -MAX_UNSEEN_SKILL_LOSS
        )


class RankerCrossValidator:
    def __init__(self, library: SkillLibrary, labels: Sequence[OracleLabel]) -> None:
        self._library = library
        self._labels = labels
        names = {id_: name for name, id_ in library.get_ids().items()}
        self._names = [names.get(id_) for id_ in range(max(names) + 1)]
        self.similarity = TemplateSimilarity(
            {
                skill.name: extract_template_features(skill, library.read_skill_text(skill))
                for skill in library.list_skills()
            }
        )
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            queries = pool.map(
                lambda label: SearchQuery.from_task(label.task, library.encoder), labels
            )
        self.examples = [
            RankerExample(label.oracles[0], query, self._compute_prior(query))
            for label, query in zip(labels, queries, strict=True)
        ]

    def evaluate_strengths(
        self, current_ranker: Ranker | None, is_new: Sequence[bool]
    ) -> list[StrengthEvaluation]:
        """Evaluate each strength, strongest first.

        `is_new` has, for each label, whether `current_ranker` was trained without its task.
        """
        by_task = self._fit_held_out_rankers(
            [label.task_id or normalize_task(label.task) for label in self._labels]
        )
        by_skill = self._fit_held_out_rankers([example.skill for example in self.examples])
        baseline = (
            (current_ranker, current_ranker.get_indexes(self._names)) if current_ranker else None
        )
        gains, unseen_skill_gains = [], []
        for index in range(len(self.examples))[-_MAX_TEST_EXAMPLES:]:
            scores = self._score_query(self.examples[index].query)
            unseen_skill_gains.append(
                self._compute_top1_hits(index, scores, by_skill[index])
                - self._compute_top1_hits(index, scores, None)
            )
            if is_new[index]:
                baseline_hits = self._compute_top1_hits(index, scores, baseline, strengths=[1])
                gains.append(self._compute_top1_hits(index, scores, by_task[index]) - baseline_hits)
        return [
            StrengthEvaluation(
                strength,
                _bootstrap_column(gains, column),
                _bootstrap_column(unseen_skill_gains, column),
            )
            for column, strength in enumerate(_STRENGTHS)
        ]

    def _fit_held_out_rankers(
        self, groups: Sequence[str]
    ) -> list[tuple[Ranker, np.ndarray] | None]:
        """For each example, return a ranker trained without the fold of the example's group."""
        folds = [int(compute_digest(group), 16) % _FOLD_COUNT for group in groups]
        rankers = {}
        for fold in set(folds):
            if training_examples := [
                example
                for example, example_fold in zip(self.examples, folds, strict=True)
                if example_fold != fold
            ]:
                ranker = train_ranker(training_examples, self.similarity)
                rankers[fold] = ranker, ranker.get_indexes(self._names)
        return [rankers.get(fold) for fold in folds]

    def _compute_prior(self, query: SearchQuery) -> dict[str, float]:
        scores = self._score_query(query)
        top_ids = scores.get_ranked_ids()[:_PRIOR_SKILL_COUNT]
        odds = np.exp(scores.logits[top_ids] - scores.logits.max())
        probabilities = zip(top_ids, (odds / odds.sum()).tolist(), strict=True)
        return {str(self._names[id_]): probability for id_, probability in probabilities}

    def _score_query(self, query: SearchQuery) -> SearchScores:
        return self._library.run_with_searcher(lambda searcher: searcher.compute_scores(query))

    def _compute_top1_hits(
        self,
        index: int,
        scores: SearchScores,
        indexed_ranker: tuple[Ranker, np.ndarray] | None,
        strengths: Sequence[float] = _STRENGTHS,
    ) -> np.ndarray:
        """For each strength, return 1 if an oracle ranks first, else 0."""
        adjusted = (
            indexed_ranker[0].adjust_scores(scores, self.examples[index].query, indexed_ranker[1])
            if indexed_ranker
            else scores
        )
        logits = scores.logits + np.outer(strengths, adjusted.logits - scores.logits)
        top_ids = np.where(adjusted.matched, logits, -np.inf).argmax(axis=1)
        return np.array(
            [self._names[top_id] in self._labels[index].oracles for top_id in top_ids], int
        )


def _bootstrap_column(rows: Sequence[np.ndarray], column: int) -> EffectEstimate | None:
    return (
        bootstrap_mean([row[column] for row in rows]) if len(rows) >= MIN_HELD_OUT_TASKS else None
    )
