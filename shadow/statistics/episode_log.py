"""The ledger's episodes as column arrays, so that a million of them fit in memory."""

import logging
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection

from skillcull.core.ledger.queries.episode_columns import (
    LABEL_COLUMNS,
    NUMERIC_COLUMNS,
    iter_column_chunks,
    iter_offer_groups,
    iter_read_groups,
    load_model_written_numbers,
)
from skillcull.shadow.statistics.lift import BoolArray, FloatArray, IntArray

logger = logging.getLogger(__name__)

VersionKey = tuple[str, str | None]
"""A skill's name and version, as logged."""


class CategoricalColumn(NamedTuple):
    """A dictionary-encoded text column. Code 0 is a missing value."""

    codes: IntArray
    names: list[str | None]

    def match_name(self, name: str) -> BoolArray:
        mask: BoolArray = self.codes == (self.names.index(name) if name in self.names else -1)
        return mask

    def find_most_common(self, episodes: IntArray) -> str | None:
        counts = np.bincount(self.codes[episodes], minlength=1)
        counts[0] = 0
        return self.names[counts.argmax()]


class OfferGroup(NamedTuple):
    """The episodes in which one version had the same values of `offered` and `p`."""

    episodes: IntArray
    offered: bool
    p: float | None


@dataclass
class VersionEpisodes:
    """The log indices of the episodes that offered, withheld or read one version of a skill."""

    name: str
    offer_groups: list[OfferGroup] = field(default_factory=list)
    reads: list[IntArray] = field(default_factory=list)
    carried: list[IntArray] = field(default_factory=list)
    """Follow-up episodes that had it in their context from an earlier episode."""

    @property
    def last_episode(self) -> int:
        offers = (group.episodes for group in self.offer_groups)
        return max(int(episodes.max()) for episodes in (*self.reads, *self.carried, *offers))


@dataclass(frozen=True)
class EpisodeLog:
    """Episodes, oldest first. The `select_` methods return sorted indices, without duplicates."""

    time: FloatArray
    reward: FloatArray
    tokens: FloatArray
    turns: FloatArray
    labels: dict[str, CategoricalColumn]
    versions: dict[VersionKey, VersionEpisodes]
    model_written: IntArray = field(default_factory=lambda: np.empty(0, np.intp))
    """The indices of the canary runs whose case was written by a model."""
    numbers: IntArray = field(default_factory=lambda: np.empty(0, np.intp))
    """Each episode's number in the ledger."""

    def __len__(self) -> int:
        return len(self.reward)

    @cached_property
    def is_live(self) -> BoolArray:
        """False for canary runs."""
        mask: BoolArray = self.labels["canary"].codes == 0
        return mask

    @cached_property
    def is_verified(self) -> BoolArray:
        return self.labels["source"].match_name("verified")

    @cached_property
    def is_judged(self) -> BoolArray:
        """True for a canary run that a judge graded. A live episode's judge cannot be blind."""
        return self.labels["source"].match_name("judged") & ~self.is_live

    def restrict_to(self, mask: BoolArray) -> "EpisodeLog":
        """Return the log of the episodes in `mask`, without the versions that none of them had."""
        if mask.all():
            return self
        new_indices = np.cumsum(mask) - 1

        def reindex_episodes(episodes: IntArray) -> IntArray:
            return new_indices[episodes[mask[episodes]]]

        versions = {}
        for key, version in self.versions.items():
            groups = (
                g._replace(episodes=reindex_episodes(g.episodes)) for g in version.offer_groups
            )
            kept = VersionEpisodes(
                version.name,
                [group for group in groups if len(group.episodes)],
                list(filter(len, map(reindex_episodes, version.reads))),
                list(filter(len, map(reindex_episodes, version.carried))),
            )
            if kept.offer_groups or kept.reads or kept.carried:
                versions[key] = kept
        return EpisodeLog(
            self.time[mask],
            self.reward[mask],
            self.tokens[mask],
            self.turns[mask],
            {name: c._replace(codes=c.codes[mask]) for name, c in self.labels.items()},
            versions,
            reindex_episodes(self.model_written),
            self.numbers[mask],
        )

    def select_live(self) -> IntArray:
        return np.flatnonzero(self.is_live)

    def select_verified(self) -> IntArray:
        """Return the live episodes that have a verified outcome."""
        return np.flatnonzero(self.is_live & self.is_verified)

    def select_uses(self, versions: Iterable[VersionEpisodes]) -> IntArray:
        """Return the live episodes that had one of `versions` in their context."""
        return np.unique(self.filter_live(part for v in versions for part in v.reads + v.carried))

    def select_arm(self, versions: Iterable[VersionEpisodes], offered: bool) -> IntArray:
        """Return the live episodes in which one of `versions` was offered, or was withheld."""
        groups = (group for version in versions for group in version.offer_groups)
        return np.unique(self.filter_live(g.episodes for g in groups if g.offered == offered))

    def filter_live(self, parts: Iterable[IntArray]) -> IntArray:
        """Concatenate `parts` and drop the canary runs. Duplicates are kept."""
        episodes = concatenate_indices(parts)
        live_episodes: IntArray = episodes[self.is_live[episodes]]
        return live_episodes


