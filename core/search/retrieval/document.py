"""Extracts a skill's searchable text, without passages such as "Do not use for"."""

import re
from typing import NamedTuple

from skillcull.core.models.skill import Skill
from skillcull.core.search.text.tokenizer import extract_terms
from skillcull.core.utils.frontmatter import split_frontmatter
from skillcull.core.utils.text import replace_unprintable

MAX_CHARACTERS = 200_000

_NEGATIVE_SENTENCE = re.compile(
    r"\b(?:(?:do not|don't|never|not) (?:be )?(?:used?|trigger|invoke|activate|for|intended)"
    r"|skip (?:for|when|if))\b[^.\n]*(?:\.\w[^.\n]*)*",  # ".NET" does not end a sentence
    re.IGNORECASE,
)
_NEGATIVE_SECTION = re.compile(
    r"^(?:#+ |\*\*).{0,60}(?:when not to|not (?:use|for|trigger)|don't use|out of scope"
    r"|related skills|see also|non-goals|anti-trigger).*\n(?:(?!#).*\n)*",
    re.IGNORECASE | re.MULTILINE,
)


class SearchDocument(NamedTuple):
    name: list[int]
    summary: list[int]
    """The name, which counts double, the description and `when_to_use`."""
    full_text: list[int]
    """The summary, then the body."""
    embedding_text: str
    """The input of the sentence encoder."""


def build_document(skill: Skill, text: str) -> SearchDocument:
    """`text` is the content of the skill's `SKILL.md`."""
    when_to_use = skill.frontmatter.get("when_to_use", "")
    description = replace_unprintable(f"{skill.description} {when_to_use}"[:MAX_CHARACTERS])
    body = _NEGATIVE_SECTION.sub("", split_frontmatter(text)[1][:MAX_CHARACTERS])
    name = extract_terms(skill.declared_name)
    summary = 2 * name + extract_terms(remove_negative_sentences(description))
    title = re.sub("[-_]", " ", skill.declared_name)
    full_text = summary + extract_terms(remove_negative_sentences(body))
    return SearchDocument(name, summary, full_text, f"{title}. {description}")


def remove_negative_sentences(text: str) -> str:
    return _NEGATIVE_SENTENCE.sub("", text)
