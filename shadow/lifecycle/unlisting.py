"""Suggest unlisting the skills that cost tokens and are unread or duplicated. Needs no verdict."""

import time
from collections.abc import Collection, Iterator, Sequence

from skillcull.core.config.settings import LifecycleSettings
from skillcull.core.library.skill_library import SkillLibrary
from skillcull.core.models.hide_obstacle import HideObstacle, describe_obstacles
from skillcull.core.utils.text import format_count
from skillcull.shadow.lifecycle.review import LibraryReview
from skillcull.shadow.lifecycle.savings import get_hide_obstacle
from skillcull.shadow.lifecycle.transitions import AssessedSkill, StateTransition
from skillcull.shadow.usage.duplicates.groups import find_duplicate_groups
from skillcull.shadow.usage.duplicates.model import DuplicateGroup
from skillcull.shadow.usage.skill_usage import SkillUsage

READ_SKILL_FACTOR = 3
"""Multiplies both thresholds for a skill that was once read, so that a monthly one stays."""

_SECONDS_PER_DAY = 86_400


def suggest_unlistings(
    review: LibraryReview,
    settings: LifecycleSettings,
    planned: Sequence[StateTransition],
    duplicates: Sequence[DuplicateGroup],
    missed_names: Collection[str],
) -> list[StateTransition]:
    """Return the `unlist` transitions, the most expensive skill first.

    Args:
        planned: The policy's transitions. Their skills get no second one.
        missed_names: The skills that fit prompts and are not read. They need a new description.
    """
    actions = {transition.status.name: transition.action for transition in planned}
    statuses = {skill.status.name: skill.status for skill in review.assessed_skills}
    eligible = {
        name
        for name in _list_eligible_names(review, settings)
        if name not in actions and _is_hideable(review, name)
    }
    costs = review.usage.skills
    unread = {n for n in eligible if n not in missed_names and _is_unread(costs[n], settings)}
    keeper_by_name: dict[str, DuplicateGroup] = {}
    for group in duplicates:
        if unread.issuperset(group.skills):
            continue
        unread.discard(group.keep)
        is_keeper_leaving = actions.get(group.keep) in ("retire", "narrow")
        if not is_keeper_leaving and statuses[group.keep].p is None:
            keeper_by_name |= dict.fromkeys(eligible.intersection(group.removable) - unread, group)
    transitions = [
        StateTransition(statuses[name], "unlist", [_describe_unread(costs[name])])
        for name in unread
    ]
    for name, group in keeper_by_name.items():
        reason = f"It covers the same subject as {group.keep}, which stays: {group.keep_reason}."
        transitions.append(
            StateTransition(statuses[name], "unlist", [reason], duplicate_of=group.keep)
        )
    return sorted(transitions, key=lambda t: (-costs[t.status.name].listing_tokens, t.status.name))


def has_unlist_candidates(review: LibraryReview, settings: LifecycleSettings) -> bool:
    """Return False if `suggest_unlistings` has no result, whatever its other arguments."""
    return any(_is_hideable(review, name) for name in _list_eligible_names(review, settings))


def find_review_duplicates(library: SkillLibrary, review: LibraryReview) -> list[DuplicateGroup]:
    """Return the groups among the installed skills that are not retired, blocked or unlisted."""
    listed = [
        skill
        for skill in review.assessed_skills
        if skill.status.name in review.skills
        and skill.is_seed
        and skill.status.is_available
        and not skill.status.unlisted
    ]
    return find_duplicate_groups(
        library,
        [review.skills[skill.status.name] for skill in listed],
        review.usage,
        {skill.status.name: skill.assessment for skill in listed},
        {skill.status.name for skill in listed if skill.status.pinned},
    )


