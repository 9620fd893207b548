"""Trains a `Ranker` from tasks whose correct skill is known. It does no I/O."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from skillcull.core.models.skill import Skill
from skillcull.core.search.ranker.model import Ranker
from skillcull.core.search.retrieval.postings import FloatArray
from skillcull.core.search.retrieval.query import SearchQuery

_HEADING = re.compile(r"^#+ (.{1,100})", re.MULTILINE)
_MAX_FEATURE_VALUE_LENGTH = 60

# In logits, and tuned on the same split as the weights in `scoring`.
_TEMPLATE_WEIGHT = 3.2
_RESIDUAL_WEIGHT = 2.5
_USAGE_WEIGHT = 0.7
_NEUTRAL_TASK_COUNT = 2.3
"""Fewer tasks are too little evidence to rank a skill above unused skills of its template."""


class RankerExample(NamedTuple):
    skill: str
    """The name of the correct skill for `query`."""
    query: SearchQuery
    search_probabilities: Mapping[str, float]
    """By name, the probability that search without a ranker gave each of its best matches."""


class TemplateSimilarity:
    """The cosine similarity of skills' frontmatter fields and headings.

    Skills from one author or collection share a template. Boosting all of them keeps a used skill
    from displacing the unused ones.
    """

    def __init__(self, features_by_skill: Mapping[str, set[str]]) -> None:
        self.names = list(features_by_skill)
        frequencies = Counter(f for features in features_by_skill.values() for f in features)
        shared_features = (feature for feature, count in frequencies.items() if count > 1)
        column_by_feature = {feature: column for column, feature in enumerate(shared_features)}
        # The nonzero cells of a sparse skill-by-feature matrix.
        cells = [
            (row, feature)
            for row, features in enumerate(features_by_skill.values())
            for feature in features
            if feature in column_by_feature
        ]
        self._rows = np.array([row for row, _ in cells], np.intp)
        self._columns = np.array([column_by_feature[feature] for _, feature in cells], np.intp)
        idf = np.array([math.log(len(self.names) / frequencies[feature]) for _, feature in cells])
        self._weights = idf / np.sqrt(self._sum_rows(idf**2) + 1e-9)[self._rows]
        self._total_similarities = self._sum_similarities(np.ones(len(self.names)))

    def compute_log_shares(self, used_names: Container[str]) -> dict[str, float]:
        """Return the log of the share of each skill's total similarity that is to `used_names`."""
        mask = np.array([name in used_names for name in self.names], float)
        shares = np.log(0.02 + self._sum_similarities(mask) / (self._total_similarities + 0.3))
        return dict(zip(self.names, shares.tolist(), strict=True))

    def _sum_similarities(self, mask: FloatArray) -> FloatArray:
        """Return each skill's summed similarity to the other skills where `mask` is 1."""
        masked_weights = self._weights * mask[self._rows]
        other_weights = np.bincount(self._columns, masked_weights)[self._columns] - masked_weights
        return self._sum_rows(self._weights * other_weights)

    def _sum_rows(self, values: FloatArray) -> FloatArray:
        return np.bincount(self._rows, values, len(self.names)).astype(float)


def extract_template_features(skill: Skill, text: str) -> set[str]:
    """Return the name prefix, the frontmatter fields, and the headings of `text`."""
    prefix = skill.declared_name.partition("-")[0]
    return {f"{prefix}-", *_flatten_fields(skill.frontmatter), *_HEADING.findall(text.lower())}


def train_ranker(examples: Sequence[RankerExample], similarity: TemplateSimilarity) -> Ranker:
    """Return a ranker of strength 1. `similarity` must cover every skill in `examples`."""
    queries_by_skill: dict[str, list[SearchQuery]] = defaultdict(list)
    for example in examples:
        queries_by_skill[example.skill].append(example.query)
    log_shares = similarity.compute_log_shares(queries_by_skill)
    biases = {name: _TEMPLATE_WEIGHT * log_share for name, log_share in log_shares.items()}
    unknown_skill_bias = np.median([biases[name] for name in queries_by_skill])
    for name, residual in _compute_residuals(examples).items():
        biases[name] += _RESIDUAL_WEIGHT * residual
    for name, queries in queries_by_skill.items():
        biases[name] += _USAGE_WEIGHT * math.log(len(queries) / _NEUTRAL_TASK_COUNT)
    names = [*queries_by_skill, *(name for name in biases if name not in queries_by_skill)]
    centroids = [
        np.mean([() if query.embedding is None else query.embedding for query in queries], axis=0)
        for queries in queries_by_skill.values()
    ]
    # A key has a term in its high 32 bits, and a skill's index in its low 32 bits.
    key_arrays = [
        query.unique_terms.astype(np.uint64) << 32 | index
        for index, queries in enumerate(queries_by_skill.values())
        for query in queries
    ]
    keys, counts = np.unique(np.concatenate(key_arrays), return_counts=True)
    _, term_indexes = np.unique(keys >> 32, return_inverse=True)
    term_totals = np.bincount(term_indexes, counts)[term_indexes]
    is_shared = term_totals > 1  # a term of one task is weak evidence, and could reveal that task
    return Ranker(
        names=np.array(names),
        biases=np.array([*map(biases.get, names), unknown_skill_bias], np.float32),
        centroids=np.array(centroids, np.float32),
        terms=(keys[is_shared] >> 32).astype(np.uint32),
        vote_indexes=keys[is_shared].astype(np.int32),
        vote_shares=(counts / (term_totals + 1))[is_shared].astype(np.float32),
        strength=np.array(1.0),
    )


def _compute_residuals(examples: Sequence[RankerExample]) -> dict[str, float]:
    """Return each skill's actual minus expected number of tasks, scaled to between -1 and 1."""
    actual_counts = Counter(example.skill for example in examples)
    expected_counts: dict[str, float] = defaultdict(float, dict.fromkeys(actual_counts, 0))
    for example in examples:
        for name, probability in example.search_probabilities.items():
            expected_counts[name] += probability
    return {
        name: (actual_counts[name] - expected) / (1 + actual_counts[name] + expected)
        for name, expected in expected_counts.items()
    }


def _flatten_fields(mapping: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    """Yield each dotted key, and `KEY=VALUE` for each short string value."""
    for key, value in mapping.items():
        yield f"{prefix}{key}"
        is_short_string = isinstance(value, str) and len(value) < _MAX_FEATURE_VALUE_LENGTH
        if isinstance(value, dict):
            yield from _flatten_fields(value, f"{prefix}{key}.")
        elif is_short_string and key != "description":
            yield f"{prefix}{key}={value}"
