"""The directories in which harnesses look for skills, in order of precedence."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from skillcull.core.config.harness_paths import (
    get_claude_directory,
    get_codex_directory,
    get_gemini_directory,
    get_opencode_directory,
    list_project_directories,
)
from skillcull.core.config.home import Home
from skillcull.core.config.membership import TEAM_ORIGIN_PREFIX
from skillcull.core.library.discovery.opencode_paths import find_opencode_skill_paths
from skillcull.core.library.discovery.plugins import HarnessPlugin, find_plugins

# Each kind of configuration directory, and the harnesses that read its `skills/`.
_HARNESSES_BY_KIND = {
    ".agents": ("codex", "gemini-cli", "opencode", "cursor"),
    ".claude": ("claude-code", "opencode", "cursor"),
    ".codex": ("codex", "cursor"),
    ".gemini": ("gemini-cli",),
    ".opencode": ("opencode",),
    ".cursor": ("cursor",),
}
NON_RECURSIVE_HARNESSES = ("claude-code", "gemini-cli")
"""These find only the skills that are direct children of a root."""


class SkillRoot(NamedTuple):
    path: Path
    harnesses: tuple[str, ...] = ()
    plugin: HarnessPlugin | None = None
    plugin_origin: str | None = None
    """A stable identifier for `path`, which changes whenever the plugin is updated."""


def find_roots(home: Home, project: Path) -> list[SkillRoot]:
    """Return the roots that exist: project, user, plugin, team, then imported skills.

    `SKILLCULL_SKILLS` replaces the first three.
    """
    kinds = _get_project_directory_kinds(project) | _get_user_directory_kinds()
    harnesses_by_path: dict[Path, tuple[str, ...]] = {
        directory / name: _HARNESSES_BY_KIND[kind]
        for directory, kind in kinds.items()
        for name in (("skills", "skill") if kind == ".opencode" else ("skills",))
    }
    for path in find_opencode_skill_paths(project):
        harnesses_by_path[path] = tuple(
            dict.fromkeys((*harnesses_by_path.get(path, ()), "opencode"))
        )
    configured_paths = get_configured_directories()
    paths = configured_paths or harnesses_by_path
    roots = [SkillRoot(path, harnesses_by_path.get(path, ())) for path in paths]
    if not configured_paths:
        roots += [root for plugin in find_plugins(project) for root in _list_plugin_roots(plugin)]
    roots.append(SkillRoot(home.team_skills, plugin_origin=TEAM_ORIGIN_PREFIX))
    roots.append(SkillRoot(home.imported_skills))
    return [root for root in dict.fromkeys(roots) if os.path.isdir(root.path)]


def get_configured_directories() -> list[Path]:
    """Return the entries of `SKILLCULL_SKILLS` as absolute paths."""
    paths = os.environ.get("SKILLCULL_SKILLS", "").split(os.pathsep)
    return [Path(os.path.abspath(os.path.expanduser(path))) for path in paths if path]


def _get_project_directory_kinds(project: Path) -> dict[Path, str]:
    return {
        directory / kind: kind
        for directory in list_project_directories(project)
        if directory != Path.home()
        for kind in _HARNESSES_BY_KIND
    }


def _get_user_directory_kinds() -> dict[Path, str]:
    return {
        Path.home() / ".agents": ".agents",
        get_claude_directory(): ".claude",
        get_codex_directory(): ".codex",
        get_gemini_directory(): ".gemini",
        get_opencode_directory(): ".opencode",
        Path.home() / ".opencode": ".opencode",
        Path.home() / ".cursor": ".cursor",
    }


def _list_plugin_roots(plugin: HarnessPlugin) -> Iterator[SkillRoot]:
    for path in plugin.skill_paths:
        origin = f"{plugin.harness}:{plugin.id}/{path.relative_to(plugin.root).as_posix()}"
        yield SkillRoot(path, (plugin.harness,), plugin, origin)
