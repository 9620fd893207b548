"""Rank the skills that a canary should test first."""

from collections.abc import Iterable, Mapping
from statistics import NormalDist
from typing import NamedTuple

from pydantic import BaseModel

from skillcull.core.models.skill import Skill
from skillcull.core.utils.text import format_count
from skillcull.shadow.statistics.assessment import SkillAssessment
from skillcull.shadow.usage.canary_command import format_canary_command
from skillcull.shadow.usage.read_patterns import ReadProblem
from skillcull.shadow.usage.skill_usage import LibraryUsage, SkillUsage

MAX_SUGGESTIONS = 5

_PRIOR_DOUBT = 0.5
_DROP_DOUBT = 0.9
_MIN_ERROR = 0.01
_OBSERVED_ERROR_FACTOR = 2
"""Observed evidence is confounded, so its standard error understates the uncertainty."""


class SuggestedTest(BaseModel):
    skill: str
    reason: str
    tokens: int
    """The tokens spent on it so far, by its listing and its reads."""
    command: str


class _Doubt(NamedTuple):
    probability: float
    """The probability that the skill does not help."""
    reason: str


def rank_tests(
    skills: Iterable[Skill],
    usage: LibraryUsage,
    assessments: Mapping[str, SkillAssessment],
    read_problems: Iterable[ReadProblem] = (),
) -> list[SuggestedTest]:
    """Return the undecided `skills` with the most tokens spent times doubt, highest first.

    An unread skill cannot have changed an outcome, so it is left out unless it is missed. If none
    of `skills` has been read, the largest come first.
    """
    problems = {problem.skill: problem for problem in read_problems}
    costs = {s.name: usage.skills[s.name] for s in skills if s.name in usage.skills}
    has_reads = any(cost.reads for cost in costs.values())
    ranked = []
    for name, cost in costs.items():
        assessment, problem = assessments.get(name) or SkillAssessment(), problems.get(name)
        if assessment.verdict != "undecided" or (has_reads and not cost.reads and not problem):
            continue
        doubt = _estimate_doubt(assessment)
        test = SuggestedTest(
            skill=name,
            reason=f"{_describe_cost(cost)}, and {_describe_problem(problem) or doubt.reason}.",
            tokens=cost.total_tokens,
            command=format_canary_command(name, triggers=problem is not None),
        )
        tokens = cost.total_tokens if has_reads else cost.listing_tokens + cost.read_tokens
        ranked.append((not has_reads and not problem, -tokens * doubt.probability, name, test))
    return [test for *_, test in sorted(ranked)[:MAX_SUGGESTIONS]]


def _estimate_doubt(assessment: SkillAssessment) -> _Doubt:
    if assessment.drop:
        return _Doubt(_DROP_DOUBT, "its tasks succeed less often than they did")
    if not (lift := assessment.deciding_lift):
        return _Doubt(_PRIOR_DOUBT, "nothing shows whether it helps")
    error = max(lift.error, _MIN_ERROR)
    if lift.evidence == "observed":
        error *= _OBSERVED_ERROR_FACTOR
    probability = NormalDist(lift.estimate, error).cdf(0)
    return _Doubt(probability, f"its {lift.evidence} lift is undecided at {lift}")


def _describe_cost(cost: SkillUsage) -> str:
    if cost.reads:
        return f"It has cost {cost.total_tokens:,} tokens with {format_count(cost.reads, 'read')}"
    listing = f"{cost.listing_tokens:,} tokens a conversation and " if cost.listing_tokens else ""
    return f"It costs {listing}{cost.read_tokens:,} tokens a read"


def _describe_problem(problem: ReadProblem | None) -> str | None:
    if problem is None:
        return None
    if problem.kind == "missed":
        return f"it was not read for {format_count(problem.episodes, 'prompt')} on its subject"
    return "it is read more often than its subject comes up"
