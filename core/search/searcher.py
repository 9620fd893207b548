"""The entry point of search: scores and selects the skills in one index."""

import json
from functools import cached_property
from itertools import compress
from sqlite3 import Connection
from typing import TYPE_CHECKING

import numpy as np

from skillcull.core.search.relevance import classifier
from skillcull.core.search.relevance.features import MARGIN_RANK, compute_features
from skillcull.core.search.retrieval.postings import FloatArray
from skillcull.core.search.retrieval.query import SearchQuery, remove_negated_phrases
from skillcull.core.search.retrieval.scoring import SearchScores, SkillEmbeddings, score_skills
from skillcull.core.search.text.mentions import is_requested_by_name, list_possible_names

if TYPE_CHECKING:
    from skillcull.core.search.ranker.model import Ranker

EMBEDDING_DTYPE = np.dtype("<f2")

_MIN_RANKER_VOTE = 0.5
"""A ranker's vote above this offers a skill whose own text does not match the prompt."""


class IndexSearcher:
    """Caches data from `db`, so it must be replaced when the index changes."""

    def __init__(self, db: Connection) -> None:
        self._db = db
        (self._skill_count,) = db.execute("SELECT count(*) FROM skill").fetchone()
        (self._id_limit,) = db.execute("SELECT coalesce(max(id), 0) + 1 FROM skill").fetchone()
        self._ranker_indexes: tuple[Ranker, np.ndarray] | None = None

    def compute_scores(self, query: SearchQuery, ranker: "Ranker | None" = None) -> SearchScores:
        no_embeddings = SkillEmbeddings(np.empty(0, np.intp), np.empty(0))
        embeddings = no_embeddings if query.embedding is None else self._embeddings
        scores = score_skills(self._db, query, self._skill_count, self._id_limit, embeddings)
        return (
            ranker.adjust_scores(scores, query, self._get_ranker_indexes(ranker))
            if ranker
            else scores
        )

    def select_offers(self, prompt: str, query: SearchQuery, scores: SearchScores) -> list[int]:
        """Return the ids of the skills that `prompt` names, then of the relevant ones by rank."""
        named_ids = self.find_named_skills(prompt)
        candidate_ids = scores.get_ranked_ids()[: classifier.CANDIDATE_COUNT]
        if not candidate_ids:
            return named_ids
        model = classifier.load_relevance_model()
        relevance_scores = model.compute_scores(self.compute_features(query, scores, candidate_ids))
        is_relevant = relevance_scores > model.get_threshold(self._skill_count)
        if scores.ranker_votes is not None:
            is_relevant |= scores.ranker_votes[candidate_ids] > _MIN_RANKER_VOTE
        return list(dict.fromkeys([*named_ids, *compress(candidate_ids, is_relevant)]))

    def compute_relevance(self, query: SearchQuery, skill_ids: list[int]) -> dict[int, float]:
        """Score `skill_ids` and the top-ranked skills, by id. The hook offers those above 0."""
        scores = self.compute_scores(query)
        ranked_ids = scores.get_ranked_ids()[:MARGIN_RANK]
        candidate_ids = list(dict.fromkeys([*ranked_ids, *skill_ids]))
        model = classifier.load_relevance_model()
        relevance_scores = model.compute_scores(self.compute_features(query, scores, candidate_ids))
        margins = relevance_scores - model.get_threshold(self._skill_count)
        return dict(zip(candidate_ids, margins.tolist(), strict=True))

    def find_named_skills(self, prompt: str) -> list[int]:
        """Return the ids of the skills that `prompt` requests by name or alias."""
        prompt = remove_negated_phrases(prompt)
        possible_names = json.dumps(sorted(list_possible_names(prompt)))
        statement = "SELECT alias, id FROM alias WHERE alias IN (SELECT value FROM json_each(?))"
        rows = self._db.execute(statement, (possible_names,))
        return [skill_id for alias, skill_id in rows if is_requested_by_name(alias, prompt)]

    def compute_features(
        self, query: SearchQuery, scores: SearchScores, skill_ids: list[int]
    ) -> FloatArray:
        """Return the relevance model's input row for each of `skill_ids`."""
        logits = scores.logits[skill_ids]
        if scores.ranker_logits is not None:  # the model was fitted without a ranker
            logits -= scores.ranker_logits[skill_ids]
        vocabulary = classifier.load_vocabulary()
        return compute_features(self._db, query, skill_ids, logits, self._skill_count, vocabulary)

    def _get_ranker_indexes(self, ranker: "Ranker") -> np.ndarray:
        """Return the index in `ranker` of each skill id."""
        if not self._ranker_indexes or self._ranker_indexes[0] is not ranker:
            names = dict(self._db.execute("SELECT id, name FROM skill"))
            self._ranker_indexes = ranker, ranker.get_indexes(map(names.get, range(self._id_limit)))
        return self._ranker_indexes[1]

    @cached_property
    def _embeddings(self) -> SkillEmbeddings:
        ids: list[int] = []
        vectors = np.empty((0, 0), np.float32)
        for skill_id, blob in self._db.execute("SELECT id, vector FROM meaning WHERE gist IS NULL"):
            vector = np.frombuffer(blob, EMBEDDING_DTYPE)
            if not ids:
                vectors = np.empty((self._skill_count, len(vector)), np.float32)
            vectors[len(ids)] = vector
            ids.append(skill_id)
        return SkillEmbeddings(np.array(ids, np.intp), vectors[: len(ids)])