def concatenate_indices(parts: Iterable[IntArray]) -> IntArray:
    return np.concatenate([np.empty(0, np.intp), *parts])


def resolve_version(key: VersionKey, lineages: dict[str, list[str]]) -> str | None:
    """Return the version in `key`. An episode logged without one refers to the first version."""
    name, version = key
    return version or next(iter(lineages.get(name, ())), None)


def load_episode_log(db: Connection) -> EpisodeLog:
    encoders = [defaultdict(count(1).__next__, {None: 0}) for _ in LABEL_COLUMNS]
    chunks = [np.empty((len(NUMERIC_COLUMNS) + len(LABEL_COLUMNS), 0))]
    for chunk in iter_column_chunks(db):
        encoded = [
            np.fromiter(map(encoder.__getitem__, values), float)
            for encoder, values in zip(encoders, chunk.labels, strict=True)
        ]
        chunks.append(np.array([*(np.array(values, float) for values in chunk.numeric), *encoded]))
    table = np.concatenate(chunks, axis=1)
    chunks.clear()
    order = np.argsort(table[NUMERIC_COLUMNS.index("time")], kind="stable")
    number, time, reward, tokens, turns, *codes = (column[order] for column in table)
    numbers = number.astype(np.intp)
    index_by_number = np.zeros(numbers.max(initial=0) + 1, np.intp)
    index_by_number[numbers] = np.arange(len(numbers))
    labels = {
        name: CategoricalColumn(column.astype(np.intp), list(encoder))
        for name, column, encoder in zip(LABEL_COLUMNS, codes, encoders, strict=True)
    }
    versions = _load_versions(db, index_by_number)
    logger.debug("Loaded %d episodes with %d skill versions", len(number), len(versions))
    model_written = np.flatnonzero(np.isin(number, load_model_written_numbers(db)))
    return EpisodeLog(time, reward, tokens, turns, labels, versions, model_written, numbers)


def _load_versions(db: Connection, index_by_number: IntArray) -> dict[VersionKey, VersionEpisodes]:
    versions: dict[VersionKey, VersionEpisodes] = {}
    for skill, version, p, offered, contract, numbers in iter_offer_groups(db):
        if contract != "fails":  # an ineligible skill is in neither arm
            random_p = p if p is not None and 0 < p < 1 else None
            entry = versions.setdefault((skill, version), VersionEpisodes(skill))
            entry.offer_groups.append(OfferGroup(index_by_number[numbers], offered, random_p))
    for skill, version, via, numbers in iter_read_groups(db):
        if via != "fetched":
            entry = versions.setdefault((skill, version), VersionEpisodes(skill))
            (entry.carried if via == "carried" else entry.reads).append(index_by_number[numbers])
    return versions
