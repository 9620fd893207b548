"""The report's models. Their field names are the keys of `report --json`."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, computed_field

from skillcull.core.models.enums import (
    ContractStatus,
    FailureCategory,
    LifecycleState,
    OutcomeSource,
    PolicyName,
)
from skillcull.core.search.text.overlap import DescriptionOverlap
from skillcull.shadow.lifecycle.proposals import Proposal
from skillcull.shadow.statistics.assessment import SkillAssessment
from skillcull.shadow.statistics.fitness import MIN_USES
from skillcull.shadow.statistics.verdict import EffectEstimate
from skillcull.shadow.usage.duplicates.model import DuplicateGroup
from skillcull.shadow.usage.read_patterns import ReadProblem
from skillcull.shadow.usage.skill_usage import LibraryUsage, ScopeMatch, SkillUsage
from skillcull.shadow.usage.test_priority import SuggestedTest

SkillCategory = Literal[
    "hurts", "no-effect", "helps", "undecided", "unread", "unlisted", "retired", "blocked"
]


class ContractReport(BaseModel):
    status: ContractStatus
    reason: str
    broken: bool
    """Whether the contract cannot be parsed."""
    used_to_hold: bool
    exclusions: int
    """The number of slates from which the contract excluded the skill."""
    failed_although_held: int
    """The number of failed episodes that read this version while its contract held."""


class _SkillIdentity(BaseModel):
    """A base class, so that these keys precede the assessment's in the JSON."""

    name: str
    state: LifecycleState
    pinned: bool
    blocked: bool
    unlisted: bool = False
    p: float | None
    excluded_task_types: list[str] = []
    owner: str | None
    installed: bool
    folder: str | None
    version: str | None
    lineage: list[str]
    parent: str | None
    """For a rewrite on trial: the version to which its lift is relative."""


class SkillReport(SkillAssessment, _SkillIdentity):
    contract: ContractReport | None
    failures: dict[FailureCategory, int]
    advice: list[str]
    usage: SkillUsage | None = None
    category: SkillCategory | None = None
    """None for a rewrite on trial, and for a skill that is only in the log."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def measured_fitness(self) -> float | None:
        """`fitness`, or None while it is only SkillForge's initial value."""
        return self.fitness if sum(self.outcomes.values()) >= MIN_USES else None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def measured_recent_fitness(self) -> float | None:
        return None if self.measured_fitness is None else self.recent_fitness


class LibraryCounts(BaseModel):
    installed: int
    categories: dict[SkillCategory, int]
    """The counts sum to `installed`."""
    rewrites: int
    """The rewrites on trial."""
    log_only: int


class TokenSavings(BaseModel):
    """What leaves each conversation if `apply` publishes the proposals."""

    tokens: int
    """The figure of the agent in use that saves the most, now or else after `install`."""
    by_agent: dict[str, int]
    after_install: dict[str, int]
    """What the agents that are not connected yet save in addition, once they are."""


class ScopeSummary(BaseModel):
    since: datetime | None
    model: str | None
    project: str | None
    ledger: ScopeMatch
    """What the ledger holds without these filters."""
    last_episode: datetime | None
    """The latest in the ledger."""


class UsageSummary(BaseModel):
    listed_never_read: list[str]
    never_listed: list[str]
    """Empty until the log has a listing or a slate."""
    relevant_not_read: dict[str, int]
    """The number of recent tasks for which each skill was the best match and was not read."""
    overlaps: list[DescriptionOverlap]
    listing_tokens: dict[str, int]
    """For each harness, the estimated token count of a listing with every description."""


class TeacherSummary(BaseModel):
    name: str
    written: int
    accepted: int
    """The number of rewrites that passed every gate and were not declined."""
    rejected_at: dict[str, int]
    """The number of rejected rewrites, by gate."""


class GrowthAlert(BaseModel):
    kind: Literal["growth-without-gain"] = "growth-without-gain"
    message: str
    model: str | None
    skills_before: int
    skills_after: int
    success_change: EffectEstimate


class ShadowReport(BaseModel):
    release: int
    policy: PolicyName
    selector: str | None
    ranker: str | None
    episodes: int
    outcomes: dict[OutcomeSource, int]
    ungraded: dict[str, int]
    """The episodes to which the verify command's result could not be attributed, by reason."""
    models: list[str]
    """The current models, most used first."""
    scope: ScopeSummary | None
    """The filters on the figures, if any. Proposals always use the whole history."""
    counts: LibraryCounts
    costs: LibraryUsage
    savings: TokenSavings
    unimported_transcripts: int
    """The number of the agents' transcripts that the ledger lacks."""
    proposal_notes: list[str]
    """Why unread skills have no proposal, and why an agent would keep listing a skill."""
    proposals: list[Proposal]
    duplicates: list[DuplicateGroup]
    read_problems: list[ReadProblem]
    suggested_tests: list[SuggestedTest]
    skills: list[SkillReport]
    usage: UsageSummary
    teachers: list[TeacherSummary]
    messages: list[str]


class ReportWithAlerts(ShadowReport):
    alerts: list[GrowthAlert]

    def to_json(self) -> str:
        # Each entry of `skills` already has its usage.
        return self.model_dump_json(indent=2, ensure_ascii=True, exclude={"costs": {"skills"}})
