"""Look up the paths that a skill refers to, in each directory where an agent would."""

import os
from functools import cached_property
from pathlib import Path

from skillcull.contracts.lint.layout import LibraryLayout
from skillcull.core.config.harness_paths import find_project_root
from skillcull.core.models.skill import Skill


class ReferenceResolver:
    """Every `path` is relative and normalized."""

    def __init__(self, skill: Skill, layout: LibraryLayout, project: Path) -> None:
        self._skill = skill
        self._layout = layout
        self._project = project

    def has_directory(self, path: str) -> bool:
        return os.path.isdir(os.path.join(self._skill.directory, path))

    def is_missing(self, path: str) -> bool:
        """Return whether `path` is in neither the skill, a directory above it, nor the project."""
        if not self.is_missing_from_skill(path):
            return False
        directories = (*self._enclosing_directories, self._project)
        return not any(os.path.exists(f"{directory}/{path}") for directory in directories)

    def is_missing_from_skill(self, path: str) -> bool:
        if path in self._skill.files:
            return False
        if any(os.path.exists(f"{directory}/{path}") for directory in self._skill_directories):
            return False
        return not path.startswith("../") or self._is_expected_outside(path)

    def is_missing_from_plugin(self, path: str) -> bool:
        """A marketplace can define a plugin with no manifest, so any ancestor may be its root."""
        if not self._plugin_root:
            return False
        return not any(os.path.exists(f"{root}/{path}") for root in self._enclosing_directories)

    def is_in_named_skill(self, path: str, text: str) -> bool:
        """Return whether a skill that `text` names has `path`."""
        return any(
            skill.declared_name in text for skill in self._layout.skills_by_file.get(path, ())
        )

    def is_in_sibling(self, path: str) -> bool:
        """Return whether a skill with the same parent directory has `path`."""
        parent = os.path.dirname(self._skill.directory)
        owners = self._layout.skills_by_file.get(path, ())
        return any(os.path.dirname(skill.directory) == parent for skill in owners)

    def _is_expected_outside(self, path: str) -> bool:
        """A skill that was copied from its repository has lost its neighbors, which is normal."""
        directory = Path(self._skill.directory)
        target = Path(os.path.normpath(directory / path))
        parts = path.split("/")
        if len(parts) > 2 and parts[1] != ".." and os.path.isdir(directory.parent / parts[1]):
            return True
        root = self._enclosing_directories[-1]
        if not target.is_relative_to(root):
            return False
        # A directory such as `.claude` holds installed copies.
        return not any(part.startswith(".") for part in target.relative_to(root).parts)

    @cached_property
    def _plugin_root(self) -> Path | None:
        return self._layout.find_plugin_root(self._skill)

    @cached_property
    def _skill_directories(self) -> set[str]:
        """The skill's directory, its copies, and the directory that `SKILL.md` links into."""
        entry = os.path.realpath(os.path.join(self._skill.directory, self._skill.entry))
        copies = (location.path for location in self._skill.locations)
        return {self._skill.directory, os.path.dirname(entry), *copies}

    @cached_property
    def _enclosing_directories(self) -> list[Path]:
        """The directories from the skill's up to the root of its repository, else of its plugin."""
        directory = Path(self._skill.directory)
        root = find_project_root(directory)
        if root in (directory, Path.home()):
            root = self._plugin_root or directory
        return [directory, *(path for path in directory.parents if path.is_relative_to(root))]
