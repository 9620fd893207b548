"""Decides whether a skill is relevant enough for the prompt hook to offer it.

`benchmarks/fit_offers.py` writes the model's two files.
"""

import json
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from skillcull.core.search.relevance.features import TERM_STATISTICS
from skillcull.core.search.retrieval.postings import FloatArray

MODEL_PATH = Path(__file__).with_name("relevance_model.json")
VOCABULARY_PATH = Path(__file__).with_name("relevance_vocabulary.bin")
CANDIDATE_COUNT = 10
"""The number of top-ranked skills that the model scores."""


class RelevanceModel(NamedTuple):
    """A network with one hidden layer, and an offer threshold for each of several library sizes."""

    hidden_weights: FloatArray
    hidden_biases: FloatArray
    output_weights: FloatArray
    library_sizes: FloatArray
    thresholds: FloatArray

    def compute_scores(self, features: FloatArray) -> FloatArray:
        hidden = np.tanh(features @ self.hidden_weights + self.hidden_biases)
        scores: FloatArray = hidden @ self.output_weights
        return scores

    def get_threshold(self, skill_count: int) -> float:
        """It rises with `skill_count`, because a larger library has more false matches."""
        return float(np.interp(np.log(skill_count), np.log(self.library_sizes), self.thresholds))


@cache
def load_relevance_model() -> RelevanceModel:
    fields = json.loads(MODEL_PATH.read_bytes())
    return RelevanceModel(**{name: np.array(values, float) for name, values in fields.items()})


@cache
def load_vocabulary() -> NDArray[Any]:
    """Return the statistics of the common terms, sorted by term."""
    return np.frombuffer(VOCABULARY_PATH.read_bytes(), TERM_STATISTICS)
