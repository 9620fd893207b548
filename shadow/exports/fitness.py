"""Export the fitness of each version of each skill after every use."""

import math
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import numpy as np

from skillcull.shadow.statistics.episode_log import (
    EpisodeLog,
    VersionEpisodes,
    VersionKey,
    resolve_version,
)
from skillcull.shadow.statistics.fitness import DEFAULT_FITNESS, MIN_USES, RECENT_USES
from skillcull.shadow.statistics.lift import BoolArray, FloatArray


def export_fitness_histories(
    log: EpisodeLog, lineages: dict[str, list[str]]
) -> Iterator[dict[str, Any]]:
    """Yield one record for each live use. `lineages` has each skill's versions, oldest first."""
    by_version: dict[VersionKey, list[VersionEpisodes]] = defaultdict(list)
    for key, episodes in log.versions.items():
        by_version[episodes.name, resolve_version(key, lineages)].append(episodes)
    sources = log.labels["source"]
    for (name, version), entries in by_version.items():
        uses = log.select_uses(entries)
        rewards, is_verified = log.reward[uses], log.is_verified[uses]
        columns = (
            log.time[uses],
            rewards,
            sources.codes[uses],
            _compute_running_fitness(rewards, is_verified, window=len(uses)),
            _compute_running_fitness(rewards, is_verified, window=RECENT_USES),
        )
        rows = zip(*(column.tolist() for column in columns), strict=True)
        for use_count, (time, reward, source, fitness, recent_fitness) in enumerate(rows, 1):
            yield {
                "skill": name,
                "version": version,
                "time": datetime.fromtimestamp(time, UTC).isoformat(timespec="seconds"),
                "uses": use_count,
                "reward": None if math.isnan(reward) else reward,
                "source": sources.names[source],
                "fitness": round(fitness, 4),
                "recent_fitness": round(recent_fitness, 4),
            }


def _compute_running_fitness(
    rewards: FloatArray, is_verified: BoolArray, window: int
) -> FloatArray:
    """Return the fitness that a report would have shown after each use."""

    def compute_running_mean(mask: BoolArray, default: FloatArray | float) -> FloatArray:
        totals = np.concatenate([[0], np.cumsum(rewards[mask])])
        end = np.cumsum(mask)
        start = np.maximum(end - window, 0)
        mean = (totals[end] - totals[start]) / np.maximum(end - start, 1)
        return np.where(end >= MIN_USES, mean, default)

    any_source_fitness = compute_running_mean(~np.isnan(rewards), DEFAULT_FITNESS)
    return compute_running_mean(is_verified, any_source_fitness)
