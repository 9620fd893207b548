"""Chooses the member of a group to keep, and the members that it can replace."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from skillcull.core.models.enums import Verdict
from skillcull.core.models.skill import Skill
from skillcull.core.utils.text import format_count
from skillcull.shadow.usage.skill_usage import SkillUsage

_DEPRECATION_NOTICE = re.compile(r"\W*(?:deprecated|obsolete|superseded)\b", re.IGNORECASE)


class GroupMember(NamedTuple):
    skill: Skill
    usage: SkillUsage
    verdict: Verdict
    is_pinned: bool
    is_project_skill: bool
    """Whether only the current project has it."""
    coverage: float
    """The share of the other members' topics that it covers."""

    @property
    def agents(self) -> set[str]:
        return {agent for agent, tokens in self.usage.listing_tokens_by_agent.items() if tokens}

    def is_listed_wherever(self, other: "GroupMember") -> bool:
        return (
            self.usage.listing_tokens > 0
            and self.agents >= other.agents
            and (other.is_project_skill or not self.is_project_skill)
        )


def select_keeper(members: Sequence[GroupMember]) -> tuple[GroupMember, str]:
    """Apply each criterion in order, and return the keeper with the one that decided."""
    criteria: list[tuple[Callable[[GroupMember], float], str]] = [
        (lambda m: m.verdict == "helps", "it is measured to help"),
        (lambda m: m.verdict != "hurts", "another member is measured to hurt"),
        (lambda m: m.is_pinned, "it is pinned"),
        (lambda m: m.usage.listing_tokens > 0, "your agents list it"),
        (lambda m: m.usage.reads, "it is read most ({reads})"),
        (lambda m: not _is_deprecated(m.skill), "another member is deprecated"),
        (lambda m: all(map(m.is_listed_wherever, members)), "it is listed wherever the others are"),
        (lambda m: round(m.coverage, 1), "it has the widest coverage of the others' topics"),
        (lambda m: -m.usage.listing_tokens, "its listing is the shortest"),
        (lambda m: -m.usage.read_tokens, "it is the shortest"),
    ]
    remaining, reason = list(members), "the members tie, and it is first by name"
    for compute_score, criterion_reason in criteria:
        best_score = max(map(compute_score, remaining))
        remaining = [member for member in remaining if compute_score(member) == best_score]
        if len(remaining) == 1:
            reason = criterion_reason
            break
    keeper = min(remaining, key=lambda member: member.skill.name)
    return keeper, reason.format(reads=format_count(keeper.usage.reads, "read"))


def is_removable(member: GroupMember, keeper: GroupMember, is_close: bool) -> bool:
    """Return whether unlisting `member` saves tokens, and leaves each of its agents `keeper`.

    Args:
        is_close: The result of `is_close_duplicate` for the two.
    """
    # A member that is read too may do a job that the keeper does not.
    if is_close:
        is_redundant = 2 * member.usage.reads <= keeper.usage.reads
    else:
        is_redundant = keeper.usage.reads > 0 and not member.usage.reads
    return (
        member is not keeper
        and not member.is_pinned
        and member.verdict != "helps"
        and keeper.verdict != "hurts"
        and is_redundant
        and member.usage.listing_tokens > 0
        and keeper.is_listed_wherever(member)
    )


def _is_deprecated(skill: Skill) -> bool:
    return bool(_DEPRECATION_NOTICE.match(skill.description))
