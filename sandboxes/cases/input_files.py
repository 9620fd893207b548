"""Read a case's input files without leaving the directory that ships them."""

import os
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from skillcull.core.errors import InvalidInputError, LimitExceededError
from skillcull.sandboxes.cases.records import Record, format_value, get_first
from skillcull.sandboxes.cases.skill_source import SkillSource
from skillcull.sandboxes.tasks.file_tree import list_tree

MAX_CASE_FILES = 2_000
MAX_CASE_BYTES = 50 * 2**20

_FILE_KEYS = ("files", "input_files", "fixtures", "fixture", "attachments")
_MENTIONED_PATH = re.compile(r"\bevals/[\w.-]+/[\w./-]*\w", re.ASCII)


def load_input_files(
    record: Record, prompt: str, suite_file: Path, skill: SkillSource
) -> dict[str, bytes]:
    """Return the initial workspace of `record`, without the skill's own content.

    Raises:
        InvalidInputError: A file is missing, is outside the skill, or exceeds a limit.
    """
    inline_files: dict[str, bytes] = {}
    sources: dict[str, Path] = {}
    for name, content in _iter_declared_files(record):
        if content is None:
            sources |= _find_sources(name, prompt, suite_file, skill)
        else:
            inline_files[normalize_workspace_path(name)] = format_value(content).encode()
    if not sources:
        for name in _MENTIONED_PATH.findall(prompt):
            if os.path.exists(skill.directory / name):
                sources |= _find_sources(name, prompt, suite_file, skill)
    prefix_length = _count_unmentioned_parents(list(sources), prompt) if sources else 0
    renamed = {path.split("/", prefix_length)[-1]: source for path, source in sources.items()}
    files = read_source_files(renamed) | inline_files
    for path in files:
        if any(str(parent) in files for parent in PurePosixPath(path).parents):
            raise InvalidInputError(f"a parent directory of the input file {path} is also a file")
    return files


def normalize_workspace_path(name: str) -> str:
    path = PurePosixPath(name.strip().replace("\\", "/"))
    if path.is_absolute() or ".." in path.parts or not path.parts or "\0" in name:
        raise InvalidInputError(f"the path {name} is not relative to the workspace")
    return str(path)


def resolve_inside(path: Path, root: Path) -> Path:
    """Resolve `..` and symlinks. Raises `InvalidInputError` if the result is outside `root`."""
    resolved = Path(os.path.realpath(path))
    if not resolved.is_relative_to(root):
        raise InvalidInputError(f"{path} is outside {root}")
    return resolved


def list_source_files(path: Path, root: Path) -> dict[str, Path]:
    """Return the resolved files at or under `path`, by their path relative to `root`."""
    path = resolve_inside(path, root)
    return {
        member.relative_to(root).as_posix(): resolve_inside(member, root)
        for member in (list_tree(path) if path.is_dir() else [path])
        if member.is_file()
    }


def read_source_files(sources: dict[str, Path]) -> dict[str, bytes]:
    size = sum(path.stat().st_size for path in sources.values())
    if len(sources) > MAX_CASE_FILES or size > MAX_CASE_BYTES:
        limit = f"{MAX_CASE_FILES:,} files or {MAX_CASE_BYTES >> 20} MB"
        raise LimitExceededError(f"its input files exceed {limit}")
    return {name: path.read_bytes() for name, path in sources.items()}


def _iter_declared_files(record: Record) -> Iterator[tuple[str, Any]]:
    """Yield each file's path, and its inline content or None."""
    declared = get_first(record, _FILE_KEYS) or []
    if isinstance(declared, dict) and any("." in key for key in declared):  # content by path
        yield from declared.items()
        return
    for entry in declared if isinstance(declared, list) else [declared]:
        fields = entry if isinstance(entry, dict) else {"path": entry}
        name = get_first(fields, ("path", "name", "filename", "file", "source"))
        if not isinstance(name, str) or "\0" in name:
            raise InvalidInputError("an input file has no valid path")
        yield name, fields.get("content", fields.get("contents"))


def _find_sources(name: str, prompt: str, suite_file: Path, skill: SkillSource) -> dict[str, Path]:
    suite_directory, root = suite_file.parent.resolve(), skill.directory
    relative_name = name.strip().replace("\\", "/")
    bases = (root, suite_directory, suite_directory / "files", suite_directory / "fixtures")
    candidates = [base / relative_name for base in bases]
    if (suffix := f"/{relative_name}".partition(f"/{root.name}/")[2]) and ".." not in name:
        candidates.append(root / suffix)  # relative to the repository that held the skill
    if not (path := next(filter(os.path.exists, candidates), None)):
        raise InvalidInputError(f"the input file {name} is missing")
    sources = list_source_files(path, root)
    if suite_file.resolve() in sources.values():
        raise InvalidInputError(f"the input {name} contains the expected outputs")
    inputs = {
        workspace_path: source
        for workspace_path, source in sources.items()
        if not skill.is_skill_content(PurePosixPath(source.relative_to(root)), prompt)
    }
    if len(inputs) < len(sources) and relative_name in prompt:
        raise InvalidInputError(f"the input {name} is part of the skill, which one arm must lack")
    return inputs


def _count_unmentioned_parents(paths: list[str], prompt: str) -> int:
    """Return how many common directories to strip, so that the prompt's paths are valid."""
    split_paths = [path.split("/") for path in paths]
    common_length = len(PurePosixPath(os.path.commonpath(map(os.path.dirname, paths))).parts)
    for length in range(common_length):
        if any("/".join(parts[length : length + 2]) in prompt for parts in split_paths):
            return length
        if f"{split_paths[0][length]}/" in re.split(r"[\s`'\"(),]+", prompt):
            return length
    return common_length
