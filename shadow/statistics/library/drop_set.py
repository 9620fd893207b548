"""Select the skills that may be dropped together, and judge the smaller library."""

from collections.abc import Mapping, Sequence

from skillcull.shadow.statistics.library.contrasts import Contrast
from skillcull.shadow.statistics.library.interactions import InteractionFindings
from skillcull.shadow.statistics.library.models import DropSet, SkillResult
from skillcull.shadow.statistics.lift import ERROR_RATE
from skillcull.shadow.statistics.verdict import NO_EFFECT_MARGIN

MAX_CONFIRMATION_PAIRS = 100
"""The confirmation ends with the round that reaches this number."""

_MIN_PAIRS_FOR_CANDIDATE = 12
_MIN_PAIRS_FOR_FUTILITY = 12
_MAX_CANDIDATE_LIFT = 0.02


def select_drop_set(
    skills: Sequence[SkillResult],
    findings: InteractionFindings,
    tasks_by_skill: Mapping[str, Sequence[str]],
) -> frozenset[str]:
    """Return the skills that hurt or, if there are none, skills with no sign of a benefit.

    The two kinds are never mixed, since the gain from the first would hide a loss from the second.
    """
    ranked = sorted(
        skills, key=lambda skill: (skill.lift.estimate if skill.lift else 0, skill.name)
    )
    interactions = findings.interactions
    linked_pairs = [*findings.suspected, *(interaction.skills for interaction in interactions)]
    harmful = [skill.name for skill in ranked if skill.has_verdict("hurts")]
    unhelpful = [
        skill.name
        for skill in ranked
        if skill.lift
        and skill.lift.estimate <= _MAX_CANDIDATE_LIFT
        and skill.round_count * skill.task_count >= _MIN_PAIRS_FOR_CANDIDATE
        and not any(skill.name in i.skills and i.kind == "complementary" for i in interactions)
    ]
    selected: set[str] = set()
    covered_tasks: set[str] = set()
    for name in harmful or unhelpful:
        has_interaction = any(
            name in pair and not selected.isdisjoint(pair) for pair in linked_pairs
        )
        # Duplicates hide each other's lift, even if their interaction is too weak to detect.
        may_be_duplicate = not harmful and not covered_tasks.isdisjoint(tasks_by_skill[name])
        if not has_interaction and not may_be_duplicate:
            selected.add(name)
            covered_tasks.update(tasks_by_skill[name])
    return frozenset(selected)


def judge_drop_set(skills: frozenset[str], contrast: Contrast) -> DropSet:
    """Test that the smaller library, the treated arm, is within `NO_EFFECT_MARGIN` or better."""
    result = DropSet(skills=sorted(skills), status="pending", run_count=2 * len(contrast.values))
    if not contrast.round_count:
        return result
    result.lift = lift = contrast.compute_case_lift(2 * ERROR_RATE)  # the test is one-sided
    pair_count = contrast.round_count * len(contrast.pair_counts)
    is_futile = pair_count >= _MIN_PAIRS_FOR_FUTILITY and lift.estimate < -NO_EFFECT_MARGIN
    if lift.low > -NO_EFFECT_MARGIN:
        result.status = "passed"
    elif is_futile or pair_count >= MAX_CONFIRMATION_PAIRS:
        result.status = "failed"
    return result
