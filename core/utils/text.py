"""Decode untrusted bytes, and sanitise text for display."""

import codecs
import re
from collections.abc import Iterator
from pathlib import Path

from skillcull.core.errors import LimitExceededError

MAX_LINE_LENGTH = 10 * 2**20

# The encodings that editors save in. More candidates reduce accuracy on short files.
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16"),
    *("cp1252", "cp1250", "cp1251", "gb18030", "big5", "cp932", "cp949"),
)
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def detect_encoding(content: bytes) -> str:
    import chardet

    detection = chardet.detect(content, include_encodings=_ENCODINGS, max_bytes=len(content) + 1)
    return detection["encoding"] or "utf-8"


def decode_text(content: bytes, encoding: str | None = None) -> str:
    """Decode `content`, detecting `encoding` if it is None, and convert line endings to LF."""
    text = content.decode(encoding or detect_encoding(content), errors="replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def normalize_pasted_text(text: str) -> str:
    """Replace no-break spaces, and strip an enclosing code fence."""
    return re.sub(r"\A\s*```\w*$|^```\s*\Z", "", text.replace("\xa0", " "), flags=re.MULTILINE)


def is_binary(content: bytes) -> bool:
    head = content[:1024]
    return b"\0" in head and not head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))


def read_numbered_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Stream the non-blank lines of `path` with their 1-based numbers.

    Raises:
        LimitExceededError: A line reaches `MAX_LINE_LENGTH`.
    """
    with path.open("rb") as file:  # ASCII blocks are the same in every encoding
        blocks = iter(lambda: file.read(2**18) + file.readline(MAX_LINE_LENGTH), b"")
        sample = next((b for b in blocks if not (b.isascii() and b.endswith(b"\n"))), b"")
        encoding = detect_encoding(sample)
    with path.open(encoding=encoding, errors="surrogateescape") as file:
        for line_number, line in enumerate(iter(lambda: file.readline(MAX_LINE_LENGTH), ""), 1):
            if len(line) == MAX_LINE_LENGTH:
                limit = f"a line may be {MAX_LINE_LENGTH >> 20} MB at most"
                raise LimitExceededError(f"{path}, line {line_number}: {limit}")
            if line.strip():
                yield line_number, line.lstrip("\ufeff")


def read_text(path: Path, max_bytes: int) -> str:
    """Decode `path`. Raises `LimitExceededError` if it is larger than `max_bytes`."""
    if path.stat().st_size > max_bytes:
        raise LimitExceededError(f"{path}: the file size may be {max_bytes >> 20:,} MB at most")
    return decode_text(path.read_bytes())


def replace_unprintable(text: str) -> str:
    """Replace control characters, bidirectional overrides and surrogates with U+FFFD."""
    return _UNPRINTABLE.sub("\ufffd", text)


def replace_surrogates(text: str) -> str:
    """Replace lone surrogates, which JSON allows and UTF-8 does not, with `?`."""
    return text.encode(errors="replace").decode()


def to_single_line(text: str) -> str:
    """Collapse whitespace, and replace unprintable characters."""
    return replace_unprintable(" ".join(text.split()))


def format_count(count: int, noun: str) -> str:
    """Return, for example, `1 skill` or `1,200 skills`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
