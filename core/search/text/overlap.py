"""Finds pairs of skills whose descriptions are too similar for an agent to distinguish."""

import math
from collections import Counter, defaultdict
from typing import NamedTuple

from skillcull.core.models.skill import Skill
from skillcull.core.search.text.tokenizer import extract_content_words

_MIN_WORD_COUNT = 4
_MAX_CANDIDATES_PER_WORD = 50


class DescriptionOverlap(NamedTuple):
    first: str
    second: str
    similarity: float
    """The Jaccard similarity of the two descriptions' content words."""


def find_overlaps(skills: list[Skill], min_similarity: float = 0.6) -> list[DescriptionOverlap]:
    """Pair each skill with its most similar predecessor, and return the pairs by similarity.

    One pair for each skill keeps the result linear when many skills are copies.
    """
    word_sets = [extract_content_words(skill.description) for skill in skills]
    frequencies = Counter(word for words in word_sets for word in words)
    rarest_first = sorted(frequencies, key=lambda word: (frequencies[word], word))
    rank_by_word = {word: rank for rank, word in enumerate(rarest_first)}
    indexes_by_word: dict[str, list[int]] = defaultdict(list)
    overlaps = []
    for index, words in enumerate(word_sets):
        if len(words) < _MIN_WORD_COUNT:
            continue
        # Prefix filtering: two sets with `min_similarity` must share one of their rarest words.
        prefix_length = len(words) - math.ceil(min_similarity * len(words)) + 1
        prefix = sorted(words, key=rank_by_word.__getitem__)[:prefix_length]
        candidates = Counter(
            other for word in prefix for other in indexes_by_word[word][-_MAX_CANDIDATES_PER_WORD:]
        )
        similarities = (
            (len(words & word_sets[other]) / len(words | word_sets[other]), other)
            for other, _ in candidates.most_common(5)
        )
        similarity, nearest = max(similarities, default=(0, 0))
        if similarity >= min_similarity:
            names = skills[nearest].name, skills[index].name
            overlaps.append(DescriptionOverlap(*names, round(similarity, 2)))
        for word in prefix:
            indexes_by_word[word].append(index)
    return sorted(overlaps, key=lambda overlap: -overlap.similarity)
