"""Library usage that needs no outcomes: unread skills, overlaps and the cost of listings."""

from collections import Counter
from collections.abc import Iterable, Mapping

from skillcull.core.models.skill import Skill
from skillcull.core.search.text.overlap import find_overlaps
from skillcull.shadow.report.model import UsageSummary
from skillcull.shadow.statistics.assessment import SkillAssessment
from skillcull.shadow.usage.read_patterns import ReadProblem

_CHARACTERS_PER_TOKEN = 4


def summarize_usage(
    skills: list[Skill],
    assessments: Mapping[str, SkillAssessment],
    read_problems: Iterable[ReadProblem],
) -> UsageSummary:
    """Summarise `skills`, which are those that may be offered. `assessments` is by name."""
    unread = {s.name: assessments[s.name].shown for s in skills if not assessments[s.name].reads}
    has_offers = any(assessment.shown for assessment in assessments.values())
    tokens = Counter[str]()
    for skill in skills:
        for harness in {harness for location in skill.locations for harness in location.harnesses}:
            tokens[harness] += len(f"- {skill.name}: {skill.description}") // _CHARACTERS_PER_TOKEN
    return UsageSummary(
        listed_never_read=[name for name, shown in Counter(unread).most_common() if shown],
        never_listed=[name for name, shown in unread.items() if has_offers and not shown],
        relevant_not_read={p.skill: p.episodes for p in read_problems if p.kind == "missed"},
        overlaps=find_overlaps(skills),
        listing_tokens=dict(tokens.most_common()),
    )
