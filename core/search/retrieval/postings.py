"""The inverted index. Each term's posting list is one blob, which is read as a numpy array."""

from collections.abc import Iterator, Mapping, Sequence
from sqlite3 import Connection
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:  # it imports a YAML parser, which a search does not need
    from skillcull.core.search.retrieval.document import SearchDocument

TermArray = NDArray[np.uint32]
FloatArray = NDArray[np.floating[Any]]

POSTING_DTYPE = np.dtype([("skill", "<u4"), ("summary", "u1"), ("full_text", "u1")])
WEIGHT_SCALE = 64
"""The stored integer for a BM25 weight of 1."""


class Bm25Parameters(NamedTuple):
    k1: float
    b: float
    average_length: int
    """A constant, so that a skill's weights do not depend on the other skills."""

    def compute_weights(self, counts: NDArray[Any], length: Any) -> FloatArray:
        """Return the term-frequency weights for `counts` in a document of `length` terms."""
        damping = self.k1 * (1 - self.b + self.b * length / self.average_length)
        weights: FloatArray = counts * (self.k1 + 1) / (counts + damping)
        return weights


class TermSequence(NamedTuple):
    """One skill's terms, in order."""

    name: TermArray
    full_text: TermArray


_SUMMARY_BM25 = Bm25Parameters(1.2, 0.75, 40)
_FULL_TEXT_BM25 = Bm25Parameters(2.5, 0.95, 1000)


def add_documents(db: Connection, documents: Mapping[int, "SearchDocument"]) -> None:
    """Index `documents`, which is keyed by skill id and must not be empty."""
    terms, postings = zip(*(_build_postings(*item) for item in documents.items()), strict=True)
    db.executemany(
        "INSERT INTO posting VALUES (?, ?) "
        "ON CONFLICT DO UPDATE SET skills = CAST(skills || excluded.skills AS BLOB)",
        _group_by_term(np.concatenate(terms), np.concatenate(postings)),
    )
    sequence_rows = (
        (skill_id, len(document.name), np.array(document.full_text, "<u4").tobytes())
        for skill_id, document in documents.items()
    )
    db.executemany("INSERT INTO wording VALUES (?, ?, ?)", sequence_rows)


def remove_documents(db: Connection, skill_ids: Sequence[int]) -> None:
    sequences = (get_term_sequences(db, [skill_id])[0] for skill_id in skill_ids)
    terms = {term for sequence in sequences for term in sequence.full_text.tolist()}
    is_retained = np.ones(max(skill_ids, default=0) + 2, bool)
    is_retained[list(skill_ids)] = False
    for term in terms:
        (postings,) = get_posting_lists(db, [term])
        retained = postings[is_retained.take(postings["skill"], mode="clip")]
        db.execute("UPDATE posting SET skills = ? WHERE term = ?", (retained.tobytes(), term))
    db.executemany("DELETE FROM wording WHERE id = ?", zip(skill_ids))


def get_posting_lists(db: Connection, terms: Sequence[int]) -> list[NDArray[Any]]:
    """Return an array of `POSTING_DTYPE` for each of `terms`: empty for an unknown term."""
    query = f"SELECT term, skills FROM posting WHERE term IN ({','.join(map(str, terms))})"
    blobs = dict(db.execute(query))
    return [np.frombuffer(blobs.get(term, b""), POSTING_DTYPE) for term in terms]


def get_term_sequences(db: Connection, skill_ids: Sequence[int]) -> list[TermSequence]:
    id_list = ",".join(map(str, skill_ids))
    query = f"SELECT id, name_length, terms FROM wording WHERE id IN ({id_list})"
    sequences = {}
    for skill_id, name_length, blob in db.execute(query):
        terms = np.frombuffer(blob, "<u4")
        sequences[skill_id] = TermSequence(terms[:name_length], terms)
    return [sequences[skill_id] for skill_id in skill_ids]


def _build_postings(skill_id: int, document: "SearchDocument") -> tuple[TermArray, NDArray[Any]]:
    terms, text_counts = np.unique(np.array(document.full_text, np.uint32), return_counts=True)
    summary_counts = np.bincount(terms.searchsorted(document.summary), minlength=len(terms))
    summary_weights = _SUMMARY_BM25.compute_weights(summary_counts, len(document.summary))
    text_weights = _FULL_TEXT_BM25.compute_weights(text_counts, len(document.full_text))
    postings = np.empty(len(terms), POSTING_DTYPE)
    postings["skill"] = skill_id
    postings["summary"] = np.ceil(WEIGHT_SCALE * summary_weights)
    postings["full_text"] = np.ceil(WEIGHT_SCALE * text_weights)
    return terms, postings


def _group_by_term(terms: TermArray, postings: NDArray[Any]) -> Iterator[tuple[int, bytes]]:
    order = terms.argsort(kind="stable")
    unique, starts, sizes = np.unique(terms[order], return_index=True, return_counts=True)
    blob, item_size = postings[order].tobytes(), POSTING_DTYPE.itemsize
    for term, start, size in zip(unique.tolist(), starts.tolist(), sizes.tolist(), strict=True):
        yield term, blob[start * item_size : (start + size) * item_size]
