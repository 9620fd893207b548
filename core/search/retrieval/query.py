"""Converts a task to terms and an embedding."""

import re
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from skillcull.core.search.retrieval.postings import FloatArray, TermArray
from skillcull.core.search.text.tokenizer import extract_terms

if TYPE_CHECKING:
    from skillcull.core.search.retrieval.embedding import SentenceEncoder

_HEAD_LENGTH = 6_000
_TAIL_LENGTH = 2_000
_NEGATED_PHRASE = re.compile(
    r"(?:(?:\bnot|n't|\bnever|\bwithout) us(?:e|ing)|\binstead of|\brather than"
    r"|(?:\bit|\bbut|\band|,) not) (?:an? |the |any )?\S+",
    re.IGNORECASE,
)


def remove_negated_phrases(task: str) -> str:
    """Remove the phrases that exclude something, such as "instead of webpack"."""
    return _NEGATED_PHRASE.sub(" ", task)


class SearchQuery(NamedTuple):
    terms: TermArray
    unique_terms: TermArray
    term_weights: FloatArray
    """For each of `unique_terms`: 1 if it occurs once, approaching 3 as it is repeated."""
    embedding: FloatArray | None

    @classmethod
    def from_task(cls, task: str, encoder: "SentenceEncoder | None" = None) -> "SearchQuery":
        # The middle of a long prompt is mostly a pasted log or file.
        task = remove_negated_phrases(task[:_HEAD_LENGTH] + task[_HEAD_LENGTH:][-_TAIL_LENGTH:])
        terms = np.array(extract_terms(task), np.uint32)
        unique_terms, counts = np.unique(terms, return_counts=True)
        embedding = encoder.encode(task) if encoder and len(terms) else None
        return cls(terms, unique_terms, 3 * counts / (counts + 2), embedding)
