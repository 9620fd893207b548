"""Diffs between two stored versions of a skill, or of a parent and its rewrite."""

from collections.abc import Iterator
from difflib import unified_diff
from itertools import islice
from typing import Literal, NamedTuple

from skillcull.core.utils.object_store import ObjectStore
from skillcull.core.utils.text import decode_text, is_binary, replace_unprintable

_MAX_LINES = 300
_MAX_LINE_LENGTH = 1_000
_MAX_FILE_BYTES = 100_000
"""`difflib` takes quadratic time."""

DiffLineKind = Literal["file", "note", "same", "added", "removed"]
_KIND_BY_PREFIX: dict[str, DiffLineKind] = {"@": "note", " ": "same", "+": "added", "-": "removed"}


class DiffLine(NamedTuple):
    kind: DiffLineKind
    text: str


def diff_versions(store: ObjectStore, old: str, new: str) -> list[DiffLine]:
    """Return a truncated diff, or a note if `store` lacks version `old` or `new`."""
    try:
        before, after = store.read_version_files(old), store.read_version_files(new)
    except (OSError, ValueError):
        return [DiffLine("note", "The files of one of these versions were not kept.")]
    lines = [
        DiffLine(kind, text[:_MAX_LINE_LENGTH] + "…" * (len(text) > _MAX_LINE_LENGTH))
        for kind, text in islice(_diff_files(before, after), _MAX_LINES + 1)
    ]
    if len(lines) > _MAX_LINES:
        lines[-1] = DiffLine("note", "The rest is left out.")
    return lines


def format_full_diff(store: ObjectStore, old: str, new: str) -> str:
    """Return the diff without truncation, for the review of a rewrite."""
    lines = _diff_files(store.read_version_files(old), store.read_version_files(new))
    return "\n".join(line.text for line in lines)


def _diff_files(before: dict[str, bytes], after: dict[str, bytes]) -> Iterator[DiffLine]:
    for path in sorted(before.keys() | after.keys()):
        if before.get(path) != after.get(path):
            suffix = " (new)" if path not in before else " (removed)" if path not in after else ""
            yield DiffLine("file", replace_unprintable(path) + suffix)
            yield from _diff_contents(before.get(path, b""), after.get(path, b""))


def _diff_contents(before: bytes, after: bytes) -> Iterator[DiffLine]:
    if any(is_binary(content) or len(content) > _MAX_FILE_BYTES for content in (before, after)):
        yield DiffLine("note", "It is binary, or too large to compare.")
        return
    old, new = decode_text(before).splitlines(), decode_text(after).splitlines()
    for line in islice(unified_diff(old, new, n=2, lineterm=""), 2, None):  # skip the header
        yield DiffLine(_KIND_BY_PREFIX[line[0]], replace_unprintable(line))