def list_unlisting_notes(review: LibraryReview, settings: LifecycleSettings) -> list[str]:
    """Return why unlisted skills are still listed, and why unread ones have no proposal."""
    pending = (
        (skill.status.name, obstacle)
        for listing in review.listings
        for skill in review.assessed_skills
        if skill.status.unlisted and (obstacle := listing.obstacles.get(skill.status.name))
    )
    notes = describe_obstacles(pending, "still lists the unlisted")
    if settings.policy != "lift":
        return notes
    costs = review.usage.skills
    unread = [n for n in _list_eligible_names(review, settings) if _is_unread(costs[n], settings)]
    obstacles = (
        (name, obstacle)
        for name in unread
        for obstacle in _list_permanent_obstacles(review, name)
        if obstacle
    )
    notes += describe_obstacles(obstacles, "cannot unlist the unread")
    return [*_describe_short_history(review, settings), *notes]


def _describe_short_history(review: LibraryReview, settings: LifecycleSettings) -> Iterator[str]:
    costs = review.usage.skills
    never_read = (
        costs[skill.status.name]
        for skill in review.assessed_skills
        if _is_candidate(review, skill) and not costs[skill.status.name].reads
    )
    if not (waiting := [cost for cost in never_read if not _is_unread(cost, settings)]):
        return
    longest = max(waiting, key=lambda cost: (cost.conversations_since_read, cost.days_since_read))
    required = _format_exposure(settings.unlist_after_conversations, settings.unlist_after_days)
    observed = _format_exposure(longest.conversations_since_read, longest.days_since_read)
    yield (
        f"History is too short to propose unlisting {format_count(len(waiting), 'unread skill')}: "
        f"that takes {required}, and the longest has {observed}. Claude Code and Gemini CLI "
        "delete transcripts after 30 days: report every few weeks, or run `skillcull install`, "
        "so that skillcull keeps them."
    )


def _list_eligible_names(review: LibraryReview, settings: LifecycleSettings) -> Iterator[str]:
    """Yield the candidates that are not new."""
    cutoff_time = time.time() - settings.unlist_after_days * _SECONDS_PER_DAY
    for skill in review.assessed_skills:
        if _is_candidate(review, skill):
            first_seen = review.usage.skills[skill.status.name].first_seen
            if first_seen and first_seen.timestamp() <= cutoff_time:
                yield skill.status.name


def _is_candidate(review: LibraryReview, skill: AssessedSkill) -> bool:
    status, cost = skill.status, review.usage.skills.get(skill.status.name)
    is_on_trial = status.state == "trial" or status.version in review.release.trials_by_parent
    return (
        status.is_unlistable
        and not (status.unlisted or status.excluded_task_types or is_on_trial)
        and skill.assessment.verdict != "helps"
        and bool(cost and any(cost.listing_tokens_by_agent.values()))
    )


def _is_hideable(review: LibraryReview, name: str) -> bool:
    """Whether an agent that lists the skill can hide it, now or after `install`."""
    return None in _list_permanent_obstacles(review, name)


def _list_permanent_obstacles(review: LibraryReview, name: str) -> list[HideObstacle | None]:
    """Return an item for each agent that lists the skill: None if `install` at most is needed."""
    tokens_by_agent = review.usage.skills[name].listing_tokens_by_agent
    agents = (agent for agent, tokens in tokens_by_agent.items() if tokens)
    obstacles = (get_hide_obstacle(review, agent, name) for agent in agents)
    return [None if obstacle and obstacle.needs_install else obstacle for obstacle in obstacles]


def _is_unread(cost: SkillUsage, settings: LifecycleSettings) -> bool:
    factor = READ_SKILL_FACTOR if cost.reads else 1
    return (
        cost.conversations_since_read >= factor * settings.unlist_after_conversations
        and cost.days_since_read >= factor * settings.unlist_after_days
    )


def _describe_unread(cost: SkillUsage) -> str:
    exposure = _format_exposure(cost.conversations_since_read, cost.days_since_read)
    if cost.last_read:
        return f"It was last read on {cost.last_read:%Y-%m-%d}, and listed in {exposure} since."
    return f"It was listed in {exposure}, and never read."


def _format_exposure(conversation_count: int, days: float) -> str:
    conversations = format_count(conversation_count, "conversation")
    return f"{conversations} over {format_count(int(days), 'day')}"
