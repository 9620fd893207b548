"""Find the conversations in which a skill is known to have been listed.

A recorded offer proves it. Where no listing was recorded, it is inferred for the conversations
that began after the skill was installed, in an agent and a project that list it today.
"""

import math
import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from skillcull.shadow.statistics.episode_log import VersionEpisodes, concatenate_indices
from skillcull.shadow.statistics.lift import BoolArray, FloatArray, IntArray
from skillcull.shadow.usage.scope import ScopedLog

_RECORDS_LISTING = ("claude-code", "codex")
_RECORDS_READS = (*_RECORDS_LISTING, "gemini-cli", "opencode")
_NATIVE_HARNESSES = (*_RECORDS_READS, "cursor")
_MIN_ABSENCES = 5
"""This many consecutive listings without a skill show that it was removed or disabled."""


class SkillReach(NamedTuple):
    """Where one copy of a skill is listed today, and since when it has been installed."""

    harnesses: tuple[str, ...] | None
    """None for a skill whose agents are unknown."""
    project: str | None
    """None for a skill that every project has."""
    install_time: float


class Exposure(NamedTuple):
    conversations: IntArray
    """Indices into the arrays of `ConversationTable`. Only those in scope."""
    times: FloatArray
    is_unread: BoolArray
    """True after the last read in any scope, and after the skill was last absent."""


