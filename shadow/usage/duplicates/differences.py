"""Describes what sets each member of a group apart."""

import re
from collections.abc import Sequence

from skillcull.core.search.text.tokenizer import extract_content_words, extract_terms
from skillcull.core.utils.text import format_count, to_single_line
from skillcull.shadow.usage.duplicates.profile import SkillProfile

_MAX_TOPICS = 3
_MAX_HEADING_LENGTH = 40
_HEADING_MARKUP = re.compile(
    r"^\W*(?:(?:[a-z]+ )?\d+[a-z]?[:.)] +)?|[*`]| *\(.*|\W+$",
    re.IGNORECASE,
)
_STRUCTURAL_TERMS = frozenset(
    extract_terms(
        """activate additional best capabilities checklist common concepts contents core examples
        final format goal how important instructions introduction key notes not output overview
        practices prerequisites principles purpose quick reference related requirements resources
        rules see skill start steps summary table tips triggers usage why workflow works"""
    )
)


def describe_difference(
    profile: SkillProfile, others: Sequence[SkillProfile], read_tokens: int
) -> str:
    """Return one line, such as "900 tokens a read, 2 bundled files; only it covers: Mocking"."""
    size = f"{read_tokens:,} tokens a read"
    if bundled_files := profile.skill.bundled_files:
        size += f", {format_count(len(bundled_files), 'bundled file')}"
    if topics := _select_distinct_headings(profile, others):
        return f"{size}; only it covers: {', '.join(topics)}"
    if words := _select_distinct_words(profile, others):
        return f"{size}; only it mentions: {', '.join(words)}"
    return f"{size}; no topic of its own"


def measure_coverage(profile: SkillProfile, others: Sequence[SkillProfile]) -> float:
    """Return the share of the weight of the body terms of `others` that `profile` uses too."""
    weights = [(term, weight**2) for other in others for term, weight in other.body_vector.items()]
    covered = sum(weight for term, weight in weights if term in profile.body_counts)
    return covered / (sum(weight for _, weight in weights) or 1)


def _select_distinct_headings(profile: SkillProfile, others: Sequence[SkillProfile]) -> list[str]:
    """Return headings with a term that `others` never use. Each adds a new such term."""
    terms_by_heading = {}
    for raw_heading in profile.headings:
        heading = _HEADING_MARKUP.sub("", to_single_line(raw_heading[: 4 * _MAX_HEADING_LENGTH]))
        terms = set(extract_terms(heading)) - _STRUCTURAL_TERMS - set(profile.name_terms)
        if len(heading) <= _MAX_HEADING_LENGTH:
            terms_by_heading[heading] = {term for term in terms if not _uses_term(others, term)}

    def weigh_heading(heading: str) -> float:
        return max((profile.body_vector.get(t, 0) for t in terms_by_heading[heading]), default=0)

    selected, seen_terms = [], set[int]()
    for heading in sorted(filter(weigh_heading, terms_by_heading), key=weigh_heading, reverse=True):
        if seen_terms.isdisjoint(terms_by_heading[heading]):
            selected.append(heading)
            seen_terms |= terms_by_heading[heading]
    return selected[:_MAX_TOPICS]


def _select_distinct_words(profile: SkillProfile, others: Sequence[SkillProfile]) -> list[str]:
    words = {
        term: word
        for word in sorted(extract_content_words(profile.text), reverse=True)
        for term in extract_terms(word)
        if word.isalpha() and len(word) <= _MAX_HEADING_LENGTH
    }
    weights = {
        term: profile.summary_vector.get(term, 0) + profile.body_vector.get(term, 0)
        for term in words
        if (term in profile.summary_vector or profile.body_counts[term] > 1)
        and term not in _STRUCTURAL_TERMS
        and not _uses_term(others, term)
    }
    terms = sorted(filter(weights.get, weights), key=weights.__getitem__, reverse=True)
    return [words[term] for term in terms[:_MAX_TOPICS]]


def _uses_term(profiles: Sequence[SkillProfile], term: int) -> bool:
    return any(term in profile.all_terms for profile in profiles)
