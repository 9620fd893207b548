"""Record when each episode ran in a project, so that concurrent conversations can be found."""

import json
from contextlib import suppress
from typing import NamedTuple

from skillcull.core.config.home import Home
from skillcull.core.utils.files import write_atomically
from skillcull.plugin.verification.storage import get_project_directory

# An interrupted episode fires no stop hook.
_OPEN_INTERVAL_TIMEOUT_NS = 3600 * 10**9


class EpisodeInterval(NamedTuple):
    episode: str
    harness: str
    conversation: str
    project: str
    transcript: str | None
    start_ns: int
    stop_ns: int | None = None

    def contains_time(self, time_ns: int) -> bool:
        return self.start_ns <= time_ns <= self.end_ns

    @property
    def end_ns(self) -> int:
        return self.stop_ns or self.start_ns + _OPEN_INTERVAL_TIMEOUT_NS


def save_interval(home: Home, interval: EpisodeInterval) -> None:
    path = get_project_directory(home, interval.project) / f"{interval.episode}.interval"
    write_atomically(path, json.dumps(interval).encode())


def find_overlapping_intervals(home: Home, target: EpisodeInterval) -> list[EpisodeInterval]:
    """Return the episodes of other conversations that ran in the project during `target`."""
    intervals = []
    for path in get_project_directory(home, target.project).glob("*.interval"):
        with suppress(FileNotFoundError):
            intervals.append(EpisodeInterval(*json.loads(path.read_bytes())))
    overlapping = []
    next_starts: dict[str, int] = {}
    for interval in sorted(intervals, key=lambda interval: -interval.start_ns):
        # The next prompt of a conversation closes an interval that has no stop.
        if not interval.stop_ns and (next_start := next_starts.get(interval.conversation)):
            interval = interval._replace(stop_ns=min(next_start, interval.end_ns))
        next_starts[interval.conversation] = interval.start_ns
        overlaps = interval.start_ns <= target.end_ns and target.start_ns <= interval.end_ns
        if overlaps and interval.conversation != target.conversation:
            overlapping.append(interval)
    return overlapping