class ConversationTable:
    """The live conversations, oldest first. An episode without one is its own conversation."""

    def __init__(self, scoped_log: ScopedLog) -> None:
        self._log = log = scoped_log.log
        self._episode_in_scope = scoped_log.in_scope
        live = log.select_live()
        codes = log.labels["conversation"].codes[live]
        _, first, inverse = np.unique(
            np.where(codes > 0, codes, -1 - live), return_index=True, return_inverse=True
        )
        first_episodes = live[np.sort(first)]
        self._by_episode = np.full(len(log), -1)
        self._by_episode[live] = np.argsort(np.argsort(first))[inverse]
        self.start_times: FloatArray = log.time[first_episodes]
        self.harnesses = log.labels["harness"]._replace(
            codes=log.labels["harness"].codes[first_episodes]
        )
        self._projects = log.labels["project"].codes[first_episodes]
        self.in_scope = self._mark_conversations([np.flatnonzero(scoped_log.in_scope)])
        versions = log.versions.values()
        offers = log.filter_live(g.episodes for v in versions for g in v.offer_groups)
        # A resumed conversation records its listing again, so take the largest episode.
        offer_counts = np.zeros(len(first), np.intp)
        np.maximum.at(
            offer_counts, self._by_episode[live], np.bincount(offers, minlength=len(log))[live]
        )
        has_reads = self._mark_conversations(part for v in versions for part in v.reads)
        is_native = self._match_harnesses(_NATIVE_HARNESSES)
        records_listing = self._match_harnesses(_RECORDS_LISTING)
        self._has_listing = (offer_counts > 0) & (records_listing | ~is_native)
        # The ledger stores a slate like a listing, but a slate has far fewer skills.
        largest = np.zeros(len(self.harnesses.names), np.intp)
        np.maximum.at(largest, self.harnesses.codes, offer_counts)
        self._is_complete = records_listing & (2 * offer_counts > largest[self.harnesses.codes])
        # A source of episodes that has never recorded a read may be unable to.
        self._records_reads = self._match_harnesses(_RECORDS_READS) | np.isin(
            self.harnesses.codes, self.harnesses.codes[has_reads]
        )
        self._is_foreign = ~is_native
        self._match_reach = cache(self._match_reach_uncached)

    def count_read_conversations(self, versions: Iterable[VersionEpisodes]) -> int:
        episodes = self._log.filter_live(part for v in versions for part in v.reads)
        return len(np.unique(self._by_episode[episodes[self._episode_in_scope[episodes]]]))

    def find_first_mentions(self, versions: Iterable[VersionEpisodes]) -> dict[str | None, float]:
        """Return the time of the first offer or read of `versions`, by harness."""
        parts = (p for v in versions for p in (*v.reads, *(g.episodes for g in v.offer_groups)))
        episodes, column = self._log.filter_live(parts), self._log.labels["harness"]
        times = np.full(len(column.names), math.inf)
        np.minimum.at(times, column.codes[episodes], self._log.time[episodes])
        return {column.names[code]: float(times[code]) for code in np.flatnonzero(times < math.inf)}

    def find_exposure(
        self,
        versions: Mapping[str | None, VersionEpisodes],
        current_version: str | None,
        reaches: Sequence[SkillReach],
    ) -> Exposure:
        """`versions` holds the episodes of every skill that had this one's name."""
        log, size = self._log, len(self.start_times)
        # A resumed conversation can list a skill that is much newer than its start.
        times = np.full(size, math.inf)
        for version, episodes_of_version in versions.items():
            episodes = log.filter_live(
                g.episodes for g in episodes_of_version.offer_groups if g.offered
            )
            if reaches and version != current_version:  # another project may have used the name
                in_project = np.any([self._match_reach(None, r.project) for r in reaches], axis=0)
                episodes = episodes[in_project[self._by_episode[episodes]]]
            np.minimum.at(times, self._by_episode[episodes], log.time[episodes])
        is_offered = times < math.inf
        is_reachable, is_installed = np.zeros(size, bool), np.zeros(size, bool)
        for reach in reaches:
            matches = self._match_reach(reach.harnesses, reach.project)
            is_reachable |= matches
            is_installed |= matches & (self.start_times >= reach.install_time)
        groups = (group for version in versions.values() for group in version.offer_groups)
        is_withheld = self._mark_conversations(g.episodes for g in groups if not g.offered)
        is_inferred = is_installed & self._records_reads & ~(self._has_listing | is_withheld)
        times = np.where(is_inferred & ~is_offered, self.start_times, times)
        conversations = np.flatnonzero((is_offered | is_inferred) & self.in_scope)
        reads = log.filter_live(part for version in versions.values() for part in version.reads)
        last_read = log.time[reads].max(initial=-math.inf)
        last_absence = self._find_last_absence(is_offered, is_reachable & ~is_withheld)
        times = times[conversations]
        return Exposure(conversations, times, times > max(last_read, last_absence))

    def _find_last_absence(self, is_offered: BoolArray, is_reachable: BoolArray) -> float:
        expected = np.flatnonzero(is_reachable & self._is_complete)
        if is_offered.any():  # a plugin can be enabled for some projects only
            is_listed_project = np.zeros(len(self._log.labels["project"].names), bool)
            is_listed_project[self._projects[is_offered]] = True
            expected = expected[is_listed_project[self._projects[expected]]]
        offer_counts = np.concatenate([[0], np.cumsum(is_offered[expected])])
        gaps = np.flatnonzero(offer_counts[_MIN_ABSENCES:] == offer_counts[:-_MIN_ABSENCES])
        return (
            float(self.start_times[expected[gaps[-1] + _MIN_ABSENCES - 1]])
            if len(gaps)
            else -math.inf
        )

    def _mark_conversations(self, parts: Iterable[IntArray]) -> BoolArray:
        mask = np.zeros(len(self.start_times) + 1, bool)  # canary runs have the index -1
        mask[self._by_episode[concatenate_indices(parts)]] = True
        return mask[:-1]

    def _match_harnesses(self, names: Collection[str]) -> BoolArray:
        return np.array([name in names for name in self.harnesses.names])[self.harnesses.codes]

    def _match_reach_uncached(
        self, harnesses: tuple[str, ...] | None, project: str | None
    ) -> BoolArray:
        """An imported episode of an unknown agent matches any skill that some agent lists."""
        mask = np.full(len(self.start_times), harnesses != ())
        if harnesses:
            mask &= self._match_harnesses(harnesses) | self._is_foreign
        if project:
            prefixes = (os.path.join(project, ""), os.path.join(os.path.realpath(project), ""))
            names = self._log.labels["project"].names
            mask &= np.array([f"{name}/".startswith(prefixes) for name in names])[self._projects]
        return mask
