"""The lifecycle state machine."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from skillcull.core.ledger.queries.reason_codes import ReasonCode
from skillcull.core.models.enums import FailureCategory, LifecycleState, ProposalAction
from skillcull.core.releases.release import SkillStatus
from skillcull.shadow.statistics.assessment import SkillAssessment

INITIAL_P = 0.5

_NEXT_STATES: dict[tuple[LifecycleState, ProposalAction], LifecycleState] = {
    ("trial", "promote"): "active",
    ("retired", "promote"): "active",
    ("active", "stabilise"): "stable",
    ("stable", "stabilise"): "stable",
    ("stable", "demote"): "active",
    ("trial", "retire"): "retired",
    ("active", "retire"): "retired",
    ("stable", "retire"): "retired",
    ("active", "narrow"): "active",
    ("stable", "narrow"): "active",
    ("trial", "narrow"): "trial",
    ("trial", "test"): "trial",
    ("active", "test"): "active",
    ("stable", "test"): "active",
    ("retired", "test"): "trial",
    ("active", "unlist"): "active",
    ("stable", "unlist"): "stable",
    ("trial", "rewrite"): "trial",
    ("active", "rewrite"): "active",
    ("stable", "rewrite"): "stable",
}


class PendingRewrite(NamedTuple):
    """A rewrite that passed the gates and has not been applied."""

    child: SkillStatus
    evidence: str


@dataclass(frozen=True)
class AssessedSkill:
    """A policy's input for one skill."""

    status: SkillStatus
    assessment: SkillAssessment
    testable: bool = True
    """Whether the skill is installed and may be offered, so that it can be withheld."""
    edited: bool = False
    """Whether its version has changed since the last decision on it."""
    same_instructions: bool = False
    """Whether it is a rewrite that changes only its parent's contract."""
    pending_rewrite: PendingRewrite | None = None
    failures: Mapping[FailureCategory, int] = field(default_factory=dict)
    substitutes: frozenset[str] = frozenset()
    """The skills that do its job, or may. It is retired only while all of them stay."""
    needs_drop_confirmation: bool = False
    """Whether a library experiment found no effect, and has not confirmed dropping it."""

    @property
    def is_seed(self) -> bool:
        """True for a skill found on disk, False for a rewrite."""
        return self.status.parent is None


@dataclass(frozen=True)
class StateTransition:
    status: SkillStatus
    action: ProposalAction
    reasons: list[str]
    child: SkillStatus | None = None
    """The rewrite that `rewrite` puts on trial. If None, the action only requests one."""
    task_types: tuple[str, ...] = ()
    """The task types that `narrow` excludes."""
    reason_code: ReasonCode | None = None
    duplicate_of: str | None = None
    """The skill that stays listed, if `unlist` is for a duplicate."""
    exceeds_quota: bool = False
    """Whether it is past `retirements_per_cycle`, so that only a person may apply it."""

    @property
    def reason(self) -> str:
        return " ".join(self.reasons)

    def compute_next_status(self, now: float) -> SkillStatus:
        """Return the status after this transition, applied at time `now`.

        Raises:
            KeyError: The current state does not allow `action`.
        """
        status, reason = self.status, self.reason
        state = _NEXT_STATES[status.state, self.action]
        if self.action == "rewrite":
            if not self.child:
                return status
            return replace(self.child, p=INITIAL_P, tested_since=now, reason=reason)
        if self.action == "narrow":  # a running test continues on the remaining task types
            excluded = (*status.excluded_task_types, *self.task_types)
            return replace(status, state=state, excluded_task_types=excluded, reason=reason)
        if self.action == "unlist":
            return replace(status, unlisted=True, reason=reason)
        starts_test = self.action == "test"
        return replace(
            status,
            state=state,
            p=INITIAL_P if starts_test else None,
            tested_since=now if starts_test else status.tested_since,
            was_stable=status.was_stable or state == "stable",
            reason=reason,
            unlisted=status.unlisted and state != "retired",
        )
