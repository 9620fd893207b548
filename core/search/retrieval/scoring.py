"""Scores every skill for a query. Arrays are indexed by skill id."""

from collections.abc import Sequence
from sqlite3 import Connection
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from skillcull.core.search.retrieval.postings import (
    WEIGHT_SCALE,
    Bm25Parameters,
    FloatArray,
    TermArray,
    TermSequence,
    get_posting_lists,
    get_term_sequences,
)
from skillcull.core.search.retrieval.query import SearchQuery

MAX_RESULTS = 400

# In logits, fitted on the `dev` split of the benchmark's tasks.
_BEST_BM25_LOGIT = 7.4
_SUMMARY_WEIGHT = 0.65
_BIGRAM_WEIGHT = 0.88
_EMBEDDING_WEIGHT = 7.5
_NAME_WEIGHT = 1.4
_NAME_WEIGHT_WITH_EMBEDDINGS = 0.5
"""Lower, because the embedding also covers the name."""

_MIN_MATCHING_SIMILARITY = 0.35
_SHORTLIST_SIZE = 100
_BIGRAM_BM25 = Bm25Parameters(1.2, 0.75, 1000)
_FILTER_SIZE = 2**16


class SkillEmbeddings(NamedTuple):
    ids: NDArray[np.intp]
    vectors: FloatArray


class SearchScores(NamedTuple):
    logits: FloatArray
    matched: NDArray[np.bool_]
    """False for a skill that no term, embedding or ranker vote relates to the query."""
    idf: FloatArray
    """The inverse document frequency of each of `SearchQuery.unique_terms`."""
    similarities: FloatArray | None
    """The cosine similarity of each skill to the query, if embeddings are available."""
    ranker_logits: FloatArray | None = None
    """The part of `logits` that a ranker added."""
    ranker_votes: FloatArray | None = None
    """From 0 to 1: the share of the query's terms that a ranker associates with each skill."""

    def get_ranked_ids(self) -> list[int]:
        """Return the ids of up to `MAX_RESULTS` matched skills, best first."""
        ids = np.flatnonzero(self.matched)
        ranked_ids: list[int] = ids[_find_top_indexes(self.logits[ids], MAX_RESULTS)].tolist()
        return ranked_ids


def score_skills(
    db: Connection,
    query: SearchQuery,
    skill_count: int,
    id_limit: int,
    embeddings: SkillEmbeddings,
) -> SearchScores:
    """Score all skills by BM25 and embeddings, then a shortlist by bigrams and name coverage.

    `id_limit` exceeds every skill id, and is the length of the arrays in the result.
    """
    bm25, idf = _score_terms(db, query, skill_count, id_limit)
    scale = _BEST_BM25_LOGIT / (bm25.max() or 1)
    logits, matched, similarities = scale * bm25, bm25 > 0, None
    name_weight = _NAME_WEIGHT
    if query.embedding is not None and len(embeddings.ids) > 0:
        cosines = embeddings.vectors @ query.embedding
        matched[embeddings.ids[cosines > _MIN_MATCHING_SIMILARITY]] = True
        # A skill without an embedding gets the mean similarity of the best BM25 matches.
        best_indexes = _find_top_indexes(logits[embeddings.ids], _SHORTLIST_SIZE)
        similarities = np.full(id_limit, np.mean(cosines[best_indexes]))
        similarities[embeddings.ids] = cosines
        logits += _EMBEDDING_WEIGHT * similarities
        name_weight = _NAME_WEIGHT_WITH_EMBEDDINGS
    ids = np.flatnonzero(matched)
    shortlist = ids[_find_top_indexes(logits[ids], _SHORTLIST_SIZE)]
    if sequences := get_term_sequences(db, shortlist.tolist()):
        logits[shortlist] += scale * _BIGRAM_WEIGHT * _score_bigrams(query.terms, sequences)
        logits[shortlist] += name_weight * _compute_name_coverage(query, sequences) ** 2
    return SearchScores(logits, matched, idf, similarities)


def hash_bigrams(terms: TermArray) -> TermArray:
    """Return the sum of each two adjacent terms, which ignores their order."""
    return terms[1:] + terms[:-1]


def compute_idf(document_frequency: Any, skill_count: int) -> Any:
    return np.log1p((skill_count - document_frequency + 0.5) / (document_frequency + 0.5))


def _score_terms(
    db: Connection, query: SearchQuery, skill_count: int, id_limit: int
) -> tuple[FloatArray, FloatArray]:
    """Return each skill's BM25 on its full text plus its summary, and each query term's IDF."""
    scores, idf = np.zeros(id_limit), np.empty(len(query.unique_terms))
    for index, postings in enumerate(get_posting_lists(db, query.unique_terms.tolist())):
        idf[index] = compute_idf(len(postings), skill_count)
        summary_frequency = np.count_nonzero(postings["summary"])
        summary_weight = _SUMMARY_WEIGHT * compute_idf(summary_frequency, skill_count)
        weights = idf[index] * postings["full_text"] + summary_weight * postings["summary"]
        scores[postings["skill"]] += query.term_weights[index] / WEIGHT_SCALE * weights
    return scores, idf


def _score_bigrams(query_terms: TermArray, sequences: Sequence[TermSequence]) -> FloatArray:
    """Return the BM25 of each of `sequences` on the bigrams of `query_terms`."""
    if len(query_terms) < 2:
        return np.zeros(len(sequences))
    # Without `return_counts`, `np.unique` imports `numpy.ma`.
    query_bigrams, _ = np.unique(hash_bigrams(query_terms), return_counts=True)
    lengths = np.array([len(sequence.full_text) for sequence in sequences])
    bigrams = hash_bigrams(np.concatenate([sequence.full_text for sequence in sequences]))
    ends = lengths.cumsum()
    # A bitmap of the low bits rejects most bigrams before the binary search.
    bitmap = np.zeros(_FILTER_SIZE, bool)
    bitmap[query_bigrams % _FILTER_SIZE] = True
    offsets = np.flatnonzero(bitmap.take(bigrams & (_FILTER_SIZE - 1)))
    columns = query_bigrams.searchsorted(bigrams[offsets]).clip(max=len(query_bigrams) - 1)
    rows = ends.searchsorted(offsets, side="right")
    is_match = (query_bigrams[columns] == bigrams[offsets]) & (offsets + 1 < ends[rows])
    counts = np.zeros((len(sequences), len(query_bigrams)))
    np.add.at(counts, (rows[is_match], columns[is_match]), 1)
    idf = 2 + compute_idf(np.count_nonzero(counts, axis=0), len(sequences))
    scores: FloatArray = _BIGRAM_BM25.compute_weights(counts, lengths[:, None]) @ idf
    return scores


def _compute_name_coverage(query: SearchQuery, sequences: Sequence[TermSequence]) -> FloatArray:
    """Return the fraction of each skill's name terms that occur in `query`."""
    terms = set(query.unique_terms.tolist())
    names = (sequence.name.tolist() for sequence in sequences)
    return np.array([sum(map(terms.__contains__, name)) / (len(name) or 1) for name in names])


def _find_top_indexes(values: FloatArray, limit: int) -> NDArray[np.intp]:
    """Return the indexes of the `limit` largest `values`, largest first."""
    threshold = np.partition(values, -limit)[-limit] if len(values) > limit else -np.inf
    indexes = np.flatnonzero(values >= threshold)
    return indexes[np.argsort(-values[indexes], kind="stable")[:limit]]
