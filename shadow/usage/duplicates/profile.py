"""Reduces a skill to the terms by which it is compared with others.

Term weights come from the vocabulary that search ships, so that the score of a pair does not
depend on the rest of the library.
"""

import math
import re
from collections import Counter
from dataclasses import dataclass
from functools import cache, cached_property
from heapq import nlargest
from itertools import pairwise

from skillcull.core.models.skill import Skill
from skillcull.core.search.relevance.classifier import load_vocabulary
from skillcull.core.search.relevance.features import MAX_WEIGHT
from skillcull.core.search.retrieval.document import remove_negative_sentences
from skillcull.core.search.text.tokenizer import extract_terms
from skillcull.core.utils.frontmatter import split_frontmatter

TermVector = dict[int, float]

_MAX_DESCRIPTION_LENGTH = 1_500
_MAX_BODY_LENGTH = 50_000
_MAX_PROSE_LENGTH = 10_000
_VECTOR_SIZE = 150
_LEADING_TERM_COUNT = 7
_MIN_PRODUCT_TERM_COUNT = 4
_UNKNOWN_TERM_WEIGHT = 0.3
_HEADING = re.compile(r"^#{2,3} +(\S.*)", re.MULTILINE)
_CODE_BLOCK = re.compile(r"^ *(```|~~~).*?(?:^ *\1|\Z)", re.MULTILINE | re.DOTALL)
_CAPITALIZED_WORD = re.compile(r"(?<=[a-z,] )[A-Z]\w+")
_IDENTIFIER = re.compile(r"\w+(?:-\w+)*")
_QUOTED_IDENTIFIER = re.compile(r"[`*/:@\[](\w+)(?=[`*/\]])")
_NAME_SYNONYMS = {
    "commit message": "commit",
    "commit messages": "commit",
    "docs": "documentation",
    "k8s": "kubernetes",
    "postgresql": "postgres",
    "pull request": "pr",
}
_NAME_SYNONYM = re.compile(rf"\b(?:{'|'.join(_NAME_SYNONYMS)})\b")
_GENERIC_NAME_TERMS = frozenset(
    extract_terms(
        """advisor architect assistant authoring basics best builder complete comprehensive
        create creator effective essentials excellence expert fundamentals generate generator
        guide guidelines handbook helper kit manager master mastery methodology patterns playbook
        practices principles pro process professional senior skill smart specialist standards
        strategies structured systematic techniques tips tool toolkit ultimate v2 v3
        workflow write writer conventions copy cycle new old rules"""
    )
)


@dataclass(frozen=True)
class SkillProfile:
    skill: Skill
    text: str
    """The description and the body, in lower case."""
    name_terms: list[int]
    subject_terms: frozenset[int]
    """`name_terms` without words such as "guide" and "expert"."""
    abbreviations: dict[int, frozenset[int]]
    """The terms behind each acronym and concatenation of adjacent words of the name."""
    description_terms: list[int]
    product_terms: list[int]
    """The capitalized words at the start of the description that the body repeats."""
    summary_vector: TermVector
    """Of the name and the description, with unit norm."""
    body_counts: Counter[int]
    body_vector: TermVector
    headings: list[str]
    frontmatter_keys: frozenset[str]
    """The optional keys, with those of `metadata`. An author tends to use one set."""
    plugins: frozenset[str]
    identifiers: frozenset[str]
    """The words that may be the name of another skill."""

    @cached_property
    def all_terms(self) -> frozenset[int]:
        """Includes the code blocks, and the text past the limit of `body_counts`."""
        return frozenset(self.name_terms + extract_terms(self.text))


def build_profile(skill: Skill, text: str) -> SkillProfile:
    """`text` is the content of the skill's `SKILL.md`."""
    body = split_frontmatter(text)[1][:_MAX_BODY_LENGTH]
    name = " ".join(re.findall(r"[^\W_]+", skill.declared_name.lower()))
    name = _NAME_SYNONYM.sub(lambda match: _NAME_SYNONYMS[match[0]], name)
    name_terms = extract_terms(name)
    description = remove_negative_sentences(skill.description[:_MAX_DESCRIPTION_LENGTH])
    description_terms = extract_terms(description)
    prose = _CODE_BLOCK.sub("", body)
    body_counts = Counter(extract_terms(prose[:_MAX_PROSE_LENGTH]))
    capitalized_terms = set(description_terms[:_LEADING_TERM_COUNT]).intersection(
        extract_terms(" ".join(_CAPITALIZED_WORD.findall(description)))
    )
    full_text = f"{skill.description[:_MAX_DESCRIPTION_LENGTH]} {body}".lower()
    identifiers = [word for word in _IDENTIFIER.findall(full_text) if "-" in word]
    metadata = skill.frontmatter.get("metadata")
    keys = [*skill.frontmatter, *(metadata if isinstance(metadata, dict) else ())]
    return SkillProfile(
        skill,
        full_text,
        name_terms,
        frozenset(name_terms) - _GENERIC_NAME_TERMS or frozenset(name_terms),
        _list_abbreviations(name),
        description_terms,
        [term for term in capitalized_terms if body_counts[term] >= _MIN_PRODUCT_TERM_COUNT],
        _build_vector(Counter(2 * name_terms + description_terms)),
        body_counts,
        _build_vector(body_counts),
        _HEADING.findall(prose),
        frozenset(map(str, keys)) - {"name", "description"},
        frozenset(location.plugin for location in skill.locations if location.plugin),
        frozenset(identifiers + _QUOTED_IDENTIFIER.findall(full_text)),
    )


def _get_term_weight(term: int) -> float:
    """Return a weight from 0 to 1, which is high for a rare term that names a subject."""
    return _load_term_weights().get(term, _UNKNOWN_TERM_WEIGHT)


def compute_cosine(first: TermVector, second: TermVector) -> float:
    return sum(first[term] * second[term] for term in sorted(first.keys() & second.keys()))


@cache
def _load_term_weights() -> TermVector:
    return {
        term: math.sqrt(idf * topicality) / MAX_WEIGHT
        for term, idf, topicality in load_vocabulary().tolist()
    }


def _build_vector(counts: Counter[int]) -> TermVector:
    weights = {term: count**0.7 * _get_term_weight(term) for term, count in counts.items()}
    terms = nlargest(_VECTOR_SIZE, weights, key=weights.__getitem__)
    norm = math.hypot(*(weights[term] for term in terms)) or 1
    return {term: weights[term] / norm for term in terms}


def _list_abbreviations(name: str) -> dict[int, frozenset[int]]:
    """`test driven development` gives `tdd`, and `spring boot` gives `springboot`."""
    words = name.split()
    expansions = {"".join(pair): " ".join(pair) for pair in pairwise(words)}
    for length in (3, 4):
        for start in range(len(words) - length + 1):
            run = words[start : start + length]
            expansions["".join(word[0] for word in run)] = " ".join(run)
    return {
        term: frozenset(extract_terms(expansion))
        for abbreviation, expansion in expansions.items()
        for term in extract_terms(abbreviation)
    }
