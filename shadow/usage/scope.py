"""The part of the ledger that a report covers."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection

from skillcull.core.ledger.queries.episode_columns import load_episode_numbers
from skillcull.shadow.statistics.episode_log import EpisodeLog, load_episode_log
from skillcull.shadow.statistics.lift import BoolArray


@dataclass(frozen=True)
class ReportScope:
    since: float | None = None
    """A Unix time."""
    model: str | None = None
    """A model's name, or else part of one, in any letter case."""
    project: str | None = None
    """An absolute path, which includes the projects below it, or a project directory's name."""

    @property
    def is_filtered(self) -> bool:
        return self != UNFILTERED


UNFILTERED = ReportScope()


class ScopedLog(NamedTuple):
    """The whole log, since episodes outside a scope still show when a skill was installed."""

    log: EpisodeLog
    in_scope: BoolArray

    def restrict_to_scope(self) -> EpisodeLog:
        return self.log.restrict_to(self.in_scope)


def load_scoped_log(db: Connection, scope: ReportScope) -> ScopedLog:
    log = load_episode_log(db)
    if not scope.is_filtered:
        return ScopedLog(log, np.ones(len(log), bool))
    return ScopedLog(log, np.isin(log.numbers, load_episode_numbers(db, scope)))
