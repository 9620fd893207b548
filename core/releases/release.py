"""A release: a snapshot of all decisions on skills. Hooks import this: avoid slow imports."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

from skillcull.core.models.enums import LifecycleState
from skillcull.core.models.fingerprint import SkillFingerprint
from skillcull.core.models.skill import Skill
from skillcull.core.releases.lineage import Lineage, LineageIndex, merge_lineages

REWRITE_ORIGIN_PREFIX = "rewrite:"

# The key of `Release.statuses` in stored snapshots and in the team protocol.
_STATUSES_KEY = "standings"
# Omitted while unset, because a member's older version rejects a key that it does not know.
_OPTIONAL_STATUS_KEYS = ("excluded_task_types", "unlisted")


@dataclass(frozen=True)
class SkillStatus:
    """The decisions on one skill. The field names are stored JSON keys."""

    name: str
    origin: str | None = None
    """None if the skill was not installed. The status then applies to any skill of that name."""
    version: str | None = None
    """The version that the decision was made on."""
    state: LifecycleState = "active"
    pinned: bool = False
    blocked: bool = False
    automatic: bool = False
    """Whether a hook or a canary blocked the skill. Only `restore` removes such a block."""
    p: float | None = None
    """The offer probability during a live test."""
    tested_since: float | None = None
    """The Unix time at which the latest live test began."""
    was_stable: bool = False
    reason: str = ""
    replaced_by: str | None = None
    parent: str | None = None
    """For a rewrite: the version that it shares offers with in `trial`, and then replaces."""
    record: str | None = None
    """For a rewrite: the object store key of its serialised `Skill`."""
    excluded_task_types: tuple[str, ...] = ()
    """The task types that an applied `narrow` proposal excludes the skill from."""
    unlisted: bool = False
    """Whether the skill is left out of the agents' listings. It can still be found and read."""

    def __post_init__(self) -> None:
        # JSON gives a list, and a status must be hashable.
        object.__setattr__(self, "excluded_task_types", tuple(self.excluded_task_types))

    @property
    def lineage_key(self) -> str:
        return self.version or self.name

    @property
    def is_available(self) -> bool:
        return self.state != "retired" and not self.blocked

    @property
    def is_unlistable(self) -> bool:
        """Whether the skill can be unlisted without overriding another decision."""
        return self.is_available and not (self.pinned or self.parent) and self.p is None

    def __str__(self) -> str:
        test = self.p is not None and f"offered in {100 * self.p:.3g}% of conversations"
        narrowed = (f"not for {name} tasks" for name in self.excluded_task_types)
        flags = (self.pinned and "pinned", self.blocked and "blocked", self.unlisted and "unlisted")
        return ", ".join(label for label in (self.state, *flags, test, *narrowed) if label)


@dataclass(frozen=True)
class StatusChange:
    before: SkillStatus
    after: SkillStatus

    @property
    def is_significant(self) -> bool:
        """Whether anything other than the reason changed."""
        return replace(self.before, reason=self.after.reason) != self.after

    def __str__(self) -> str:
        return f"{self.after.name}: {self.before} -> {self.after}"


