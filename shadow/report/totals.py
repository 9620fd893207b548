"""The report's totals: the skills in each category, and the tokens saved."""

from collections import Counter
from collections.abc import Sequence
from typing import get_args

from skillcull.shadow.lifecycle.proposals import Proposal
from skillcull.shadow.lifecycle.review import LibraryReview
from skillcull.shadow.lifecycle.savings import sum_by_agent
from skillcull.shadow.lifecycle.transitions import AssessedSkill
from skillcull.shadow.report.model import (
    LibraryCounts,
    SkillCategory,
    SkillReport,
    TokenSavings,
)
from skillcull.shadow.usage.skill_usage import LibraryUsage, select_agent_figure


def classify_skill(
    skill: AssessedSkill, review: LibraryReview, is_history_complete: bool
) -> SkillCategory | None:
    """Return the first category that applies, or None unless `skill` is an installed one."""
    status, assessment = skill.status, skill.assessment
    if status.name not in review.skills or status.parent:
        return None
    usage = review.usage.skills.get(status.name)
    is_unread = not (assessment.reads or assessment.lift or (usage and usage.reads))
    conditions: dict[SkillCategory, bool] = {
        "blocked": status.blocked,
        "retired": status.state == "retired",
        assessment.verdict: assessment.verdict != "undecided",
        "unlisted": status.unlisted,
        "unread": is_unread and is_history_complete and len(review.log) > 0,
    }
    return next((category for category, applies in conditions.items() if applies), "undecided")


def count_skills(skills: Sequence[SkillReport]) -> LibraryCounts:
    counts = Counter(skill.category for skill in skills if skill.category)
    return LibraryCounts(
        installed=counts.total(),
        categories={category: counts[category] for category in get_args(SkillCategory)},
        rewrites=sum(skill.installed and not skill.category for skill in skills),
        log_only=sum(not skill.installed for skill in skills),
    )


def sum_savings(usage: LibraryUsage, proposals: Sequence[Proposal]) -> TokenSavings:
    """A skill has at most one proposal, whose tokens are its share of the joint saving."""
    by_agent = sum_by_agent(proposal.tokens_saved_by_agent for proposal in proposals)
    after_install = sum_by_agent(proposal.tokens_after_install for proposal in proposals)
    tokens = select_agent_figure(usage, by_agent) or select_agent_figure(usage, after_install)
    return TokenSavings(tokens=tokens, by_agent=by_agent, after_install=after_install)
