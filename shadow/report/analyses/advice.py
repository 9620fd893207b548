"""Advice on one skill, from its contract, its reported failures and the limits of its evidence."""

from collections.abc import Iterator, Mapping

from skillcull.core.models.enums import FailureCategory
from skillcull.shadow.lifecycle.lift_policy import (
    describe_model_change,
    describe_task_type_harm,
)
from skillcull.shadow.lifecycle.transitions import AssessedSkill
from skillcull.shadow.report.model import ContractReport
from skillcull.shadow.statistics.assessment import SkillAssessment
from skillcull.shadow.usage.canary_command import format_canary_command

_MIN_SATURATED_EPISODES = 20
_ENVIRONMENT_FAILURES: tuple[FailureCategory, ...] = (
    "hallucinated-tool",
    "contradicts-environment",
)


def list_advice(skill: AssessedSkill, contract: ContractReport | None) -> list[str]:
    command = format_canary_command(skill.status.name) if skill.testable else None
    return [
        *(_describe_contract(contract) if contract else ()),
        *_describe_failures(skill.failures),
        *_describe_subgroups(skill.assessment, command),
        *_describe_evidence_limits(skill.assessment, command),
    ]


def _describe_contract(contract: ContractReport) -> Iterator[str]:
    if contract.broken:
        yield f"{contract.reason[0].upper()}{contract.reason[1:]}."
    elif contract.status == "fails":
        status = "used to hold, and now fails" if contract.used_to_hold else "fails"
        yield f"Its contract {status}: {contract.reason}."
    if contract.failed_although_held:
        yield f"Reads that failed although its contract held: {contract.failed_although_held}."


def _describe_failures(failures: Mapping[FailureCategory, int]) -> Iterator[str]:
    if count := sum(failures.get(category, 0) for category in _ENVIRONMENT_FAILURES):
        yield (
            f"Failures put down to a missing tool or a different environment: {count}. Say in its "
            "contract what it needs; `skillcull check --suggest` drafts one."
        )
    if count := failures.get("permission-violation", 0):
        yield f"Permission violations reported: {count}. If true, `skillcull block` it."


def _describe_subgroups(assessment: SkillAssessment, command: str | None) -> Iterator[str]:
    """Yield notes on correlated skills, task types and models."""
    if assessment.inseparable_from:
        others = " and ".join(assessment.inseparable_from)
        note = f"It is inseparable from {others}: always offered together, they share one lift."
        yield f"{note} `{command}` tests it alone." if command else note
    if assessment.harmed_task_types:
        yield describe_task_type_harm(assessment)
    by_model, is_decided = assessment.by_model, assessment.verdict != "undecided"
    current = [lift for model, lift in by_model.items() if model not in assessment.other_models]
    are_disjoint = current and max(lift.low for lift in current) > min(
        lift.high for lift in current
    )
    if assessment.mixed or are_disjoint:
        lifts = "; ".join(f"{model} {lift}" for model, lift in by_model.items())
        yield f"Its effect depends on the model: {lifts}."
    elif assessment.other_models and not is_decided:
        yield describe_model_change(assessment)
    untested = [model for model in assessment.models if model not in by_model]
    if is_decided and by_model and untested and len(assessment.models) > 1:
        yield f"Nothing shows its effect on {' or '.join(untested)}, which is also in use."


def _describe_evidence_limits(assessment: SkillAssessment, command: str | None) -> Iterator[str]:
    lift = assessment.deciding_lift
    if lift and lift.saturated and lift.episodes >= _MIN_SATURATED_EPISODES:
        result = "passes" if lift.success_offered > 0.5 else "fails"
        yield (
            f"Nearly every episode {result} with it and without it, so the verifier cannot tell "
            "them apart. That says nothing about its effect."
        )
    if lift and lift.uneven_loss:
        yield "Outcomes are missing more often in one arm, so the interval is wider."
    if (
        lift
        and lift.verdict == "hurts"
        and assessment.verdict == "undecided"
        and not assessment.mixed
    ):
        note = "It looks harmful, but among this many skills that could still be chance."
        yield f"{note} `{command}` tests it." if command else note
