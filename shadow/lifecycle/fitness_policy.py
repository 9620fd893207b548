"""SkillForge's policy. It suits training, where all skills are used on the same tasks."""

import random
from collections.abc import Iterator

from skillcull.core.config.settings import FitnessSettings
from skillcull.core.models.enums import ProposalAction
from skillcull.core.utils.text import format_count
from skillcull.shadow.lifecycle.transitions import AssessedSkill, StateTransition
from skillcull.shadow.statistics.fitness import DEFAULT_FITNESS, MIN_USES

_USES_TO_PRE_RETIRE = 3
_USES_TO_PROMOTE = _USES_TO_REWRITE = 10
_USES_TO_RETIRE = 20
_USES_TO_RETIRE_SEED = 50
_USES_TO_STABILISE = 30
_REWRITE_FITNESS_RANGE = (0.3, 0.6)


def suggest_transitions(
    skills: list[AssessedSkill], settings: FitnessSettings, cycle: int
) -> Iterator[StateTransition]:
    """Yield each action's transitions in order of priority. `cycle` seeds the rewrites' order."""
    rated = sorted(((_get_fitness(s, settings), s) for s in skills), key=lambda pair: pair[0])
    for fitness, skill in rated:
        if action := _choose_action(skill, fitness, settings):
            yield _build_transition(skill, action, fitness)
    borderline = [
        (fitness, skill)
        for fitness, skill in rated
        if skill.status.state == "active" and is_borderline(fitness, _count_uses(skill))
    ]
    # Sorting by this key samples without replacement, in proportion to 1 - fitness.
    rng = random.Random(cycle)
    for fitness, skill in sorted(borderline, key=lambda pair: rng.expovariate(1 - pair[0])):
        yield _build_transition(skill, "rewrite", fitness)


def suggest_pre_retirements(
    skills: list[AssessedSkill], settings: FitnessSettings
) -> Iterator[StateTransition]:
    for skill in skills:
        success = skill.assessment.verified_success or 0
        is_used = skill.status.is_available and _count_uses(skill) >= _USES_TO_PRE_RETIRE
        if skill.is_seed and is_used and success < settings.pre_retire_below:
            yield _build_transition(skill, "retire", success)


def is_borderline(fitness: float, verified_uses: int) -> bool:
    """Return whether a skill meets SkillForge's condition for a rewrite."""
    low, high = _REWRITE_FITNESS_RANGE
    return verified_uses >= _USES_TO_REWRITE and low <= fitness <= high


def compute_retention_score(skill: AssessedSkill) -> float:
    """Over `max_skills`, the skill with the lowest score is retired first."""
    return skill.assessment.fitness if _count_uses(skill) >= MIN_USES else DEFAULT_FITNESS


def _choose_action(
    skill: AssessedSkill, fitness: float, settings: FitnessSettings
) -> ProposalAction | None:
    state, uses = skill.status.state, _count_uses(skill)
    if state == "retired":
        return "promote" if skill.edited else None
    if state == "stable":
        return "demote" if fitness < settings.demote_below else None
    if fitness < settings.retire_below:
        min_uses = _USES_TO_RETIRE_SEED if skill.is_seed else _USES_TO_RETIRE
        return "retire" if uses >= min_uses else None
    if state == "trial":
        return "promote" if uses >= _USES_TO_PROMOTE else None
    is_stable = fitness >= settings.stabilise_from and uses >= _USES_TO_STABILISE
    return "stabilise" if is_stable else None


def _get_fitness(skill: AssessedSkill, settings: FitnessSettings) -> float:
    use_recent = settings.moving_average and _count_uses(skill) >= MIN_USES
    return skill.assessment.recent_fitness if use_recent else compute_retention_score(skill)


def _count_uses(skill: AssessedSkill) -> int:
    return skill.assessment.outcomes.get("verified", 0)


def _build_transition(
    skill: AssessedSkill, action: ProposalAction, fitness: float
) -> StateTransition:
    uses = format_count(_count_uses(skill), "verified use")
    reasons = [f"Its fitness is {fitness:.2f} after {uses}."]
    if action == "retire" and skill.status.was_stable:
        reasons.append("It was once stable: this is delayed obsolescence.")
    if skill.status.state == "retired":
        reasons = ["It has been edited since it was retired."]
    return StateTransition(skill.status, action, reasons)
