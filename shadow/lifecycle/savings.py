"""Compute the tokens that leave each conversation when proposals are applied."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from skillcull.core.models.hide_obstacle import HideObstacle
from skillcull.shadow.lifecycle.review import LibraryReview
from skillcull.shadow.lifecycle.transitions import StateTransition
from skillcull.shadow.usage.skill_usage import compute_listing_savings


@dataclass
class SkillSavings:
    by_agent: dict[str, int] = field(default_factory=dict)
    after_install: dict[str, int] = field(default_factory=dict)
    """The savings in the agents that hide the skill only once they are connected."""
    obstacles: list[HideObstacle] = field(default_factory=list)


def compute_savings(
    review: LibraryReview, transitions: Sequence[StateTransition]
) -> dict[str, SkillSavings]:
    """Return each skill's share of what `transitions` save together, by name.

    An agent that is over its budget gives freed space to other descriptions, so a skill's saving
    depends on the whole set. The shares sum to the set's saving in each agent.
    """
    savings: dict[str, SkillSavings] = defaultdict(SkillSavings)
    costs = review.usage.skills
    for agent in review.usage.agents:
        hidden: dict[str, int] = {}
        hidden_after_install: dict[str, int] = {}
        for transition in transitions:
            name, action = transition.status.name, transition.action
            tokens = costs[name].listing_tokens_by_agent.get(agent) if name in costs else None
            if action not in ("unlist", "retire") or not tokens:
                continue
            obstacle = get_hide_obstacle(review, agent, name)
            if obstacle is None or (action == "retire" and obstacle.allows_retirement):
                hidden[name] = tokens
                continue
            savings[name].obstacles.append(obstacle)
            if obstacle.needs_install:
                hidden_after_install[name] = tokens
        total = compute_listing_savings(review.usage, hidden).get(agent, 0) if hidden else 0
        for name, share in _split_total(total, hidden):
            savings[name].by_agent[agent] = share
        if hidden_after_install:
            later_total = compute_listing_savings(review.usage, hidden | hidden_after_install)
            for name, share in _split_total(later_total[agent] - total, hidden_after_install):
                savings[name].after_install[agent] = share
    return dict(savings)


def get_hide_obstacle(review: LibraryReview, agent: str, name: str) -> HideObstacle | None:
    return next(each for each in review.listings if each.harness == agent).obstacles.get(name)


def sum_by_agent(savings: Iterable[dict[str, int]]) -> dict[str, int]:
    totals = Counter[str]()
    for by_agent in savings:
        totals.update(by_agent)
    return dict(totals)


def _split_total(total: int, weights: dict[str, int]) -> Iterator[tuple[str, int]]:
    """Yield integer shares, in proportion to the positive `weights`, that sum to `total`."""
    remaining, remaining_weight = max(total, 0), sum(weights.values())
    for name, weight in weights.items():
        share = round(remaining * weight / remaining_weight)
        remaining, remaining_weight = remaining - share, remaining_weight - weight
        yield name, share
