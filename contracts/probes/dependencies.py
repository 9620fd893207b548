"""Read a project's Python and npm dependencies from its files, without executing anything."""

import json
import re
import tomllib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from packaging.utils import canonicalize_name

from skillcull.core.library.discovery.scanner import IGNORED_NAME_PATTERN
from skillcull.core.utils.text import decode_text

_REQUIREMENT = re.compile(r"\s*(\w[\w.-]*)\s*(?:\[[^\]]*\])?\s*\(?([^;#)\\]*)")
_PARSE_ERRORS = (OSError, ValueError, TypeError, AttributeError, KeyError)
_UNSUPPORTED_MANIFESTS = ("setup.py", "setup.cfg", "environment.yml", "Pipfile")


class DependencyInfo(NamedTuple):
    versions: list[str]
    """The installed or locked versions."""
    ranges: list[str]
    """The version ranges that manifests declare."""
    is_complete: bool
    """False if a manifest that may list the package could not be parsed."""


def find_python_dependency(directories: list[Path], name: str) -> DependencyInfo:
    name, info = canonicalize_name(name), DependencyInfo([], [], True)
    for directory in _iter_package_directories(directories):
        is_complete = not any((directory / file).exists() for file in _UNSUPPORTED_MANIFESTS)
        try:
            info.versions.extend(
                _find_installed_versions(directory, name) or _find_locked_versions(directory, name)
            )
            info.ranges.extend(_select_package(_iter_declared_ranges(directory), name))
        except _PARSE_ERRORS:
            is_complete = False
        info = info._replace(is_complete=info.is_complete and is_complete)
    return info


def find_npm_dependency(directories: list[Path], name: str) -> DependencyInfo:
    info = DependencyInfo([], [], True)
    for directory in _iter_package_directories(directories):
        try:
            manifest = _load_json(directory / "package.json")
            sections = (table for key, table in manifest.items() if key.endswith("ependencies"))
            info.ranges.extend(
                section[name]
                for section in sections
                if isinstance(section, dict) and name in section
            )
            installed = _load_json(directory / "node_modules" / name / "package.json") or (
                _load_json(directory / "package-lock.json")
                .get("packages", {})
                .get(f"node_modules/{name}")
            )
            info.versions.extend([installed["version"]] if installed else [])
        except _PARSE_ERRORS:
            info = info._replace(is_complete=False)
    return info


FINDERS = {"python": find_python_dependency, "npm": find_npm_dependency}


def _iter_package_directories(directories: list[Path]) -> Iterator[Path]:
    """Yield `directories` and two levels of subdirectories, where monorepos keep packages."""
    level = list(dict.fromkeys(directories))
    for _ in range(3):
        yield from level
        children = (child for directory in level for child in _list_subdirectories(directory))
        level = [path for path in children if not IGNORED_NAME_PATTERN.fullmatch(path.name)][:200]


def _list_subdirectories(directory: Path) -> list[Path]:
    with suppress(OSError):
        return sorted(directory.glob("[!.]*/"))
    return []


def _find_installed_versions(directory: Path, name: str) -> list[str]:
    patterns = ("*venv/lib/*/site-packages/*.dist-info", "*venv/Lib/site-packages/*.dist-info")
    paths = (path for pattern in patterns for path in directory.glob(pattern))
    return _select_package((path.stem.partition("-")[::2] for path in paths), name)


def _find_locked_versions(directory: Path, name: str) -> list[str]:
    locks = (directory / file for file in ("uv.lock", "poetry.lock", "pdm.lock"))
    # A TOML parse of a lock file would take longer than the rest of a search.
    text = "".join(lock.read_text("utf-8") for lock in locks if lock.is_file())
    pairs = re.findall(r'^name = "(.+)"\nversion = "(.+)"', text, re.MULTILINE)
    return _select_package(pairs, name)


def _iter_declared_ranges(directory: Path) -> Iterator[tuple[str, str]]:
    files = [*directory.glob("requirements*.txt"), *directory.glob("requirements/*.txt")]
    lines: list[Any] = [
        line for file in files for line in decode_text(file.read_bytes()).splitlines()
    ]
    if (directory / "pyproject.toml").is_file():
        pyproject = tomllib.loads((directory / "pyproject.toml").read_text("utf-8-sig"))
        project, poetry = pyproject.get("project", {}), pyproject.get("tool", {}).get("poetry", {})
        groups = [*project.get("optional-dependencies", {}).values()]
        groups += [
            project.get("dependencies", []),
            *pyproject.get("dependency-groups", {}).values(),
        ]
        lines += [line for group in groups for line in group]
        for group in (poetry, *poetry.get("group", {}).values()):
            for name, constraint in group.get("dependencies", {}).items():
                yield name, constraint if isinstance(constraint, str) else "*"
    for line in lines:
        if isinstance(line, str) and (requirement := _REQUIREMENT.match(line)):
            yield requirement[1], requirement[2].strip()


def _select_package(pairs: Iterable[tuple[str, str]], name: str) -> list[str]:
    return [version for package, version in pairs if canonicalize_name(package) == name]


def _load_json(path: Path) -> Any:
    return json.loads(path.read_bytes()) if path.is_file() else {}
