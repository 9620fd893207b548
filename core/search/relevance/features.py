"""Features of a (prompt, skill) pair for the relevance model. They need no embeddings."""

from collections.abc import Sequence
from sqlite3 import Connection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skillcull.core.search.retrieval import postings, scoring
from skillcull.core.search.retrieval.postings import FloatArray, TermArray
from skillcull.core.search.retrieval.query import SearchQuery

TERM_STATISTICS = np.dtype([("term", "<u4"), ("idf", "u1"), ("topicality", "u1")])
"""A row of the vocabulary. Both weights are scaled so that `MAX_WEIGHT` is 1."""
MAX_WEIGHT = 255
MARGIN_RANK = 5
"""A skill's features depend on no candidate below this rank."""

_UNKNOWN_TOPICALITY = 0.4
_SUMMARY_PREFIX_TERMS = 60
_FITTED_SIZE_RANGE = (5, 2315)
_EPSILON = 1e-6


def compute_features(
    db: Connection,
    query: SearchQuery,
    skill_ids: Sequence[int],
    logits: FloatArray,
    skill_count: int,
    vocabulary: NDArray[Any],
) -> FloatArray:
    """Return one row for each of `skill_ids`, whose search scores are `logits`.

    Term weights come from `vocabulary`, because a small library cannot show which terms are rare.
    """
    idf, topicality = get_term_weights(vocabulary, query.unique_terms)
    in_summary, in_text, local_idf = _get_term_matches(db, query, skill_ids, skill_count)
    columns = []
    # The fitted model depends on the order of the columns.
    for weights in (idf, idf * topicality, idf * local_idf):
        query_weights = weights * query.term_weights
        total = query_weights.sum() + _EPSILON
        for matches in (in_summary, in_text):
            columns += [
                np.log(0.1 + matches @ query_weights),
                matches @ query_weights / total,
                (matches * weights).max(axis=1),
            ]
        columns += [
            -np.log(0.3 + (in_text == 0) @ query_weights),
            -np.log(0.3 + (in_summary == 0) @ query_weights),
            -((in_text == 0) * query_weights).max(axis=1),
            -((in_summary == 0) * query_weights).max(axis=1),
            (in_text > 0) @ query_weights / total,
            in_text @ query_weights**3 / ((query_weights**3).sum() + _EPSILON),
        ]
    columns.append(np.log1p(((in_summary > 0) & (idf > 0)).sum(axis=1)))
    phrases = [
        _compute_phrase_features(query, sequence, vocabulary)
        for sequence in postings.get_term_sequences(db, skill_ids)
    ]
    log_size = np.log(np.clip(skill_count, *_FITTED_SIZE_RANGE))
    context = np.tile([np.log1p(len(query.unique_terms)), log_size], (len(skill_ids), 1))
    return np.column_stack([*columns, np.array(phrases), context, _compute_margins(logits)])


def _compute_margins(logits: FloatArray) -> FloatArray:
    """Return each candidate's log margin over the best other candidate, and over the fifth."""
    log_scores = np.log1p(logits.clip(0))
    ranked = np.sort(np.append(log_scores, np.zeros(MARGIN_RANK)))[::-1]
    best, second, *_, fifth = ranked[:MARGIN_RANK]
    best_other = np.where(log_scores == best, second, best)
    return np.column_stack([log_scores - best_other, log_scores - fifth])


def get_term_weights(vocabulary: NDArray[Any], terms: TermArray) -> tuple[FloatArray, FloatArray]:
    """Return each term's IDF and topicality. A term outside `vocabulary` is rare."""
    rows = vocabulary.take(vocabulary["term"].searchsorted(terms), mode="clip")
    known = rows["term"] == terms
    return (
        np.where(known, rows["idf"] / MAX_WEIGHT, 1),
        np.where(known, rows["topicality"] / MAX_WEIGHT, _UNKNOWN_TOPICALITY),
    )


def _get_term_matches(
    db: Connection, query: SearchQuery, skill_ids: Sequence[int], skill_count: int
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return the skill-by-term BM25 weights for summary and text, and each term's local IDF."""
    posting_lists = postings.get_posting_lists(db, query.unique_terms.tolist())
    lengths = np.array([len(posting_list) for posting_list in posting_lists])
    entries = np.frombuffer(b"".join(map(bytes, posting_lists)), postings.POSTING_DTYPE)
    row_by_id = np.full(max(skill_ids) + 2, -1)
    row_by_id[list(skill_ids)] = range(len(skill_ids))
    rows = row_by_id.take(entries["skill"], mode="clip")
    selected = np.flatnonzero(rows >= 0)
    cells = rows[selected], lengths.cumsum().searchsorted(selected, side="right")
    in_summary, in_text = np.zeros((2, len(skill_ids), len(lengths)))
    in_summary[cells] = entries["summary"][selected] / postings.WEIGHT_SCALE
    in_text[cells] = entries["full_text"][selected] / postings.WEIGHT_SCALE
    local_idf = scoring.compute_idf(lengths.clip(1), skill_count)
    return in_summary, in_text, local_idf / scoring.compute_idf(1, skill_count)


def _compute_phrase_features(
    query: SearchQuery, sequence: postings.TermSequence, vocabulary: NDArray[Any]
) -> FloatArray:
    """Compare the prompt with the skill's name, and its bigrams with the skill's bigrams."""
    prefix = sequence.full_text[:_SUMMARY_PREFIX_TERMS]
    idf, topicality = get_term_weights(vocabulary, prefix)
    in_prompt = _is_in_sorted(prefix, query.unique_terms)
    name = slice(len(sequence.name))
    name_idf, name_in_prompt = idf[name], in_prompt[name]
    prompt_pairs = scoring.hash_bigrams(query.terms)
    skill_pairs = scoring.hash_bigrams(sequence.full_text)
    shared_pairs = _is_in_sorted(prompt_pairs, np.sort(skill_pairs))
    summary_pairs = _is_in_sorted(prompt_pairs, np.sort(skill_pairs[:_SUMMARY_PREFIX_TERMS]))
    prompt_idf, _ = get_term_weights(vocabulary, query.terms)
    pair_weights = prompt_idf[1:] + prompt_idf[:-1]
    values = [
        name_idf @ name_in_prompt,
        name_idf @ name_in_prompt / (name_idf.sum() + _EPSILON),
        (name_idf * topicality[name] * name_in_prompt).max(initial=0),
        -(name_idf * ~name_in_prompt).max(initial=0),
        np.log1p(pair_weights @ summary_pairs),
        np.log1p(pair_weights @ shared_pairs),
        pair_weights @ shared_pairs / (pair_weights.sum() + 1),
        -np.log(50 + len(sequence.full_text)),
        idf @ in_prompt / (idf.sum() + 1),
        (idf * topicality) @ in_prompt / (idf @ topicality + 0.5),
        np.log1p(np.count_nonzero(shared_pairs[1:] & shared_pairs[:-1])),
    ]
    return np.array(values, float)


def _is_in_sorted(values: TermArray, sorted_values: TermArray) -> NDArray[np.bool_]:
    """Like `np.isin`, which would import `numpy.ma`."""
    return sorted_values.searchsorted(values, side="right") > sorted_values.searchsorted(values)
