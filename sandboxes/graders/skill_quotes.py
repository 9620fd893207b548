"""Remove long verbatim quotes of instructions from a text, and keep copies of their templates."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice

from skillcull.core.utils.markdown import parse_blocks

MIN_QUOTE_WORDS = 16

_SHINGLE_WORDS = 8
# Digits are skipped, because tools number the lines of a file. Each CJK character is a word.
_CJK = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_WORD = re.compile(rf"[{_CJK}]|[^\W\d_{_CJK}]+")
_HEADING = re.compile(r" {0,3}(#{1,6})\s")
_TEMPLATE_HEADING = re.compile(r"template|example|sample|boilerplate|output", re.IGNORECASE)
_LITERAL = re.compile(r'"[^"]{1,2000}"|“[^”]{1,2000}”|`[^`]{1,2000}`')

_Shingle = tuple[str, ...]


class QuoteRemover:
    """Finds quotes as runs of word n-grams, so case, wrapping and markup do not hide one."""

    def __init__(
        self, documents: Iterable[str], allowed_texts: Iterable[str], templates: Iterable[str] = ()
    ) -> None:
        """
        Args:
            documents: Markdown instructions.
            allowed_texts: Texts that the judge sees in both arms, and that may be quoted.
            templates: Files that the instructions supply for the agent to copy.
        """
        self.templates = list(templates)
        """Includes the parts of `documents` that are for the agent to copy."""
        self._document_shingles: set[_Shingle] = set()
        self._prose_shingles: set[_Shingle] = set()
        self._frontmatter_shingles: set[_Shingle] = set()
        for document in documents:
            if document.startswith("---"):
                self._frontmatter_shingles.update(islice(_iter_shingles(_list_words(document)), 1))
            prose, document_templates = _split_document(document)
            self._document_shingles.update(_iter_shingles(_list_words(document)))
            for passage in prose:
                self._prose_shingles.update(_iter_shingles(_list_words(passage)))
            self.templates += document_templates
        for text in (*allowed_texts, *self.templates):
            self._prose_shingles.difference_update(_iter_shingles(_list_words(text)))

    def has_overlap(self, text: str) -> bool:
        """Whether `text` has a phrase from any part of a document."""
        return not self._document_shingles.isdisjoint(_iter_shingles(_list_words(text)))

    def remove_quotes(self, text: str) -> str:
        """Delete each span that is copied from a document and has enough of its prose."""
        if not self._document_shingles:
            return text
        words = list(_WORD.finditer(text))
        parts, position = [], 0
        for first, last in self._find_quotes([word[0].casefold() for word in words]):
            start, end = _extend_span(text, words, first, last)
            parts.append(text[position:start])
            position = end
        return "".join(parts) + text[position:]

    def _find_quotes(self, words: list[str]) -> Iterator[tuple[int, int]]:
        """Yield the indices of the first and the last word of each quote."""
        first, last, prose_end, prose_count = 0, -1, 0, 0
        for index, shingle in enumerate(_iter_shingles(words)):
            if shingle not in self._document_shingles:
                continue
            if index > last:
                if prose_count >= MIN_QUOTE_WORDS:
                    yield first, last
                first, prose_count = index, 0
            last = index + _SHINGLE_WORDS - 1
            if shingle in self._frontmatter_shingles:  # A copy of the file, however short it is.
                prose_count += MIN_QUOTE_WORDS
            if shingle in self._prose_shingles:
                prose_count += last + 1 - max(index, prose_end)
                prose_end = last + 1
        if prose_count >= MIN_QUOTE_WORDS:
            yield first, last


def _list_words(text: str) -> list[str]:
    return [word.casefold() for word in _WORD.findall(text)]


def _iter_shingles(words: list[str]) -> Iterator[_Shingle]:
    return zip(*(words[offset:] for offset in range(_SHINGLE_WORDS)), strict=False)


def _split_document(document: str) -> tuple[list[str], list[str]]:
    """Return the passages of prose, and the templates: code, quotations and example sections."""
    lines = document.split("\n")
    prose, templates = [""], []
    template_level = 0
    for block in parse_blocks(document):
        line = lines[min(block.line_number, len(lines)) - 1]
        if block.language is None and (heading := _HEADING.match(line)):
            level = len(heading[1])
            if not template_level or level <= template_level:
                is_template = level > 1 and _TEMPLATE_HEADING.search(line)
                template_level = level if is_template else 0
        if block.language is not None or template_level or line.lstrip().startswith(">"):
            templates.append(block.text)
            prose.append("")
        else:
            prose[-1] += f"\n{block.text}"
            if not block.text.startswith(("name:", "description:")):  # YAML quotes its values.
                templates += _LITERAL.findall(block.text)
    return prose, templates


def _extend_span(text: str, words: list[re.Match[str]], first: int, last: int) -> tuple[int, int]:
    """Include the quote's own punctuation, and its lines if nothing else is on them."""
    start, end = words[first].start(), words[last].end()
    previous_end = words[first - 1].end() if first else 0
    next_start = words[last + 1].start() if last + 1 < len(words) else len(text)
    line_start, line_end = text.rfind("\n", previous_end, start), text.find("\n", end, next_start)
    starts_line, ends_text = line_start >= 0 or not first, next_start == len(text)
    if starts_line and (line_end >= 0 or ends_text):
        start, end = line_start + 1, line_end + 1 or len(text)
        if text.startswith("name:", start) and text.endswith("---\n", 0, start):
            start -= len("---\n")
        if text.count("```", start, end) % 2 and text.startswith("```", end):
            end += len("```")
        return start, end
    start = line_start + 1 if starts_line else len(text[:start].rstrip("\"'“*_`("))
    return start, next_start - len(text[end:next_start].lstrip(".!?。\"'”*_`)"))