@dataclass(frozen=True)
class Release:
    """An immutable snapshot. Release 0 is the library as found on disk, with no decisions."""

    number: int = 0
    time: str = ""
    author: str = ""
    summary: str = "the skills as found on disk"
    previous: int | None = None
    """The release that a rollback returns to."""
    statuses: tuple[SkillStatus, ...] = ()
    holdout: float = 0
    """The proportion of conversations from which any skill is withheld, if a team set one."""
    selector: str | None = None
    """The name of the trained model that reranks search results."""
    ranker: str | None = None
    """The name of the ranker that was trained on the ledger."""
    library: str | None = None
    """The object store key of the name-to-version map at the time of publication."""
    lineages: tuple[Lineage, ...] = field(default=(), compare=False, repr=False)
    """Not part of the snapshot, since lineages grow after the release is published."""

    def get_skill_status(self, skill: Skill) -> SkillStatus:
        """Return the status of `skill`.

        A decision applies to later edits and to identical copies. A block or a retirement also
        extends to the skill's lineage.
        """
        return self.resolve_status(*self._identify_skill(skill))

    def resolve_status(
        self, identity: SkillStatus, content: SkillFingerprint | None = None
    ) -> SkillStatus:
        """Return the applicable decision or the default, with the identifiers of `identity`."""
        decision = self.find_decision(identity, content) or SkillStatus(identity.name)
        return replace(
            decision, name=identity.name, origin=identity.origin, version=identity.version
        )

    def find_ancestors(self, skill: Skill) -> Iterator[tuple[SkillStatus, Lineage]]:
        """Yield each block and retirement whose lineage includes `skill`."""
        return self._find_ancestors(*self._identify_skill(skill))

    def get_lineage(self, status: SkillStatus) -> Lineage | None:
        return self._lineages_by_key.get(status.lineage_key)

    def get_active_lineages(self) -> list[Lineage]:
        return [
            lineage
            for key, lineage in self._lineages_by_key.items()
            if key in self.inheritable_statuses
        ]

    @cached_property
    def inheritable_statuses(self) -> dict[str, SkillStatus]:
        """The blocks and retirements by lineage key. A rewrite's would extend to its parent."""
        unavailable = (s for s in self.statuses if not s.is_available and not s.parent)
        return {s.lineage_key: s for s in sorted(unavailable, key=lambda s: s.blocked)}

    @cached_property
    def trials_by_parent(self) -> dict[str, SkillStatus]:
        """The rewrites in the `trial` state, by parent version."""
        return {
            s.parent: s for s in self.statuses if s.parent and s.state == "trial" and s.is_available
        }

    def get_offer_probability(self, status: SkillStatus) -> float | None:
        """Return None if the skill is never withheld."""
        return status.p if status.p is not None or not self.holdout else 1 - self.holdout

    def merge_statuses(self, statuses: Iterable[SkillStatus]) -> tuple[SkillStatus, ...]:
        """Return this release's statuses, with `statuses` replacing those of the same skills."""
        new = list(statuses)
        outdated = {self._get_own_decision(status) for status in new}
        return (*(old for old in self.statuses if old not in outdated), *new)

    def merge_team_release(self, team: "Release") -> "Release":
        """Return a member's effective release.

        `team` overrides all own statuses except blocks. A skill stays unlisted unless the team
        pins or tests it.
        """
        lineages = merge_lineages((*team.lineages, *self.lineages))
        merged = replace(team, statuses=self.merge_statuses(team.statuses), lineages=lineages)
        overrides = (team._get_own_decision(s) for s in self.statuses if s.unlisted)
        unlisted = [replace(s, unlisted=True) for s in overrides if s and s.is_unlistable]
        merged = replace(merged, statuses=merged.merge_statuses(unlisted))
        return replace(
            merged, statuses=merged.merge_statuses(s for s in self.statuses if s.blocked)
        )

    def list_changes_since(self, earlier: "Release") -> list[StatusChange]:
        statuses_by_skill = {(s.origin or s.name): s for s in (*earlier.statuses, *self.statuses)}
        changes = (
            StatusChange(earlier.resolve_status(s), self.resolve_status(s))
            for s in statuses_by_skill.values()
        )
        return [change for change in changes if change.is_significant]

    def to_json(self) -> str:
        fields = {
            _STATUSES_KEY if name == "statuses" else name: value
            for name, value in asdict(replace(self, lineages=())).items()
            if name != "lineages"
        }
        for status in fields[_STATUSES_KEY]:
            for key in _OPTIONAL_STATUS_KEYS:
                if not status[key]:
                    del status[key]
        return json.dumps(fields)

    @classmethod
    def from_json(cls, text: str) -> "Release":
        fields: dict[str, Any] = json.loads(text)
        statuses = tuple(SkillStatus(**status) for status in fields.pop(_STATUSES_KEY))
        return cls(**fields, statuses=statuses)

    def find_decision(
        self, identity: SkillStatus, content: SkillFingerprint | None = None
    ) -> SkillStatus | None:
        """Return the published status that applies to `identity`, which may be an ancestor's."""
        own = self._get_own_decision(identity)
        if not self._lineage_index or (own and own.blocked):
            return own
        ancestors = [status for status, _ in self._find_ancestors(identity, content)]
        if block := next((status for status in ancestors if status.blocked), None):
            return block
        return ancestors[0] if ancestors and (not own or own.is_available) else own

    def _identify_skill(self, skill: Skill) -> tuple[SkillStatus, SkillFingerprint | None]:
        is_needed = self._lineage_index and skill.body_signature
        content = SkillFingerprint.from_skill(skill) if is_needed else None
        return SkillStatus(skill.name, skill.origin, skill.version), content

    def _find_ancestors(
        self, identity: SkillStatus, content: SkillFingerprint | None
    ) -> Iterator[tuple[SkillStatus, Lineage]]:
        origin, version = identity.origin, identity.version
        if (origin or "").startswith(REWRITE_ORIGIN_PREFIX):  # it is served only beside its parent
            return
        own = self._get_own_decision(identity)
        for lineage in self._lineage_index.find_candidates(origin, version, content):
            ancestor = self.inheritable_statuses[lineage.key]
            # A later decision on a descendant, such as `restore`, overrides the inherited one.
            if own and own.version in lineage.versions and self._is_later(own, ancestor):
                continue
            if own is ancestor or lineage.includes_skill(
                origin, version, content, ancestor.blocked
            ):
                yield ancestor, lineage

    def _is_later(self, first: SkillStatus, second: SkillStatus) -> bool:
        return self._indexes[first] > self._indexes[second]

    @cached_property
    def _indexes(self) -> dict[SkillStatus, int]:
        return {status: index for index, status in enumerate(self.statuses)}

    @cached_property
    def _lineages_by_key(self) -> dict[str, Lineage]:
        return {lineage.key: lineage for lineage in self.lineages}

    @cached_property
    def _lineage_index(self) -> LineageIndex:
        return LineageIndex(self.get_active_lineages())

    def _get_own_decision(self, identity: SkillStatus) -> SkillStatus | None:
        keys = (("origin", identity.origin), ("version", identity.version), ("name", identity.name))
        return next(
            (self._statuses_by_key[key] for key in keys if key[1] and key in self._statuses_by_key),
            None,
        )

    @cached_property
    def _statuses_by_key(self) -> dict[tuple[str, str | None], SkillStatus]:
        by_key: dict[tuple[str, str | None], SkillStatus] = {}
        for status in self.statuses:
            by_key["version", status.version] = status
            by_key[("origin", status.origin) if status.origin else ("name", status.name)] = status
        return by_key
