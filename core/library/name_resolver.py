"""Resolves the names and paths in a harness's events to installed skills."""

import os
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from functools import cache
from pathlib import Path

from skillcull.core.config.home import Home
from skillcull.core.library.discovery.roots import SkillRoot, find_roots
from skillcull.core.library.skill_library import SkillLibrary
from skillcull.core.models.episode import Episode, Read
from skillcull.core.models.skill import Skill
from skillcull.core.utils.hashing import compute_digest


class NativeNameResolver(ExitStack):
    """Opens each project's library on first use, and closes them all on exit."""

    def __init__(self, home: Home) -> None:
        super().__init__()
        self._home = home
        self._user_home = os.path.expanduser("~")
        self._libraries: dict[tuple[SkillRoot, ...], SkillLibrary] = {}
        self._get_library = cache(self._open_library)
        self._resolve_name = cache(self._resolve_name_uncached)
        self._find_in_directory = cache(self._find_in_directory_uncached)

    def resolve_mentions(self, episode: Episode) -> None:
        """Set the name and version of each offer and read of `episode` that has no version."""
        for mention in episode.offers_and_reads:
            if mention.version is None:
                mention.skill, mention.version = self.resolve_name(episode, mention.skill)

    def resolve_name(self, episode: Episode, name: str) -> tuple[str, str | None]:
        """Return the name and version of the skill that `episode.harness` loads for `name`."""
        return self._resolve_name(self._get_library(episode.project), episode.harness, name)

    def resolve_loaded_reads(
        self, episode: Episode, reads: Iterable[Read], directories: Mapping[str, str]
    ) -> dict[str, str]:
        """Attribute each of `reads` to the skill in `directories[read.id]`, or else by name.

        Returns `Skill.origin` by read id, for each directory that holds an installed skill.
        """
        origins = {}
        for read in reads:
            directory = directories.get(read.id or "", "")
            if skill := self._find_in_directory(episode.project, directory):
                read.skill, read.version = skill.name, skill.version
                origins[read.id or ""] = skill.origin
            elif name := self._get_shadowed_name(episode, read.skill, directory):
                read.skill = name
            else:
                read.skill, read.version = self.resolve_name(episode, read.skill)
        return origins

    def _find_in_directory_uncached(self, project: str | None, directory: str) -> Skill | None:
        if not os.path.isabs(directory) or "\0" in directory:
            return None
        library = self._get_library(project)
        return library.get(os.path.normpath(directory)) or library.get(os.path.realpath(directory))

    def _get_shadowed_name(self, episode: Episode, name: str, directory: str) -> str | None:
        """Name a skill that was removed from a skills directory, if another now has its name.

        A directory elsewhere, such as in a container or a plugin's old version, matches by name.
        """
        harness_directory, subdirectory = os.path.split(os.path.dirname(directory))
        scope = os.path.dirname(harness_directory)
        if subdirectory != "skills" or scope not in (self._user_home, episode.project):
            return None
        resolved_name, version = self.resolve_name(episode, name)
        if not version or not (installed := self._get_library(episode.project).get(resolved_name)):
            return None
        return f"{installed.declared_name}@{compute_digest(directory, length=6)}"

    def _open_library(self, project: str | None) -> SkillLibrary:
        directory = Path(project) if project and os.path.isdir(project) else Path.home()
        roots = tuple(find_roots(self._home, directory))
        if roots not in self._libraries:
            self._libraries[roots] = self.enter_context(
                SkillLibrary(self._home, directory)
            ).refresh()
        return self._libraries[roots]

    @staticmethod
    def _resolve_name_uncached(
        library: SkillLibrary, harness: str | None, name: str
    ) -> tuple[str, str | None]:
        base_name = os.path.basename(name) or name if os.path.isabs(name) else name
        skill = library.get(name, harness) or library.get(base_name, harness)
        return (skill.name, skill.version) if skill else (base_name, None)
