"""The default policy: verdicts change states, and other evidence only prioritises tests."""

from collections.abc import Iterator

from skillcull.core.models.enums import ProposalAction
from skillcull.core.utils.text import format_count
from skillcull.shadow.lifecycle.live_tests import MAX_SATURATED_EPISODES, MAX_TEST_EPISODES
from skillcull.shadow.lifecycle.transitions import AssessedSkill, StateTransition
from skillcull.shadow.statistics.assessment import SkillAssessment
from skillcull.shadow.statistics.fitness import MIN_USES
from skillcull.shadow.statistics.verdict import LiftEstimate

UNUSED_OFFER_COUNT = 50
"""A skill counts as unused once it was shown this many times and never read."""

_DEFAULT_HARM = 0.05
"""The expected harm per use of a skill that has no posterior."""
_REPLACEMENT_NOTE = "Without it means with its parent, whose files this overwrites."
_NARROWING_NOTE = (
    "Narrowing stops offering it where SKILLCULL_TASK_TYPE is such a type, and where that is "
    "unset its description warns the agent. `skillcull forge` can rewrite it instead."
)


def suggest_transitions(skills: list[AssessedSkill]) -> Iterator[StateTransition]:
    """Yield each action's transitions in order of priority."""
    undecided = []
    for skill in sorted(skills, key=_get_retirement_rank):
        if transition := _suggest_from_verdict(skill):
            yield transition
        elif skill.testable and skill.status.p is None:
            undecided.append(skill)
    for skill in sorted(undecided, key=_get_test_priority, reverse=True):
        if reason := _find_test_reason(skill):
            yield StateTransition(skill.status, "test", [reason, _describe_test(skill.assessment)])
        elif skill.status.state == "stable" and skill.assessment.verdict != "helps":
            reason = "Nothing shows that its current version helps."
            yield StateTransition(skill.status, "demote", [reason])


def compute_retention_score(skill: AssessedSkill) -> float:
    """Over `max_skills`, the skill with the lowest score is retired first."""
    assessment = skill.assessment
    if (lift := assessment.deciding_lift) and lift.evidence != "observed":
        return lift.estimate
    if assessment.shown >= UNUSED_OFFER_COUNT and not assessment.reads:
        return -0.01
    return min(assessment.uses, 10) / 1000


def describe_success_rates(lift: LiftEstimate) -> str:
    return f"{lift.success_offered:.0%} with it and {lift.success_withheld:.0%} without"


def describe_task_type_harm(assessment: SkillAssessment) -> str:
    sentences = [
        f"It hurts {name} tasks: success is {describe_success_rates(lift)}, a lift of {lift}."
        for name, lift in assessment.harmed_task_types.items()
    ]
    if assessment.other_tasks_lift:
        sentences.append(f"On the other tasks its lift is {assessment.other_tasks_lift}.")
    return " ".join(sentences)


def describe_model_change(assessment: SkillAssessment) -> str:
    lifts = "; ".join(f"{model} {assessment.by_model[model]}" for model in assessment.other_models)
    current = ", ".join(assessment.models) or "the current model"
    return f"Its verdict is for {current}. Evidence from other models does not count: {lifts}."


def describe_sample(lift: LiftEstimate, is_recent: bool) -> str:
    """Return a sentence on the sample size and the success rates, without a full stop."""
    span = f"{'the last ' * is_recent}{_format_sample_size(lift)}"
    return f"Over {span}, success was {describe_success_rates(lift)}"


def _format_sample_size(lift: LiftEstimate) -> str:
    noun = "canary run" if lift.evidence == "canary" else f"{lift.evidence} episode"
    return format_count(lift.episodes, noun)


def _get_retirement_rank(skill: AssessedSkill) -> tuple[bool, float]:
    assessment = skill.assessment
    return assessment.verdict != "hurts", compute_retention_score(skill) * assessment.shown


def _suggest_from_verdict(skill: AssessedSkill) -> StateTransition | None:
    status, assessment = skill.status, skill.assessment
    if status.is_available and assessment.harmed_task_types:
        reason, task_types = describe_task_type_harm(assessment), assessment.harmed_task_types
        if status.parent:  # a rewrite must not replace a parent that does better on some tasks
            return StateTransition(status, "retire", [reason])
        reasons = [reason, _NARROWING_NOTE]
        return StateTransition(status, "narrow", reasons, task_types=tuple(task_types))
    if status.is_available and assessment.verdict == "hurts":
        return _build_transition(skill, "retire")
    if status.is_available and assessment.verdict == "no-effect" and not _reduces_cost(assessment):
        return _build_transition(skill, "retire", _describe_context_cost(assessment))
    if status.parent:  # its lift is relative to its parent, which it replaces if it is better
        is_better = assessment.verdict == "helps" and status.state == "trial"
        return _build_transition(skill, "promote", _REPLACEMENT_NOTE) if is_better else None
    test_lift = assessment.test_lift
    is_retesting = status.p is not None and (not test_lift or test_lift.verdict != "helps")
    is_contradicted = status.tested_since and test_lift and test_lift.estimate <= 0
    if assessment.verdict != "helps" or assessment.drop or is_retesting or is_contradicted:
        return None
    if status.state in ("trial", "retired"):
        return _build_transition(skill, "promote")
    return _build_transition(skill, "stabilise") if status.state == "active" else None


