"""Selects the pairs of skills that are worth comparing, and computes their features."""

from collections import defaultdict
from collections.abc import Sequence
from heapq import nlargest
from itertools import pairwise
from typing import NamedTuple

from skillcull.shadow.usage.duplicates.profile import SkillProfile, compute_cosine

_KEY_TERM_COUNT = 10
_MAX_POSTING_LENGTH = 60
_CANDIDATES_PER_SKILL = 10
_JOB_TERM_COUNT = 4
"""A description usually states the job in this many terms."""
_MAX_COVERED_TOPIC_WEIGHT = 0.18
_FREQUENT_TERM_COUNT = 8
_SHORT_BODY_TERM_COUNT = 100
_TOPIC_WEIGHT_PRIOR = 0.3
"""Shrinks `distinct_topics` towards 0 for a short skill, where one term would dominate it."""


class PairFeatures(NamedTuple):
    """Each is from 0 to 1, and symmetric in the two skills."""

    text_similarity: float
    """The mean of the cosine similarities of the summaries and of the bodies."""
    same_subject: bool
    """Whether the names are equal, apart from generic words, inflection and abbreviation."""
    distinct_subjects: float
    """How far each name has a term that the other skill lacks, as siblings' names do."""
    narrower_subject: float
    """How far at least one name has such a term."""
    distinct_topics: float
    """The weight of the summary's terms that a skill repeats and the other skill never uses."""
    shared_template: float
    """The share of headings in common. With different subjects, it indicates one author."""
    shared_phrasing: float
    """The share of the descriptions' adjacent term pairs in common, if the subjects differ."""
    shared_prefix: bool
    shared_frontmatter: float
    distinct_product: bool
    """Whether one is about a product that the other never mentions."""
    complementary: bool
    """Whether one names the other, one plugin has both, or they convert in opposite directions."""


def select_candidate_pairs(profiles: Sequence[SkillProfile]) -> list[tuple[int, int]]:
    """Return sorted index pairs: for each skill, those that share the most key terms with it."""
    key_weights = [_select_key_terms(profile) for profile in profiles]
    postings: dict[int, list[int]] = defaultdict(list)
    for index, weights in enumerate(key_weights):
        for term in weights:
            postings[term].append(index)
    for term, indexes in postings.items():  # the limit keeps the cost linear in the skills
        postings[term] = nlargest(_MAX_POSTING_LENGTH, indexes, key=lambda i: key_weights[i][term])
    pairs = set()
    for index, weights in enumerate(key_weights):
        scores: dict[int, float] = defaultdict(float)
        for term, weight in weights.items():
            for other in postings[term]:
                scores[other] += weight * key_weights[other][term]
        scores.pop(index, None)
        for other in nlargest(_CANDIDATES_PER_SKILL, scores, key=scores.__getitem__):
            pairs.add((min(index, other), max(index, other)))
    return sorted(pairs)


def compute_pair_features(first: SkillProfile, second: SkillProfile) -> PairFeatures:
    distinct_topics = max(
        _weigh_distinct_topics(first, second), _weigh_distinct_topics(second, first)
    )
    is_covered = distinct_topics <= _MAX_COVERED_TOPIC_WEIGHT
    unmatched = (
        _find_unmatched_terms(first, second, is_covered),
        _find_unmatched_terms(second, first, is_covered),
    )
    own_first = _select_own_subjects(unmatched[0], first, second)
    own_second = _select_own_subjects(unmatched[1], second, first)
    absences = _compute_absence(own_first, second), _compute_absence(own_second, first)
    is_different = any(unmatched)
    shared_terms = first.subject_terms & second.subject_terms
    orders = [[term for term in p.name_terms if term in shared_terms] for p in (first, second)]
    is_reordered = orders[0] != orders[1]
    headings = set(first.headings), set(second.headings)
    bigrams = set(pairwise(first.description_terms)), set(pairwise(second.description_terms))
    keys = first.frontmatter_keys, second.frontmatter_keys
    summary_similarity = compute_cosine(first.summary_vector, second.summary_vector)
    body_similarity = compute_cosine(first.body_vector, second.body_vector)
    return PairFeatures(
        min((summary_similarity + body_similarity) / 2, 1),
        not is_different and bool(first.subject_terms) and not is_reordered,
        min(absences),
        max(absences),
        distinct_topics,
        is_different * min(len(headings[0] & headings[1]), 4) / 4,
        is_different * len(bigrams[0] & bigrams[1]) / max(min(map(len, bigrams)), 1),
        is_different and first.name_terms[:1] == second.name_terms[:1],
        is_different * len(keys[0] & keys[1]) / max(len(keys[0] | keys[1]), 1),
        _has_distinct_product(first, second) or _has_distinct_product(second, first),
        _is_complement(first, second) or _is_complement(second, first),
    )


