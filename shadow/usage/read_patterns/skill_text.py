"""The words of a skill's listing and of its body, by search term."""

import re

from skillcull.core.models.skill import Skill
from skillcull.core.search.text.tokenizer import extract_terms

_WORD = re.compile(r"[^\W\d_][^\W_]+")
_MAX_WORD_LENGTH = 30


def get_listed_description(skill: Skill) -> str:
    return f"{skill.description} {skill.frontmatter.get('when_to_use') or ''}".strip()


def extract_listed_terms(skill: Skill) -> list[int]:
    return extract_terms(f"{skill.declared_name} {get_listed_description(skill)}")


def map_terms_to_words(text: str) -> dict[int, str]:
    """Return the first spelling in `text` of each term."""
    words: dict[int, str] = {}
    for word in dict.fromkeys(_WORD.findall(text)):
        if len(word) <= _MAX_WORD_LENGTH and len(terms := extract_terms(word)) == 1:
            words.setdefault(terms[0], word.lower() if word.istitle() else word)
    return words
