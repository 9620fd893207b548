"""Decides from a pair's features whether two skills do the same job.

The thresholds are tuned on the published skills in `benchmarks/duplicates.py`.
"""

from skillcull.shadow.usage.duplicates.features import PairFeatures


def is_duplicate(pair: PairFeatures, embedding_similarity: float = 0) -> bool:
    """`embedding_similarity` can only add duplicates to those that words find."""
    if pair.complementary or pair.distinct_product:
        return False
    if pair.same_subject:
        return (pair.text_similarity >= 0.28 and pair.distinct_topics <= 0.45) or (
            embedding_similarity >= 0.57 and pair.distinct_topics <= 0.6
        )
    if _is_edited_copy(pair):
        return True
    if _are_siblings(pair):
        return False
    return _is_close(pair, embedding_similarity)


def is_compatible(pair: PairFeatures) -> bool:
    """Return whether two duplicates of a third skill may be in one group with it."""
    if pair.complementary or pair.distinct_product:
        return False
    if pair.same_subject:
        return pair.text_similarity >= 0.18
    return not _are_siblings(pair) and pair.text_similarity >= 0.3 and pair.distinct_topics <= 0.4


def is_close_duplicate(pair: PairFeatures) -> bool:
    """Return whether two members of a group are so similar that no reads need confirm it."""
    return pair.text_similarity >= 0.48


def _is_edited_copy(pair: PairFeatures) -> bool:
    return (
        pair.text_similarity >= 0.75
        and pair.distinct_topics <= 0.02
        and pair.narrower_subject <= 0.4
    )


def _are_siblings(pair: PairFeatures) -> bool:
    """Return whether each skill has its own subject, or both come from one author's suite."""
    return (
        pair.distinct_subjects > 0.35
        or pair.shared_prefix
        or pair.shared_frontmatter > 0.4
        or pair.shared_phrasing > 0.3
        or pair.shared_template >= 0.5
    )


def _is_close(pair: PairFeatures, embedding_similarity: float) -> bool:
    is_narrower = pair.narrower_subject > 0.8
    if embedding_similarity >= 0.75:
        max_distinct_topics = 0.2 if is_narrower else 0.3
        return pair.text_similarity >= 0.35 and pair.distinct_topics <= max_distinct_topics
    return pair.text_similarity >= 0.43 and pair.distinct_topics <= 0.15 and not is_narrower
