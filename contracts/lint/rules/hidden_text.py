"""Find invisible characters, which a model reads but a reviewer cannot see."""

import re
import unicodedata
from collections.abc import Container, Iterator

from skillcull.contracts.lint.finding import LintFinding, LintRule
from skillcull.contracts.lint.lines import find_code_lines

_TAGS = r"\U000e0000-\U000e007f"
_SELECTORS = r"\ufe00-\ufe0f\U000e0100-\U000e01ef"
_ZERO_WIDTH = r"\u200b-\u200f\u2060-\u2064\ufeff"

# The flag emoji of England, Scotland and Wales are tag sequences.
_FLAG = re.compile(
    r"\U0001f3f4\U000e0067\U000e0062[\U000e0061-\U000e007a]{3}\U000e007f",
)
# A single variation selector or joiner is legitimate. A run of them can encode a message.
_HIDDEN_TEXT = re.compile(rf"[{_TAGS}\u202d\u202e]|[{_SELECTORS}{_ZERO_WIDTH}]{{4}}")
_BIDI_CONTROL = re.compile(r"[\u202a-\u202c\u2066-\u2069]")
_INVISIBLE = re.compile(rf"[{_ZERO_WIDTH}]")
_CANDIDATE = re.compile(rf"[{_TAGS}{_SELECTORS}{_ZERO_WIDTH}\u202a-\u202e\u2066-\u2069]")
# A sanitizer's table of single characters has no text to reorder.
_CHARACTER_LIST = re.compile(rf"""\s*+(?:["'][^\x00-\x7f{_TAGS}{_SELECTORS}]["'],?+\s*+)++""")
_JOINING_SCRIPTS = range(0x0590, 0x1E00)
"""Hebrew, Arabic and the scripts of South and South-East Asia."""


def check_hidden_text(text: str) -> Iterator[LintFinding]:
    if text.isascii() or not _CANDIDATE.search(text):
        return
    for line_number, line in enumerate(text.removeprefix("\ufeff").split("\n"), 1):
        if line.isascii():
            continue
        if _CHARACTER_LIST.fullmatch(line):
            continue
        line = _FLAG.sub(lambda flag: " " * len(flag[0]), line)
        if match := _HIDDEN_TEXT.search(line) or _find_unneeded_bidi_control(line):
            message = (
                f"{_describe_character(match)} can hide or reorder text. Remove it and any others."
            )
            yield LintFinding(LintRule.HIDDEN_TEXT, message, line_number)
        elif match := next((m for m in _INVISIBLE.finditer(line) if not _is_legitimate(m)), None):
            message = (
                f"{_describe_character(match)} is invisible, and corrupts copied text. Remove it."
            )
            yield LintFinding(LintRule.INVISIBLE_CHARACTER, message, line_number)


def check_bundled_text(path: str, text: str, is_sample: bool) -> Iterator[LintFinding]:
    """Report a zero-width character only in commands: elsewhere it is harmless, or data."""
    findings = list(check_hidden_text(text))
    command_lines: Container[int] = ()
    if findings and not is_sample and path.endswith(".sh"):
        command_lines = {finding.line for finding in findings}
    elif findings and not is_sample and path.endswith(".md"):
        command_lines = find_code_lines(text)
    yield from (f for f in findings if f.rule == LintRule.HIDDEN_TEXT or f.line in command_lines)


def _find_unneeded_bidi_control(line: str) -> re.Match[str] | None:
    match = _BIDI_CONTROL.search(line)
    return None if match and _has_right_to_left_letters(line) else match


def _has_right_to_left_letters(line: str) -> bool:
    return any(c.isalpha() and unicodedata.bidirectional(c) in ("R", "AL") for c in line)


def _is_legitimate(match: re.Match[str]) -> bool:
    line, offset = match.string, match.start()
    before, after = line[offset - 1 : offset], line[offset + 1 : offset + 2]
    if "```" in line.replace(match[0], "") and "`" in before + after:  # escapes a nested fence
        return True
    if match[0] in "\u200e\u200f":
        return _has_right_to_left_letters(line)
    if match[0] == "\u200d" and not before.isascii() and not after.isascii():  # emoji sequence
        return True
    return any(ord(neighbour) in _JOINING_SCRIPTS for neighbour in before + after)


def _describe_character(match: re.Match[str]) -> str:
    character = match[0][0]
    name = unicodedata.name(character, "unnamed").lower()
    return f"U+{ord(character):04X} ({name}) at column {match.start() + 1}"
