"""Resolve the paths given to `skillcull check` into a library."""

import os
from collections.abc import Sequence
from pathlib import Path

from skillcull.core.config.home import Home
from skillcull.core.errors import InvalidInputError
from skillcull.core.library.diagnostics import LibraryDiagnostic
from skillcull.core.library.discovery.roots import SkillRoot, find_roots
from skillcull.core.library.discovery.scanner import DirectoryScan
from skillcull.core.library.index.name_conflicts import merge_copies, resolve_name_conflicts
from skillcull.core.library.skill_library import SkillLibrary
from skillcull.core.models.skill import Skill
from skillcull.core.utils.object_store import ObjectStore


def resolve_skill_directories(paths: Sequence[Path]) -> list[Path]:
    """Return each path's enclosing skill directory, else the path itself if it is a directory."""
    directories = []
    for path in (Path(os.path.abspath(path)) for path in paths):
        target = next(
            (ancestor for ancestor in (path, *path.parents) if _is_skill_directory(ancestor)), path
        )
        if target.is_dir():
            directories.append(target)
    return list(dict.fromkeys(directories))


def open_target_library(
    home: Home, project: Path, directories: Sequence[Path] | None
) -> SkillLibrary:
    """Open a library of the skills in `directories`, or of all discovered skills if None."""
    if directories is None:
        return SkillLibrary(home, project).refresh()
    return _UnindexedLibrary(home, project, directories)


def get_root_directories(library: SkillLibrary) -> list[Path]:
    if isinstance(library, _UnindexedLibrary):
        return list(library.directories)
    return [root.path for root in find_roots(library.home, library.project)]


class _UnindexedLibrary(SkillLibrary):
    """Lists and reads skills in place. Linting needs no search index, and no copy of each file."""

    def __init__(self, home: Home, project: Path, directories: Sequence[Path]) -> None:
        from skillcull.core.library.index.loader import load_skill

        super().__init__(home, project, directories)
        self.directories = directories
        self.store = _ReadOnlyStore(home.objects)
        scan = DirectoryScan([SkillRoot(directory) for directory in directories])
        self._diagnostics, skills = scan.diagnostics, []
        for directory in scan.directories.values():
            try:
                skills.append(load_skill(directory, self.store))
            except (OSError, InvalidInputError) as error:
                path = os.path.join(directory.path, directory.entry)
                detail = f"skipped: {error}"
                self._diagnostics.append(LibraryDiagnostic("invalid-skill", path, detail))
        skills, _ = resolve_name_conflicts(merge_copies(skills))
        self._skills = sorted(skills, key=lambda skill: skill.name)

    def __len__(self) -> int:
        return len(self._skills)

    def list_skills(self, after: str = "", limit: int = -1) -> list[Skill]:
        skills = [skill for skill in self._skills if skill.name > after]
        return skills if limit < 0 else skills[:limit]

    def list_diagnostics(self) -> list[LibraryDiagnostic]:
        return self._diagnostics


class _ReadOnlyStore(ObjectStore):
    def _write_object(self, key: str, content: bytes) -> None:
        """Discard `content`: `SkillLibrary.read_file` falls back to the installed file."""


def _is_skill_directory(directory: Path) -> bool:
    try:
        return any(name.lower() == "skill.md" for name in os.listdir(directory))
    except OSError:
        return False
