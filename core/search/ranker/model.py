"""The ranker, which adjusts search scores by the tasks that each skill has served."""

import io
import logging
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from skillcull.core.search.retrieval.postings import FloatArray, TermArray
from skillcull.core.search.retrieval.query import SearchQuery
from skillcull.core.search.retrieval.scoring import SearchScores
from skillcull.core.utils.object_store import VERSION_DIGITS, ObjectStore

logger = logging.getLogger(__name__)

# In logits, and tuned on the same split as the weights in `scoring`.
_CENTROID_WEIGHT = 3.0
_SHIFT_WEIGHT = 5.6
"""The weight that moves from a skill's own embedding to the centroid of its tasks."""
_VOTE_WEIGHT = 12.0
_VOTE_WEIGHT_WITHOUT_EMBEDDINGS = 24.0

_DEFAULT_SIMILARITY = 0.25
_MIN_MATCHING_VOTE = 0.15

_NAME_PREFIX = "ranker-"
_NPZ_KEYS = {
    "names": "names",
    "biases": "leanings",
    "centroids": "centres",
    "terms": "terms",
    "vote_indexes": "voted_for",
    "vote_shares": "shares",
    "strength": "strength",
}
"""The key of each `Ranker` field in a stored archive."""


@dataclass(frozen=True, eq=False)
class Ranker:
    """Aggregates over the training tasks. It holds no individual task."""

    names: NDArray[np.str_]
    """Skill names. Those with training tasks come first."""
    biases: FloatArray
    """One logit for each of `names`, then one for unknown skills."""
    centroids: FloatArray
    """The mean embedding of each skill's tasks. It has no columns if there was no encoder."""
    terms: TermArray
    """Sorted. Of the tasks with `terms[i]`, skill `vote_indexes[i]` served `vote_shares[i]`."""
    vote_indexes: NDArray[np.int32]
    vote_shares: FloatArray
    strength: FloatArray
    """A scalar that multiplies the whole adjustment."""

    def get_indexes(self, names: Iterable[str | None]) -> NDArray[np.intp]:
        """Return the index in `biases` of each of `names`."""
        return np.array([self._index_by_name.get(name, len(self.names)) for name in names], np.intp)

    def adjust_scores(
        self, scores: SearchScores, query: SearchQuery, indexes: NDArray[np.intp]
    ) -> SearchScores:
        """Add the ranker's logits to `scores`. `indexes` has `get_indexes` for each skill id."""
        votes = self._compute_votes(query, scores.idf)[indexes]
        has_tasks = indexes < len(self.centroids)
        logits = self.biases[indexes].astype(float)
        if scores.similarities is not None and query.embedding is not None and self.centroids.size:
            similarities = (self.centroids @ query.embedding)[indexes[has_tasks]]
            shifts = similarities - scores.similarities[has_tasks]
            logits[has_tasks] += _CENTROID_WEIGHT * similarities + _SHIFT_WEIGHT * shifts
            logits += _VOTE_WEIGHT * votes**2
        else:
            logits[has_tasks] += _CENTROID_WEIGHT * _DEFAULT_SIMILARITY
            logits += _VOTE_WEIGHT_WITHOUT_EMBEDDINGS * votes**2
        return scores._replace(
            logits=scores.logits + self.strength * logits,
            matched=scores.matched | (votes > _MIN_MATCHING_VOTE),
            ranker_logits=self.strength * logits,
            ranker_votes=votes,
        )

    def _compute_votes(self, query: SearchQuery, idf: FloatArray) -> FloatArray:
        """Return each skill's mean vote share over the terms of `query`, weighted by `idf`."""
        votes = np.zeros(len(self.biases))
        starts = self.terms.searchsorted(query.unique_terms)
        ends = self.terms.searchsorted(query.unique_terms, side="right")
        for start, end, weight in zip(starts, ends, idf / (idf.sum() or 1), strict=True):
            votes[self.vote_indexes[start:end]] += weight * self.vote_shares[start:end]
        return votes

    @cached_property
    def _index_by_name(self) -> dict[str | None, int]:
        return {name: index for index, name in enumerate(self.names.tolist())}


def save_ranker(store: ObjectStore, ranker: Ranker) -> str:
    """Write `ranker` to `store`, and return its name."""
    file = io.BytesIO()
    np.savez_compressed(file, **{key: getattr(ranker, field) for field, key in _NPZ_KEYS.items()})
    return _NAME_PREFIX + store.save_file(file.getvalue(), VERSION_DIGITS)


def get_ranker_key(name: str) -> str:
    """Return the object store key of the ranker `name`."""
    return name.removeprefix(_NAME_PREFIX)


def load_ranker(store: ObjectStore, name: str | None) -> Ranker | None:
    """Return None if `name` is None, or with a warning if the ranker is missing or corrupt."""
    try:
        return _read_ranker(store, name) if name else None
    except (OSError, ValueError, EOFError, BadZipFile) as error:
        logger.warning("Searching without %s: %s", name, error)
        return None


@lru_cache(2)
def _read_ranker(store: ObjectStore, name: str) -> Ranker:
    with np.load(io.BytesIO(store.read_object(get_ranker_key(name))), allow_pickle=False) as arrays:
        return Ranker(**{field: arrays[key] for field, key in _NPZ_KEYS.items()})
