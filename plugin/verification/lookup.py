"""Look up a project's verify command. Hooks import this module, so its imports are minimal."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from skillcull.core.config.home import Home

if TYPE_CHECKING:
    from skillcull.core.config.settings import Settings, VerifierSettings

T = TypeVar("T")


def find_verifier(settings: "Settings", project: Path) -> "VerifierSettings | None":
    """Search only the user's settings. A repository's own command needs explicit trust first."""
    return _find_by_project(settings.projects, project)


def has_verifier(home: Home, project: Path) -> bool:
    """Read the cached settings, which is fast enough for a hook."""
    if not home.settings.exists():
        return False
    from skillcull.core.config.cached_settings import load_cached_settings

    return _find_by_project(load_cached_settings(home, "projects"), project) is not None


def _find_by_project(by_directory: Mapping[str, T], project: Path) -> T | None:
    for directory, value in by_directory.items():
        if os.path.realpath(os.path.expanduser(directory)) == os.path.realpath(project):
            return value
    return None