def _build_transition(skill: AssessedSkill, action: ProposalAction, *notes: str) -> StateTransition:
    """Return a transition whose reasons are the evidence for the verdict, then `notes`."""
    lift, recent_lift = skill.assessment.lift, skill.assessment.recent_lift
    if lift and recent_lift and lift.estimate > recent_lift.estimate:
        reasons = [
            f"It has gone stale: over the last {_format_sample_size(recent_lift)}, success was "
            f"{describe_success_rates(recent_lift)}, a lift of {recent_lift}.",
            f"Its lifetime lift, {lift}, hides that: this is delayed obsolescence.",
            *notes,
        ]
        return StateTransition(skill.status, action, reasons, reason_code="delayed-obsolescence")
    lift = recent_lift or lift
    assert lift  # a verdict requires a lift
    evidence = f"{describe_sample(lift, bool(recent_lift))}, a lift of {lift}."
    return StateTransition(skill.status, action, [evidence, *notes])


def _find_test_reason(skill: AssessedSkill) -> str | None:
    status, assessment = skill.status, skill.assessment
    if status.state == "retired":
        return "It has been edited since it was retired." if skill.edited else None
    if status.unlisted:  # it is offered too rarely for a test to end
        return None
    if reason := _find_retest_reason(skill):
        return reason
    if drop := assessment.drop:
        return (
            f"Its success fell from {drop.before:.0%} to {drop.after:.0%} over its last "
            f"{format_count(drop.uses, 'use')}, and no change of model explains that."
        )
    is_tested = status.tested_since is not None and not skill.edited
    if (
        assessment.verdict != "undecided"
        or assessment.mixed
        or is_tested
        or status.state == "stable"
    ):
        return None
    if assessment.inseparable_from:
        return f"It was always offered together with {assessment.inseparable_from[0]}."
    lift = assessment.deciding_lift
    if assessment.outcomes.get("verified", 0) < MIN_USES or (lift and lift.saturated):
        return None
    uses = format_count(assessment.uses, "episode")
    comparison = f" The {lift.evidence} comparison so far gives {lift}." if lift else ""
    return f"It was used in {uses}, with {assessment.fitness:.0%} success.{comparison}"


def _find_retest_reason(skill: AssessedSkill) -> str | None:
    """Return why earlier evidence is outdated, unless a test has begun since."""
    assessment, lift = skill.assessment, skill.assessment.deciding_lift
    if assessment.outdated_at is None or (skill.status.tested_since or -1) > assessment.outdated_at:
        return None
    if assessment.verdict != "undecided" or assessment.mixed or assessment.inseparable_from:
        return None
    if lift and lift.episodes >= (MAX_SATURATED_EPISODES if lift.saturated else MAX_TEST_EPISODES):
        return None
    if assessment.recent_lift:
        episodes = format_count(assessment.recent_lift.episodes, "episode")
        return f"Its lift has changed: over the last {episodes} it is {lift}."
    if assessment.other_models:
        return f"The model has changed. {describe_model_change(assessment)}"
    return None


def _get_test_priority(skill: AssessedSkill) -> tuple[bool, float]:
    """Rank retests first, then by the success that the skill is expected to have lost."""
    assessment = skill.assessment
    expected_harm = assessment.posterior.expected_harm if assessment.posterior else _DEFAULT_HARM
    return bool(assessment.drop or _find_retest_reason(skill)), assessment.uses * expected_harm


def _describe_test(assessment: SkillAssessment) -> str:
    description = "A test withholds it from some conversations, and ends itself."
    return (
        f"{description} {assessment.needed.format_message()}" if assessment.needed else description
    )


def _reduces_cost(assessment: SkillAssessment) -> bool:
    return any(effect and effect.high < 0 for effect in (assessment.tokens, assessment.turns))


def _describe_context_cost(assessment: SkillAssessment) -> str:
    if (tokens := assessment.tokens) and tokens.low > 0:
        return f"It has no effect, and costs about {tokens.estimate:,.0f} tokens an episode."
    return "It has no effect, and takes up context."
