"""Plan one cycle: a policy's suggestions, within the limits that apply to every policy."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace

from skillcull.core.config.settings import LifecycleSettings
from skillcull.core.models.enums import ProposalAction
from skillcull.core.utils.text import format_count
from skillcull.shadow.lifecycle import fitness_policy, lift_policy
from skillcull.shadow.lifecycle.transitions import AssessedSkill, StateTransition

_ACTION_ORDER = ("retire", "narrow", "demote", "promote", "stabilise", "test", "rewrite")


class _RetirementGuard:
    """Keeps the substitutes of every skill that is to be retired."""

    def __init__(self, skills: list[AssessedSkill]) -> None:
        self._skills = {skill.status.name: skill for skill in skills}
        self._remaining = {skill.status.name for skill in skills if skill.status.is_available}
        self._required: set[str] = set()

    def is_allowed(self, name: str) -> bool:
        return name not in self._required and self._skills[name].substitutes <= self._remaining

    def add_retirement(self, name: str) -> None:
        self._remaining.discard(name)
        self._required |= self._skills[name].substitutes


def plan_transitions(
    skills: list[AssessedSkill],
    settings: LifecycleSettings,
    *,
    cycle: int = 0,
    pre_retire: bool = False,
    include_all_harmful: bool = False,
) -> list[StateTransition]:
    """Return at most one transition for each skill that is neither pinned nor blocked.

    Args:
        skills: Every skill in the library.
        settings: The policy and the limits per cycle.
        cycle: The random seed for the fitness policy's rewrites.
        pre_retire: Apply only SkillForge's rule for retirement before training.
        include_all_harmful: Under the `lift` policy, also return the retirements of harmful skills
            that are past `retirements_per_cycle`, with `exceeds_quota` set.
    """
    eligible = [skill for skill in skills if not skill.status.pinned and not skill.status.blocked]
    if pre_retire:
        return list(fitness_policy.suggest_pre_retirements(eligible, settings.fitness))
    if settings.policy == "fitness":
        suggestions = fitness_policy.suggest_transitions(eligible, settings.fitness, cycle)
    else:
        suggestions = lift_policy.suggest_transitions(eligible)
    # A skill does not change state while its rewrite is on trial.
    frozen_versions = {s.status.parent for s in skills if s.status.state == "trial"} - {None}
    quotas = Counter[ProposalAction](
        retire=settings.retirements_per_cycle,
        rewrite=settings.rewrites_per_cycle,
        test=settings.tests_per_cycle,
    )
    harmful_names = {
        skill.status.name
        for skill in eligible
        if include_all_harmful and settings.policy == "lift" and skill.assessment.verdict == "hurts"
    }
    planned: dict[str, StateTransition] = {}
    guard = _RetirementGuard(skills)
    unconfirmed_names = {skill.status.name for skill in skills if skill.needs_drop_confirmation}
    for transition in (*_suggest_rewrites(eligible), *suggestions, *_request_rewrites(eligible)):
        status, action = transition.status, transition.action
        is_free = status.name not in planned and status.version not in frozen_versions
        if action == "retire" and (
            status.name in unconfirmed_names or not guard.is_allowed(status.name)
        ):
            continue
        if is_free and quotas.get(action) != 0:
            planned[status.name] = transition
            if action in quotas:
                quotas[action] -= 1
        elif is_free and action == "retire" and status.name in harmful_names:
            planned[status.name] = replace(transition, exceeds_quota=True)
        if action == "retire" and is_free and status.name in planned:
            guard.add_retirement(status.name)
    if settings.max_skills:
        planned |= {t.status.name: t for t in _evict_skills(skills, planned, settings, guard)}
    return sorted(planned.values(), key=lambda transition: _ACTION_ORDER.index(transition.action))


def _suggest_rewrites(skills: list[AssessedSkill]) -> Iterator[StateTransition]:
    """A rewrite that passed its canary takes precedence over retiring its parent."""
    for skill in skills:
        if (rewrite := skill.pending_rewrite) and skill.status.is_available:
            yield StateTransition(skill.status, "rewrite", [rewrite.evidence], rewrite.child)
        if skill.same_instructions and skill.status.state == "trial":
            reason = "Only its contract differs from its parent's."
            yield StateTransition(skill.status, "promote", [reason])


def _request_rewrites(skills: list[AssessedSkill]) -> Iterator[StateTransition]:
    for skill in skills:
        if (count := skill.failures.get("rigid-steps")) and skill.status.is_available:
            reason = f"Its steps were reported as too rigid in {format_count(count, 'episode')}."
            yield StateTransition(skill.status, "rewrite", [reason])


def _evict_skills(
    skills: list[AssessedSkill],
    planned: dict[str, StateTransition],
    settings: LifecycleSettings,
    guard: _RetirementGuard,
) -> Iterator[StateTransition]:
    """Retire from the task type with the most skills, so that a rare type keeps its skills."""
    policy = fitness_policy if settings.policy == "fitness" else lift_policy
    counts = Counter[str | None]()
    evictable: dict[str | None, list[AssessedSkill]] = defaultdict(list)
    for skill in sorted(skills, key=policy.compute_retention_score, reverse=True):
        transition = planned.get(skill.status.name)
        next_status = transition.compute_next_status(0) if transition else skill.status
        if skill.testable and skill.is_seed and next_status.is_available:
            counts[skill.assessment.task_type] += 1
            is_proven = next_status.state == "stable" or skill.assessment.verdict == "helps"
            if skill.status.is_available and not next_status.pinned and not is_proven:
                evictable[skill.assessment.task_type].append(skill)
    while counts.total() > (settings.max_skills or 0) and any(evictable.values()):
        task_type = max((key for key in evictable if evictable[key]), key=counts.__getitem__)
        if not guard.is_allowed((status := evictable[task_type].pop().status).name):
            continue
        guard.add_retirement(status.name)
        reason = (
            f"The library is over its cap of {settings.max_skills}, and this is the weakest of "
            f"the {counts[task_type]} skills for {task_type or 'untyped'} tasks."
        )
        yield StateTransition(status, "retire", [reason])
        counts[task_type] -= 1
