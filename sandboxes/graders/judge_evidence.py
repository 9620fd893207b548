"""Select, blind and truncate the parts of a run that the judge sees."""

import difflib
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import takewhile
from typing import NamedTuple

from skillcull.core.utils.text import decode_text, is_binary
from skillcull.sandboxes.agents.transcript import truncate_middle
from skillcull.sandboxes.graders.blinding import Blinder
from skillcull.sandboxes.graders.office_text import extract_office_text
from skillcull.sandboxes.graders.run_output import RunOutput

MAX_MESSAGE_LENGTH = 30_000
MAX_OUTPUT_FILES_LENGTH = 80_000
MAX_INPUT_FILES_LENGTH = 20_000
MAX_FILE_COUNT = 40
MAX_ACTION_LENGTH = 600
MAX_ACTIONS_LENGTH = 12_000

_MAX_LISTING_LENGTH = 4_000
# Texts are cut to this before blinding, whose time is linear in their length.
_MAX_BLINDED_LENGTH = 200_000
_MAX_DIFF_LINES = 10_000
_GENERATED_DIRECTORIES = {
    *(".git", "node_modules", "__pycache__", ".venv", "venv", "site-packages", ".cache", ".npm"),
    *(".pytest_cache", ".mypy_cache", ".ruff_cache", ".tox", ".next", ".gradle"),
}
_GENERATED_SUFFIXES = (".lock", "-lock.json", "-lock.yaml", ".sum", ".min.js", ".map", ".log")


class EvidenceSection(NamedTuple):
    title: str
    text: str


def collect_evidence(
    output: RunOutput, named_paths: Collection[str], blinder: Blinder
) -> Iterator[EvidenceSection]:
    """Yield the sections to grade. `named_paths` are the files that assertions are about."""
    initial, final = output.initial_files, output.final_files
    inputs = _select_paths(blinder.input_files, blinder)[:MAX_FILE_COUNT]
    yield from _build_file_sections(
        "INPUT FILE", inputs, blinder.input_files, {}, blinder, MAX_INPUT_FILES_LENGTH
    )
    calls = (blinder.describe_call(call) for call in output.tool_calls)
    actions = "\n".join(truncate_middle(call, MAX_ACTION_LENGTH) for call in calls if call)
    yield EvidenceSection("ACTIONS", truncate_middle(actions, MAX_ACTIONS_LENGTH))
    changed = _select_paths((path for path in final if final[path] != initial.get(path)), blinder)
    named = [path for path in named_paths if path in final and not blinder.is_hidden_file(path)]
    changed = list(dict.fromkeys([*named, *changed]))
    yield from _build_file_sections(
        "OUTPUT FILE", changed[:MAX_FILE_COUNT], final, initial, blinder, MAX_OUTPUT_FILES_LENGTH
    )
    deleted = _select_paths((path for path in initial if path not in final), blinder)
    for title, paths in (("OTHER OUTPUT FILES", changed[MAX_FILE_COUNT:]), ("DELETED", deleted)):
        if paths:
            listing = truncate_middle("\n".join(paths), _MAX_LISTING_LENGTH)
            yield EvidenceSection(title, blinder.blind_path(listing))
    message = blinder.blind_message(truncate_middle(output.final_message, _MAX_BLINDED_LENGTH))
    yield EvidenceSection("FINAL MESSAGE", truncate_middle(message, MAX_MESSAGE_LENGTH))


def _select_paths(paths: Iterable[str], blinder: Blinder) -> list[str]:
    """Return the paths that the judge may see, with those most likely to be the work first."""
    visible = (
        path
        for path in paths
        if not blinder.is_hidden_file(path) and _GENERATED_DIRECTORIES.isdisjoint(path.split("/"))
    )
    return sorted(visible, key=lambda p: (p.endswith(_GENERATED_SUFFIXES), p.count("/"), p))


def _build_file_sections(
    title: str,
    paths: list[str],
    files: Mapping[str, bytes],
    earlier_files: Mapping[str, bytes],
    blinder: Blinder,
    max_length: int,
) -> Iterator[EvidenceSection]:
    texts, originals = {}, {path: _read_file(path, files[path]) for path in paths}
    limit = _compute_length_limit([*map(len, originals.values())], _MAX_BLINDED_LENGTH)
    for path, text in originals.items():
        blinded = blinder.blind_file(path, truncate_middle(text, limit))
        if blinded.strip("-`\n ") or blinded == text:  # Otherwise, it was a copy of the skill.
            texts[path] = blinded
    limit = _compute_length_limit([*map(len, texts.values())], max_length)
    for path, text in texts.items():
        # Truncation could cut the change.
        if len(text) > limit and earlier_files.get(path, files[path]) != files[path]:
            diff = _format_diff(_read_file(path, earlier_files[path]), originals[path])
            text = blinder.blind_file(path, diff) if diff else text
        body = f"Path: {blinder.blind_path(path)}\n\n{truncate_middle(text, limit)}"
        yield EvidenceSection(title, body)


def _read_file(path: str, content: bytes) -> str:
    if (text := extract_office_text(path, content)) is not None:
        return text
    if is_binary(content) or content.startswith(b"%PDF-"):
        return f"[A binary file of {len(content):,} bytes.]"
    return decode_text(content)


def _compute_length_limit(lengths: list[int], max_total: int) -> int:
    """Return the largest limit on each text with which their total is within `max_total`."""
    for index, length in enumerate(sorted(lengths)):
        if length > (share := max_total // (len(lengths) - index)):
            return share
        max_total -= length
    return max(lengths, default=0)


def _format_diff(before: str, after: str) -> str | None:
    """Return a unified diff, or None if the changed region is too long to compare quickly."""
    old, new = before.split("\n"), after.split("\n")
    start = max(_count_equal_lines(old, new) - 3, 0)
    end = max(_count_equal_lines(old[start:][::-1], new[start:][::-1]) - 3, 0)
    old, new = old[start : len(old) - end], new[start : len(new) - end]
    if max(len(old), len(new)) > _MAX_DIFF_LINES:
        return None
    lines = list(difflib.unified_diff(old, new, lineterm=""))[2:]
    diff = "\n".join("@@" if line.startswith("@@") else line for line in lines)
    return f"[Only the changes are shown.]\n{truncate_middle(diff, _MAX_BLINDED_LENGTH)}"


def _count_equal_lines(old: list[str], new: list[str]) -> int:
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(old, new, strict=False)))
