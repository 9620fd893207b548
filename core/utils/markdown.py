"""Split Markdown into prose and code, following CommonMark."""

from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from markdown_it import MarkdownIt


class MarkdownBlock(NamedTuple):
    line_number: int
    """The 1-based number of the first line of `text`."""
    text: str
    """The content without fences, indentation, or the markers of enclosing lists and quotes."""
    language: str | None
    """None for prose. Empty for indented code and for a fence that names no language."""


class MarkdownSection(NamedTuple):
    heading: str
    start_line: int
    """The 0-based index of the heading's line."""
    end_line: int
    """The index of the next heading of the same or a higher level, or the number of lines."""


def parse_blocks(text: str) -> Iterator[MarkdownBlock]:
    """Yield each paragraph, heading and code block of `text`, in order."""
    for token in _get_parser().parse(text):
        line_number = token.map[0] + 1 if token.map else 1
        if token.type == "fence":
            language = next(iter(token.info.lower().split()), "")
            yield MarkdownBlock(line_number + 1, token.content, language)
        elif token.type == "code_block":
            yield MarkdownBlock(line_number, token.content, "")
        elif token.type == "inline":
            yield MarkdownBlock(line_number, token.content, None)


def find_code_blocks(text: str) -> list[MarkdownBlock]:
    """Return the fenced and indented code blocks of `text`."""
    return [block for block in parse_blocks(text) if block.language is not None]


def find_sections(text: str) -> list[MarkdownSection]:
    """Return the section of each heading that is not in a list or a quote, in order."""
    headings = [
        (token.tag, token.map[0], inline.content)
        for token, inline in pairwise(_get_parser().parse(text))
        if token.type == "heading_open" and token.map and not token.level
    ]
    line_count = text.count("\n") + 1
    return [
        MarkdownSection(
            heading,
            start,
            next((line for other, line, _ in headings[index + 1 :] if other <= tag), line_count),
        )
        for index, (tag, start, heading) in enumerate(headings)
    ]


def find_code_spans(prose: str) -> list[tuple[int, int]]:
    """Return the start and end offsets of each inline code span, including its backticks."""
    from markdown_it.rules_inline import StateInline, backtick

    # Inline tokens have no offsets, so the rule for code spans is called directly.
    state = StateInline(prose, _get_parser(), {}, [])
    spans = []
    while (start := prose.find("`", state.pos)) >= 0:
        preceding = prose[state.pos : start]
        if (len(preceding) - len(preceding.rstrip("\\"))) % 2:
            state.pos = start + 1
            continue
        state.pos, state.pending, token_count = start, "", len(state.tokens)
        backtick(state, False)
        if len(state.tokens) > token_count:
            spans.append((start, state.pos))
    return spans


@cache
def _get_parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    # Skills wrap Markdown in XML tags, and fences inside an HTML block are not parsed.
    return MarkdownIt("commonmark", {"html": False}).disable("inline")
