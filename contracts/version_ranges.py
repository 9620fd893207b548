"""Parse version ranges in PEP 440 or npm notation into `packaging` specifiers."""

import re
from contextlib import suppress
from functools import cache
from itertools import chain

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import Version

_NUMBERS = re.compile(r"\d{1,9}(?:\.\d{1,9})*")
_CLAUSE = re.compile(r"([<>]=?|~=|[=!]=|[=^~]|)\s*v?(\d+(?:\.\d+)*)((?:\.[x*])*)([a-z-][\w.]*)?")


@cache
def parse_range(text: str) -> list[SpecifierSet]:
    """Return one specifier set for each `||` alternative. Raises `ValueError` if invalid."""
    return [_parse_alternative(part.strip()) for part in text.lower().split("||")]


def is_version_in_range(version_range: str, version: str) -> bool | None:
    """Return None if `version` has no number. Suffixes such as `-ubuntu1` or `rc1` are ignored."""
    numbers = _NUMBERS.search(version)
    return (
        any(numbers[0] in specifiers for specifiers in parse_range(version_range))
        if numbers
        else None
    )


def check_range_containment(version_range: str, declared: str) -> bool | None:
    """Return True if `version_range` contains all of `declared`, False if none of it, else None."""
    with suppress(ValueError):
        # Ranges are unions of intervals, so testing at and just above each bound suffices.
        specifiers = chain(*parse_range(version_range), *parse_range(declared))
        bounds = {"0"} | {specifier.version.removesuffix(".*") for specifier in specifiers}
        releases = [Version(bound).release for bound in bounds]
        releases += [(*release[:-1], release[-1] + 1) for release in releases]
        samples = [".".join(map(str, (*r, 0, 0, 0, step))) for r in releases for step in (0, 1)]
        results = {
            is_version_in_range(version_range, sample)
            for sample in samples
            if is_version_in_range(declared, sample)
        }
        return results.pop() if len(results) == 1 else None
    return None


def _parse_alternative(text: str) -> SpecifierSet:
    if text in ("", "*", "x", "any"):
        return SpecifierSet()
    text = re.sub(r"^(\S+) - (\S+)$", r">=\1 <=\2", text)
    text = re.sub(r"^v?([\d.]+)\+$", r">=\1", text)
    with suppress(InvalidSpecifier):
        if not _CLAUSE.sub("", text).strip(", ") and (clauses := _CLAUSE.findall(text)):
            return SpecifierSet(",".join(_convert_clause(*clause[:3]) for clause in clauses))
    raise ValueError(f'{text!r} is not a version range, such as ">=2.30", "^18" or "*"')


def _convert_clause(operator: str, version: str, wildcard: str) -> str:
    parts = [int(part) for part in version.split(".")]
    if operator in ("^", "~"):
        first_nonzero = next((index for index, part in enumerate(parts) if part), len(parts) - 1)
        last_fixed_index = first_nonzero if operator == "^" else min(1, len(parts) - 1)
        return f">={version},=={'.'.join(map(str, parts[: last_fixed_index + 1]))}.*"
    if operator in ("", "="):
        return f"=={version}.*"
    return operator + version + (".*" if wildcard and operator in ("==", "!=") else "")
