"""Match globs against a project's files, skipping dependency directories."""

import glob
import os
import re
from fnmatch import fnmatchcase
from itertools import islice

from skillcull.core.library.discovery.scanner import IGNORED_NAME_PATTERN

MAX_DIRECTORIES = 5_000
_MAX_ALTERNATIVES = 64


def has_matching_path(directory: str, pattern: str) -> bool | None:
    """Return whether `pattern` matches, or None if `**` exceeds `MAX_DIRECTORIES`."""
    patterns = expand_braces(pattern)
    if "**" not in pattern:
        results = (
            glob.iglob(candidate, root_dir=directory, include_hidden=True) for candidate in patterns
        )
        return any(any(paths) for paths in results)
    split_patterns = [candidate.split("/") for candidate in patterns]
    walk = os.walk(directory)
    for current, subdirectories, files in islice(walk, MAX_DIRECTORIES):
        parents = [
            part for part in os.path.relpath(current, directory).split(os.sep) if part != "."
        ]
        if any(
            _match_segments([*parents, name], parts)
            for parts in split_patterns
            for name in files + subdirectories
        ):
            return True
        subdirectories[:] = [
            name for name in subdirectories if not IGNORED_NAME_PATTERN.fullmatch(name)
        ]
    return None if next(walk, None) else False


def _match_segments(path: list[str], parts: list[str]) -> bool:
    """Match from the last segment, where most paths differ."""
    reachable = {len(path)}
    for part in reversed(parts):
        if part == "**":
            reachable = set(range(max(reachable) + 1))
        elif not (reachable := {n - 1 for n in reachable if n and fnmatchcase(path[n - 1], part)}):
            return False
    return 0 in reachable


def expand_braces(pattern: str) -> list[str]:
    """Expand `a.{b,c}` to `a.b` and `a.c`, up to `_MAX_ALTERNATIVES` patterns."""
    patterns = [pattern]
    while any(braces := [re.search(r"\{([^{}]*)\}", candidate) for candidate in patterns]):
        patterns = [
            candidate[: match.start()] + option + candidate[match.end() :] if match else candidate
            for candidate, match in zip(patterns, braces, strict=True)
            for option in (match[1].split(",") if match else [""])
        ][:_MAX_ALTERNATIVES]
    return patterns
