"""Store a teacher's reply as a rewrite, and run every gate on it."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from skillcull.contracts.evaluator import ContractEvaluator, find_contract_file
from skillcull.contracts.probes.probe import EnvironmentProbe
from skillcull.core.errors import ExternalServiceError, InvalidInputError
from skillcull.core.library.skill_library import SkillLibrary
from skillcull.core.models.skill import Skill
from skillcull.core.operations.workspace import Workspace
from skillcull.core.releases.release import SkillStatus
from skillcull.core.releases.rewrites import create_rewrite, load_rewrite
from skillcull.core.utils.text import decode_text
from skillcull.sandboxes.cases.case import CanaryTask
from skillcull.shadow.canary.plan import CanaryBudget
from skillcull.shadow.canary.result import CanaryResult
from skillcull.shadow.forge import gates
from skillcull.shadow.forge.gates import MIN_CANARY_RUNS, GateFailure, SkillTexts
from skillcull.shadow.forge.teacher import parse_draft, restore_redacted_lines

_MIN_ROUNDS = 3

CanaryCallback = Callable[[Skill, Skill, Sequence[CanaryTask], CanaryBudget], CanaryResult]
"""Runs a canary of a rewrite against its parent."""


class RewriteEvaluation(NamedTuple):
    child: SkillStatus | None
    """None if the reply failed a static gate, and so was not stored."""
    failure: GateFailure | None
    evidence: str = ""


def read_skill_texts(library: SkillLibrary, skill: Skill) -> SkillTexts:
    contract_path = find_contract_file(skill)
    contract = contract_path and decode_text(library.read_file(skill, contract_path))
    return SkillTexts(library.read_skill_text(skill), contract)


def evaluate_reply(
    workspace: Workspace,
    parent: Skill,
    reply: str,
    tasks: Sequence[CanaryTask],
    run_canary: CanaryCallback,
) -> RewriteEvaluation:
    """Run the gates on the rewrite of `parent` in `reply`, with `tasks` for the canary.

    Raises:
        InvalidInputError: The canary is needed and `tasks` is empty.
        ExternalServiceError: Too few of the canary's runs could be graded.
    """
    library = workspace.library
    old, draft = read_skill_texts(library, parent), parse_draft(reply)
    if not draft:
        message = "the reply is neither the requested JSON nor a SKILL.md"
        return RewriteEvaluation(None, GateFailure("schema", message))
    skill_md, contract = (
        text and restore_redacted_lines(text, original or "")
        for text, original in zip(draft, old, strict=True)
    )
    new = SkillTexts(skill_md or old.skill_md, contract or old.contract)
    if failure := gates.check_static_gates(old, new):
        return RewriteEvaluation(None, failure)
    paths = (parent.entry, find_contract_file(parent) or "contract.yaml")
    changed_files = {
        path: new_text.encode()
        for path, old_text, new_text in zip(paths, old, new, strict=True)
        if new_text and new_text != old_text
    }
    status = create_rewrite(library.store, parent, changed_files)
    child = load_rewrite(library.store, status)
    probe = EnvironmentProbe.from_local_process(workspace.home, library.project)
    if failure := gates.check_contract_gate(
        ContractEvaluator(library, probe).evaluate_skill(child)
    ):
        return RewriteEvaluation(status, failure)
    result = _compare_with_parent(child, parent, tasks, run_canary)
    regressions = f" It did worse on {', '.join(result.worse)}." if result.worse else ""
    runs = "judged canary runs" if result.source == "judged" else "canary runs"
    tasks_label = "model-written tasks" if result.case_origin == "model-written" else "tasks"
    evidence = (
        f"In {result.runs} {runs} on {tasks_label} that the teacher did not see, it did "
        f"{result.lift} against its parent.{regressions}"
    )
    failure = gates.check_canary_gate(result, is_contract_only=parent.entry not in changed_files)
    return RewriteEvaluation(status, failure, evidence)


def create_gate_budget(task_count: int) -> CanaryBudget:
    rounds = max(_MIN_ROUNDS, math.ceil(MIN_CANARY_RUNS / task_count))
    return CanaryBudget(rounds, min_runs=MIN_CANARY_RUNS)


def _compare_with_parent(
    child: Skill, parent: Skill, tasks: Sequence[CanaryTask], run_canary: CanaryCallback
) -> CanaryResult:
    """A canary that cannot run raises instead of rejecting, so that the cycle can resume."""
    if not tasks:
        raise InvalidInputError("An unfinished cycle needs the same --tasks; or pass --restart.")
    result = run_canary(child, parent, tasks, create_gate_budget(len(tasks)))
    if result.paused:
        raise ExternalServiceError(
            f"The canary is paused: {result.paused.rstrip('.')}. `skillcull forge` resumes it."
        )
    if result.runs < MIN_CANARY_RUNS and result.faults:
        cause = result.broken or f"{sum(result.faults.values())} runs could not be graded"
        raise ExternalServiceError(
            f"The set-up is broken: {cause}. Fix it, and run `skillcull forge` again."
        )
    return result
