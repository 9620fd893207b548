"""Find the cases that a skill, or its plugin, ships."""

import os
import re
from pathlib import Path, PurePath
from typing import NamedTuple

from pydantic import AliasPath, BaseModel, Field

from skillcull.core.errors import InvalidInputError
from skillcull.core.utils.text import read_text
from skillcull.sandboxes.cases.evals_json import load_evals_json
from skillcull.sandboxes.cases.input_files import normalize_workspace_path, resolve_inside
from skillcull.sandboxes.cases.plugin_eval import (
    CASE_FILES,
    MAX_DEFINITION_BYTES,
    find_case_directories,
    iter_case_loaders,
)
from skillcull.sandboxes.cases.skill_source import SkillSource
from skillcull.sandboxes.cases.suite import CaseLoader, CaseSuite, build_suite

EVALS_FILES = ("evals/evals.json", "evals.json")
TRIGGER_FILE = re.compile(r"(?:.*trigger.*|eval[-_](?:queries|set))\.jsonl?", re.IGNORECASE)

_MANIFEST_FILES = (".claude-plugin/plugin.json", "plugin.json")
_MAX_PLUGIN_DEPTH = 3
_EVALUATION_ENTRY = re.compile(r"evals|(?:evals|trigger[-_]evals?|eval[-_](?:queries|set))\.jsonl?")


class _Manifest(BaseModel):
    name: str = ""
    evals_directory: str = Field("evals", validation_alias=AliasPath("experimental", "evals"))


class _Plugin(NamedTuple):
    directory: Path
    name: str
    evals_directory: Path


def find_skill_cases(skill_directory: Path) -> CaseSuite | None:
    """Return the first suite that has a case, else one with only skipped cases, else None.

    Raises:
        InvalidInputError: `evals.json` is invalid, or a suite exceeds a limit.
    """
    skill = SkillSource.from_directory(skill_directory)
    paths = [path for name in EVALS_FILES if (path := skill.directory / name).is_file()]
    suites = [load_evals_json(path) for path in paths if resolve_inside(path, skill.directory)]
    if not any(suite.cases for suite in suites):
        suites += [build_suite(*found) for found in list_plugin_loaders(skill)]
    suites = [suite for suite in suites if suite.cases or suite.skipped]
    return max(suites, key=lambda suite: bool(suite.cases), default=None)


def load_case_suite(path: Path) -> CaseSuite | None:
    """Load a JSON file, a case, or a directory of cases. Return None for any other path."""
    if path.is_file() and path.name not in CASE_FILES:
        if path.suffix.lower() not in (".json", ".jsonl"):
            return None
        suite = load_evals_json(path)
        if not suite.cases and not suite.skipped:
            raise InvalidInputError(f"{path} has no object with a `prompt`.")
        return suite
    directory = (path.parent if path.is_file() else path).resolve()
    for name in EVALS_FILES:
        if (directory / name).is_file():
            return load_case_suite(directory / name)
    if (directory / "evals").is_dir():
        directory = resolve_inside(directory / "evals", directory)
    if not (case_directories := find_case_directories(directory)):
        return None
    root = next((parent for parent in directory.parents if parent.name == "evals"), directory)
    names = SkillSource.from_directory(root.parent).names
    return build_suite(path, iter_case_loaders(case_directories, root, names))


def is_evaluation_file(relative_path: str | PurePath, skill_directory: Path) -> bool:
    """Whether a file of the skill defines cases or holds their results, so no agent may see it."""
    path = PurePath(relative_path)
    for index, part in enumerate(path.parts):
        # `references/evals/` is content, but a nested skill has its own cases.
        if _EVALUATION_ENTRY.fullmatch(part.lower()) and (
            index == 0 or skill_directory.joinpath(*path.parts[:index], "SKILL.md").is_file()
        ):
            return True
    plugin = _read_plugin(skill_directory)
    return plugin is not None and (skill_directory / path).is_relative_to(plugin.evals_directory)


def list_plugin_loaders(skill: SkillSource) -> list[tuple[Path, list[CaseLoader]]]:
    """Return the `claude plugin eval` cases of the skill, then of its plugin, by directory."""
    plugins = map(_read_plugin, [skill.directory, *skill.directory.parents[:_MAX_PLUGIN_DEPTH]])
    plugin = next(filter(None, plugins), None)
    names = skill.names | {f"{plugin.name}:{name}" for name in skill.names if plugin}
    owners = {skill.directory / "evals": skill.directory}
    if plugin:
        owners[plugin.evals_directory] = plugin.directory
    found = []
    for directory, owner in owners.items():
        if not (case_directories := find_case_directories(directory)):
            continue
        root = resolve_inside(directory, owner)
        if root != directory:
            case_directories = find_case_directories(root)
        if owner != skill.directory:
            case_directories = _select_skill_cases(case_directories, root, skill)
        found.append((directory, list(iter_case_loaders(case_directories, root, names))))
    return found


def _read_plugin(directory: Path) -> _Plugin | None:
    path = next(filter(os.path.isfile, (directory / name for name in _MANIFEST_FILES)), None)
    if not path:
        return None
    try:
        manifest = _Manifest.model_validate_json(read_text(path, MAX_DEFINITION_BYTES))
        evals_directory = normalize_workspace_path(manifest.evals_directory)
    except (ValueError, OSError, InvalidInputError):  # Claude Code also uses its defaults
        return _Plugin(directory, directory.name, directory / "evals")
    return _Plugin(directory, manifest.name, directory / evals_directory)


def _select_skill_cases(directories: list[Path], root: Path, skill: SkillSource) -> list[Path]:
    """Drop the cases of a plugin whose path or graders name another of its skills, not this one."""
    siblings = {path.parent.name for path in skill.directory.parent.glob("*/SKILL.md")}
    alternatives = "|".join(map(re.escape, sorted(siblings | skill.names, key=len, reverse=True)))
    name_pattern = re.compile(rf"(?<![A-Za-z0-9])(?:{alternatives})(?![A-Za-z0-9])")

    def is_selected(directory: Path) -> bool:
        paths = filter(Path.is_file, [directory / "case.yaml", *directory.glob("graders/*.md")])
        texts = (read_text(path, MAX_DEFINITION_BYTES) for path in paths)
        filters = [line for text in texts for line in text.split("\n") if "input_match" in line]
        named = set(name_pattern.findall("\n".join([str(directory.relative_to(root)), *filters])))
        return not named or not named.isdisjoint(skill.names)

    return list(filter(is_selected, directories))
