"""Escape untrusted text for GitHub Flavored Markdown."""

import re

from skillcull.core.utils.text import to_single_line

_MAX_CODE_LENGTH = 100
_MAX_TEXT_LENGTH = 800

_SKILLCULL_COMMAND = re.compile(r"(`skillcull [A-Za-z0-9 -]+`)")
_MARKUP = re.compile(r"[\\`*_~\[\]<>&|$]")
# GitHub detects mentions, references, emoji and links even in escaped text.
_AUTOLINK_POSITION = re.compile(r"(?<=[@#:])(?=\S)|(?<=www)(?=\.)|(?<=gh)(?=-\d)", re.IGNORECASE)
_ZERO_WIDTH_SPACE = "\u200b"


def format_code_span(name: str) -> str:
    """A code span needs no escapes, but a backtick would end it and a pipe would end its cell."""
    text = _truncate_text(name, _MAX_CODE_LENGTH).replace("`", "'").replace("|", "¦")
    return f"`{text or ' '}`"


def escape_markdown(text: str) -> str:
    """Escape all but `skillcull` commands: messages contain untrusted names and contract text."""
    parts = _SKILLCULL_COMMAND.split(_truncate_text(text, _MAX_TEXT_LENGTH))
    parts[::2] = (
        _MARKUP.sub(r"\\\g<0>", _AUTOLINK_POSITION.sub(_ZERO_WIDTH_SPACE, part))
        for part in parts[::2]
    )
    return "".join(parts)


def _truncate_text(text: str, max_length: int) -> str:
    text = to_single_line(text)
    return text if len(text) <= max_length else f"{text[: max_length - 1]}…"
