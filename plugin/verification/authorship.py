"""Check that an episode itself made the changes that happened while it ran."""

import re
from collections.abc import Collection
from pathlib import Path

from skillcull.core.config.home import Home
from skillcull.core.models.ungraded import UngradedError, UngradedReason
from skillcull.core.utils import git
from skillcull.core.utils.file_types import is_documentation
from skillcull.plugin.verification.activity import FileActivity, read_activity
from skillcull.plugin.verification.intervals import EpisodeInterval, find_overlapping_intervals
from skillcull.plugin.verification.snapshots import ProjectSnapshot

_LOCKFILE = re.compile(r"(\.lock|-lock\.(json|yaml)|go\.sum)$")


def check_authorship(
    home: Home,
    interval: EpisodeInterval,
    start: ProjectSnapshot,
    paths: Collection[str],
    is_read_only: bool,
) -> None:
    """Raise `UngradedError` if someone else changed, or may have changed, one of `paths`.

    `is_read_only` (plan mode, or a question) is used only if there is no transcript.
    """
    # Someone else's edit to the documentation does not affect the result of a code change.
    paths = [path for path in paths if not is_documentation(path)] or paths
    activity = read_activity(interval)
    unexplained = [path for path in paths if not (activity and path in activity.edited_paths)]
    if activity and not activity.has_unknown_writes:
        is_idle = len(unexplained) == len(paths)
        for path in unexplained:
            is_test_output = path not in start.entries or _LOCKFILE.search(path)
            if is_idle or not (activity.ran_tests and is_test_output):
                raise _create_error(f"{path} changed, but no tool call of the episode wrote it.")
    elif not activity and is_read_only:
        raise _create_error(f"{unexplained[0]} changed during a question or in plan mode.")
    if operation := git.find_history_operation(start.project, start.commit):
        raise _create_error(f"`git {operation}` brought in other changes during the episode.")
    for other in find_overlapping_intervals(home, interval):
        since_ns = interval.start_ns if other.start_ns < interval.start_ns else 0
        other_activity = read_activity(other, since_ns)
        if shared := _find_shared_paths(other, other_activity, paths, unexplained):
            raise _create_error(f"{min(shared)} changed while another conversation was working.")


def _find_shared_paths(
    other: EpisodeInterval,
    activity: FileActivity | None,
    paths: Collection[str],
    unexplained: list[str],
) -> set[str]:
    shared = activity.edited_paths.intersection(paths) if activity else set()
    if not activity or activity.has_unknown_writes:
        times = {path: git.get_change_time(Path(other.project, path)) for path in unexplained}
        shared |= {path for path, time_ns in times.items() if other.contains_time(time_ns)}
    return shared


def _create_error(detail: str) -> UngradedError:
    return UngradedError(UngradedReason.OTHER_AUTHOR, detail)
