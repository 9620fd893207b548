"""A lenient parser for the frontmatter of `SKILL.md`, which is often invalid YAML."""

import re
import textwrap
from typing import Any, NamedTuple

import yaml

from skillcull.core.utils.safe_yaml import load_untyped_yaml

_PROSE_KEYS = ("description", "when_to_use")
_OPENING_DELIMITER = re.compile(r"(?:\s|\ufeff|<!--(?s:.*?)-->)*+-{3,}[ \t]*\n")
_CLOSING_DELIMITER = re.compile(r"^(?:-{3,}|\.\.\.)[ \t]*$", re.MULTILINE)
_BLANK_LINE = re.compile(r"^[ \t]*$", re.MULTILINE)
_KEY = re.compile(r"([\w.-]+)[ \t]*:(?!\S)|(name|description)[ \t]*[:：]", re.IGNORECASE)
_BLOCK_INDICATOR = re.compile(r"[>|][+\d-]{0,2}(?:[ \t]+#.*)?(?!\S)")
_HEADING = re.compile(r"#+[ \t]+(.+)")
_NOT_PROSE = re.compile(r"<!--.*?(?:-->|\Z)|^```.*?(?:^```|\Z)", re.DOTALL | re.MULTILINE)


class SkillDocument(NamedTuple):
    frontmatter: dict[str, Any]
    """Every scalar is a string: `1.10`, `no` and `2027-01-02` are not converted."""
    body: str


def parse_document(text: str) -> SkillDocument:
    """If `text` has no frontmatter fields, all of it is the body."""
    header, body = split_frontmatter(text)
    fields = parse_frontmatter(header)
    return SkillDocument(fields, body if fields else text)


def parse_frontmatter(header: str) -> dict[str, Any]:
    """Return the fields of `header` by lower-case key. Invalid YAML is parsed key by key."""
    entries = _split_entries(header)
    fields = _parse_mapping(header)
    if fields is None:
        fields = {key: _parse_entry(key, raw_value) for key, raw_value in entries.items()}
    for key in _PROSE_KEYS:
        if key in entries and key in fields:
            fields[key] = _resolve_prose_value(entries[key], fields[key])
    return fields


def split_frontmatter(text: str) -> tuple[str, str]:
    """Return the unparsed header and the body. An unclosed header ends at a blank line."""
    opening = _OPENING_DELIMITER.match(text)
    if not opening:
        return "", text
    rest = text[opening.end() :] + "\n"
    closing = _CLOSING_DELIMITER.search(rest) or _BLANK_LINE.search(rest)
    assert closing  # the appended newline guarantees a blank line
    return textwrap.dedent(rest[: closing.start()]), rest[closing.end() + 1 : -1]


def extract_first_paragraph(body: str) -> str:
    """Return the first heading or paragraph of `body`, the fallback for a description."""
    for block in re.split(r"\n[ \t]*\n", _NOT_PROSE.sub("", body)):
        if any(character.isalnum() for character in block):
            heading = _HEADING.match(block.strip())
            return heading[1].rstrip("# ") if heading else block.strip().rstrip("=-\n")
    return ""


def _split_entries(header: str) -> dict[str, str]:
    """Return the raw value of each top-level key, with its continuation lines."""
    entries: dict[str, list[str]] = {}
    lines: list[str] = []
    for line in header.split("\n"):
        if key := _KEY.match(line):
            lines = entries[(key[1] or key[2]).lower()] = [line[key.end() :]]
        elif not line.startswith("#"):
            lines.append(line)
    return {key: "\n".join(lines) for key, lines in entries.items()}


def _parse_mapping(text: str) -> dict[str, Any] | None:
    try:
        value = load_untyped_yaml(text)
    except yaml.YAMLError:
        return None
    return {key.lower(): item for key, item in value.items()} if isinstance(value, dict) else None


def _parse_entry(key: str, raw_value: str) -> Any:
    """Parse one entry in isolation from invalid ones, falling back to its text."""
    mapping = _parse_mapping(f"{key}: {raw_value.expandtabs(2)}")
    if mapping is not None and mapping.keys() == {key}:
        return mapping[key]
    text = raw_value.strip()
    if indicator := _BLOCK_INDICATOR.match(text):
        text = text[indicator.end() :]
    elif text[:1] in ("'", '"') and text[1:].endswith(text[0]) and text.count(text[0]) == 2:
        text = text[1:-1]
    return " ".join(text.split())


def _resolve_prose_value(raw_value: str, parsed: Any) -> str:
    """Use unquoted prose verbatim: YAML would truncate it at ` #`, or parse `[x]` as a list."""
    if isinstance(parsed, str) and raw_value.lstrip()[:1] in ("'", '"', ">", "|"):
        return parsed.strip()
    return " ".join(raw_value.split())