def _select_key_terms(profile: SkillProfile) -> dict[int, float]:
    vector = profile.summary_vector
    terms = nlargest(_KEY_TERM_COUNT, vector, key=vector.__getitem__)
    weights = {term: vector[term] for term in terms}
    for term in sorted(profile.subject_terms):
        weights[term] = vector.get(term, 0) + 1 / len(profile.subject_terms)
    for term, expansion in profile.abbreviations.items():
        if expansion >= profile.subject_terms:
            weights.setdefault(term, 1)
    return weights


def _find_unmatched_terms(
    profile: SkillProfile, other: SkillProfile, is_covered: bool
) -> frozenset[int]:
    """Return the subject terms of `profile` that the name of `other` has in no form."""
    matched = set(other.name_terms)
    matched.update(_find_abbreviations(other, profile))
    matched.update(*_find_abbreviations(profile, other).values())
    # `commit` matches `git-commit` if its description starts with git, and it covers the topics.
    if matched & profile.subject_terms and is_covered:
        matched.update(other.description_terms[:_JOB_TERM_COUNT])
    return profile.subject_terms - matched


def _find_abbreviations(profile: SkillProfile, other: SkillProfile) -> dict[int, frozenset[int]]:
    """Return the abbreviations of `profile` that `other` has in its name, in the same sense."""
    return {
        term: expansion
        for term in other.name_terms
        if (expansion := profile.abbreviations.get(term))
        and (
            term in profile.body_counts
            or all(word in other.summary_vector or word in other.body_counts for word in expansion)
        )
    }


def _select_own_subjects(
    terms: frozenset[int], profile: SkillProfile, other: SkillProfile
) -> list[int]:
    """Return the `terms` that `profile` uses more than `other`. A renamed copy has none."""
    return [
        term
        for term in terms
        if profile.description_terms.count(term) > other.description_terms.count(term)
        or profile.body_counts[term] > other.body_counts[term] + 1
    ]


def _compute_absence(terms: list[int], other: SkillProfile) -> float:
    """Return 1 if `other` never uses one of `terms`, and near 0 if it is about all of them."""
    return max(
        (
            1
            - 0.45 * (term in other.description_terms)
            - 0.45 * min(other.body_counts[term] / _FREQUENT_TERM_COUNT, 1)
            for term in terms
        ),
        default=0,
    )


def _weigh_distinct_topics(profile: SkillProfile, other: SkillProfile) -> float:
    weights = {
        term: weight**2 * (0.1 + min(profile.body_counts[term], _FREQUENT_TERM_COUNT))
        for term, weight in profile.summary_vector.items()
        if term in profile.body_counts or term in profile.description_terms
    }
    # One use in a long body is only a mention.
    min_count = 1 if len(other.body_counts) < _SHORT_BODY_TERM_COUNT else 2
    distinct_weight = sum(
        weight
        for term, weight in weights.items()
        if term not in other.summary_vector and other.body_counts[term] < min_count
    )
    return distinct_weight / (sum(weights.values()) + _TOPIC_WEIGHT_PRIOR)


def _has_distinct_product(profile: SkillProfile, other: SkillProfile) -> bool:
    return any(
        term not in other.summary_vector and term not in other.body_counts
        for term in profile.product_terms
    )


def _is_complement(profile: SkillProfile, other: SkillProfile) -> bool:
    name, other_name = profile.skill.declared_name.lower(), other.skill.declared_name.lower()
    return (
        (other_name in profile.identifiers and other_name not in name)
        or not profile.plugins.isdisjoint(other.plugins)
        or _converts_to_input(name, other_name)
    )


def _converts_to_input(name: str, other_name: str) -> bool:
    """Return whether `name` converts to what `other_name` converts from."""
    source, separator, _ = other_name.partition("-to-")
    return bool(separator) and name.partition("-to-")[2] == source.rpartition("-")[2] != ""
