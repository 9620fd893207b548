"""The earliest time at which each copy of a skill is known to have been installed."""

import math
import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cache
from typing import NamedTuple

from skillcull.core.models.skill import Skill

_COPY_DURATION_SECONDS = 10
_MIN_PLAUSIBLE_TIME = 1_700_000_000
"""Archives and package managers set earlier, constant modification times."""


class DirectoryTimes(NamedTuple):
    changed: float
    """The inode's change time. Creating, moving or linking the directory sets it to the present."""
    modified: float
    """A copy can preserve this, so a skill that was installed today can have an old one."""


def find_install_times(
    skills: Iterable[Skill],
    index_times: Mapping[str, float],
    mention_times: Mapping[str, Mapping[str | None, float]],
) -> dict[str, dict[str, float]]:
    """Return the time by skill name and by the path of each of its locations.

    Args:
        index_times: When skillcull first saw each `Skill.origin`.
        mention_times: When each skill was first listed or read, by harness.
    """
    get_link_time = cache(_get_link_time)
    times: dict[str, dict[str, float]] = defaultdict(dict)
    directories: dict[tuple[str, str], DirectoryTimes] = {}
    restore_times: dict[str, set[int]] = defaultdict(set)
    for skill in skills:
        for location in skill.locations:
            path, is_only_copy = location.path, len(skill.locations) == 1
            mentions = mention_times.get(skill.name, {})
            evidence = [t for h, t in mentions.items() if is_only_copy or h in location.harnesses]
            if is_only_copy or path == skill.directory:
                evidence.append(index_times.get(skill.origin, math.inf))
            directory = _stat_directory(path, get_link_time(os.path.dirname(path)))
            directories[skill.name, path] = directory
            times[skill.name][path] = min([directory.changed, *evidence])
            if directory.modified <= times[skill.name][path] < directory.changed - 86_400:
                restore_times[os.path.dirname(path)].add(int(directory.changed))
    # A skill that was in use long before its directory was created, and kept its modification
    # time, came from a backup or another machine. So did the skills that were copied with it.
    for (name, path), directory in directories.items():
        restores = restore_times.get(os.path.dirname(path), ())
        if directory.modified > _MIN_PLAUSIBLE_TIME and any(
            abs(directory.changed - time) <= _COPY_DURATION_SECONDS for time in restores
        ):
            times[name][path] = min(times[name][path], directory.modified)
    return times


def _stat_directory(path: str, link_time: float) -> DirectoryTimes:
    try:
        statuses = (os.lstat(path), os.stat(path))
    except OSError:
        return DirectoryTimes(math.inf, math.inf)
    changed = max(link_time, *(status.st_ctime for status in statuses))
    return DirectoryTimes(changed, max(status.st_mtime for status in statuses))


def _get_link_time(directory: str) -> float:
    """Return when the newest symlink in `directory` was made, or 0 if there is none."""
    parent = os.path.dirname(directory)
    own_time = os.lstat(directory).st_ctime if os.path.islink(directory) else 0
    return max(own_time, _get_link_time(parent)) if parent != directory else 0
