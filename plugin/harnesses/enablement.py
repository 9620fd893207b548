"""Filter out the skills that the user disabled, or that the harness shadows."""

import os
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from skillcull.core.config import harness_paths
from skillcull.core.config.home import Home
from skillcull.core.library.discovery.precedence import SHADOWING_HARNESSES, get_native_name
from skillcull.core.library.skill_library import SkillLibrary
from skillcull.core.models.skill import Skill, SkillLocation
from skillcull.core.releases.release import Release
from skillcull.plugin.agent_config.user_config import AccessRule, SkillAccess, UserConfig
from skillcull.plugin.harnesses import registry

# Cursor has no skill settings file.
_CONFIG_DIRECTORIES = {
    "claude-code": harness_paths.get_claude_directory,
    "codex": harness_paths.get_codex_directory,
    "gemini-cli": harness_paths.get_gemini_directory,
    "opencode": harness_paths.get_opencode_directory,
}
_MAX_AGE_SECONDS = 1
"""Covers a new file in a drop-in directory, which has no recorded file signature."""


class EnablementFilter:
    """A snapshot of the harnesses' settings for one project. Each is read on first use."""

    def __init__(self, home: Home, project: Path) -> None:
        self._home = home
        self._project = project
        self._rules: dict[str, tuple[UserConfig, AccessRule]] = {}
        self._expiry = time.monotonic() + _MAX_AGE_SECONDS

    def refresh(self) -> "EnablementFilter":
        """Return this snapshot, or a new one if a settings file has changed."""
        configs = [config for config, _ in list(self._rules.values())]
        if time.monotonic() > self._expiry or any(config.is_stale() for config in configs):
            return EnablementFilter(self._home, self._project)
        return self

    def filter_skills(
        self, skills: Iterable[Skill], library: SkillLibrary, release: Release, harness: str | None
    ) -> Iterator[Skill]:
        """Yield those of `skills` that may be offered to `harness`."""
        for skill in skills:
            is_enabled = self.get_access(skill, harness) is SkillAccess.ENABLED
            if is_enabled and not find_shadowing_skill(skill, library, release, harness):
                yield skill

    def get_access(self, skill: Skill, harness: str | None) -> SkillAccess:
        """A skill that `harness` loads itself follows that harness's settings alone.

        Any other skill also follows the settings of the harnesses that do load it.
        """
        if native_locations := skill.get_locations(harness):
            return min(self._apply_rule(harness, skill, location) for location in native_locations)
        foreign = (
            self._get_foreign_access(skill, location, harness) for location in skill.locations
        )
        return min(foreign, default=SkillAccess.ENABLED)

    def _get_foreign_access(
        self, skill: Skill, location: SkillLocation, harness: str | None
    ) -> SkillAccess:
        # Defer to the plugin's own location, if the skill has one.
        if location.plugin_root and not location.plugin:
            return SkillAccess.DISABLED
        levels = {name: self._apply_rule(name, skill, location) for name in location.harnesses}
        strictest = max([self._apply_rule(harness, skill, location), *levels.values()])
        if strictest is not SkillAccess.LISTING_OFF:
            return strictest
        # A listing that is off hides a skill only if no installed harness lists it.
        installed = [level for name, level in levels.items() if _is_installed(name)]
        return min(installed, default=SkillAccess.ENABLED)

    def _apply_rule(
        self, harness: str | None, skill: Skill, location: SkillLocation
    ) -> SkillAccess:
        if harness is None or harness not in _CONFIG_DIRECTORIES:
            return SkillAccess.ENABLED
        if harness not in self._rules:
            config = UserConfig(self._home, harness)
            adapter = registry.load_access_adapter(harness)
            self._rules[harness] = config, adapter.load_access_rule(config, self._project)
        config, rule = self._rules[harness]
        access = rule(skill, location)
        if access is SkillAccess.LISTING_OFF and config.is_taken_over:
            return SkillAccess.ENABLED
        return access


def find_shadowing_skill(
    skill: Skill, library: SkillLibrary, release: Release, harness: str | None
) -> Skill | None:
    """Return the skill that `harness` loads instead of `skill`, unless it is retired or blocked."""
    if harness is None or harness not in SHADOWING_HARNESSES:
        return None
    shadowing_skill = None
    for location in skill.get_locations(harness):
        shadowing_skill = library.get(get_native_name(skill, location, harness), harness)
        if (
            not shadowing_skill
            or shadowing_skill.name == skill.name
            or not release.get_skill_status(shadowing_skill).is_available
        ):
            return None
    return shadowing_skill


def _is_installed(harness: str) -> bool:
    return harness in _CONFIG_DIRECTORIES and os.path.isdir(_CONFIG_DIRECTORIES[harness]())
