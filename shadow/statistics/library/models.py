"""The inputs and results of a library experiment."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from pydantic import BaseModel

from skillcull.core.models.enums import Verdict
from skillcull.shadow.statistics.case_costs import CostComparison
from skillcull.shadow.statistics.verdict import EffectEstimate

Relevance = Mapping[str, Collection[str]]
"""Each skill of the library, and the ids of its relevant tasks, which may be empty."""

RunKind = Literal["library", "screening", "confirmation"]
"""`library`: all skills against none. `screening`: a random subset against its complement.
`confirmation`: all skills against all but the drop set."""


@dataclass(frozen=True)
class PlannedRun:
    """One of a pair of runs on a task. Each skill in `varied` is installed in exactly one."""

    pair_id: str
    """Sorts in the order of planning."""
    kind: RunKind
    task: str
    installed: frozenset[str]
    varied: frozenset[str]

    def get_probability(self, skill: str) -> float:
        """Return the probability with which `skill` was installed in this run."""
        return 0.5 if skill in self.varied else float(skill in self.installed)


class RunRecord(NamedTuple):
    run: PlannedRun
    reward: float | None
    """From 0 to 1, or None after a fault."""
    tokens: float | None = None


class Comparison(BaseModel):
    """`verdict` and `lift` are about new tasks; `case_verdict` and `case_lift`, the tasks run."""

    verdict: Verdict = "undecided"
    case_verdict: Verdict = "undecided"
    lift: EffectEstimate | None = None
    case_lift: EffectEstimate | None = None
    task_count: int = 0
    run_count: int = 0

    def has_verdict(self, verdict: Verdict) -> bool:
        return verdict in (self.verdict, self.case_verdict)


class LibraryComparison(Comparison):
    """The whole library against no skills."""

    tokens: CostComparison | None = None


class SkillResult(Comparison):
    name: str
    round_count: int = 0
    """The number of pairs of runs that every relevant task has completed."""


class SkillInteraction(BaseModel):
    kind: Literal["redundant", "complementary", "conflicting"]
    skills: tuple[str, str]
    interaction: EffectEstimate
    """The lift of one skill with the other installed, minus its lift without, on shared tasks."""


class DropSet(BaseModel):
    """Propose dropping `skills` only if `status` is `passed`."""

    skills: list[str]
    status: Literal["pending", "passed", "failed"]
    lift: EffectEstimate | None = None
    """The smaller library minus the whole one, on the tasks of `skills`."""
    run_count: int = 0


class LibraryResult(BaseModel):
    library: LibraryComparison
    skills: list[SkillResult]
    """Highest lift first."""
    interactions: list[SkillInteraction]
    drop: DropSet | None
    excluded_tasks: list[str]
    """Tasks that were excluded after repeated faults."""
