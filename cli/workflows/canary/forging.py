"""Give the forge a teacher and canaries, with the defaults of `canary run`."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from skillcull.cli.rendering.canary import format_estimate
from skillcull.cli.rendering.console import print_stderr
from skillcull.cli.workflows.canary.case_sources import find_default_source, load_explicit_source
from skillcull.cli.workflows.canary.session import CanarySession
from skillcull.core.models.skill import Skill
from skillcull.sandboxes.agents.factory import AGENT_PRESETS
from skillcull.sandboxes.cases.case import CanaryTask
from skillcull.shadow.canary.plan import CanaryBudget, CanaryPlan
from skillcull.shadow.canary.result import CanaryResult
from skillcull.shadow.canary.runner import CanaryRunner
from skillcull.shadow.canary.subjects.skills import build_skill_subject
from skillcull.shadow.forge.evaluation import create_gate_budget
from skillcull.shadow.forge.steps import ForgeSteps
from skillcull.shadow.forge.teacher import Teacher, create_teacher


def create_forge_steps(
    session: CanarySession,
    tasks_path: Path | None,
    teacher_source: str | None,
    teacher_model: str | None,
    teacher_key_variable: str | None,
) -> ForgeSteps:
    """A skill's agent, sandbox and tasks are validated before any call to the teacher."""
    workspace = session.workspace
    teacher = _choose_teacher(session, teacher_source, teacher_model, teacher_key_variable)
    if not teacher:
        return ForgeSteps(workspace)
    explicit_source = load_explicit_source(tasks_path) if tasks_path else None

    @cache
    def prepare_plan(name: str) -> CanaryPlan:
        subject = build_skill_subject(workspace, workspace.get_skill(name))
        source = explicit_source or find_default_source(workspace, subject)
        print_stderr(f"{teacher.name} writes one rewrite, which is tested against its parent.")
        # The rewrite does not exist yet. Its version must not match the parent's stored runs.
        subject = replace(
            subject,
            version="",
            control=subject.treated,
            treated_label="rewrite",
            control_label="parent",
        )
        return session.prepare_plan(subject, source, create_gate_budget(source.task_count))

    def run_canary(
        child: Skill, parent: Skill, tasks: Sequence[CanaryTask], budget: CanaryBudget
    ) -> CanaryResult:
        prepared = prepare_plan(parent.name)
        subject = build_skill_subject(workspace, child, parent=parent)
        for path in prepared.subject.treated.hidden_paths:
            subject = subject.hide_path(path)
        plan = session.create_plan(subject, tasks, prepared.sandbox)
        print_stderr(
            format_estimate(
                CanaryRunner(workspace, plan, budget, session.options.jobs).estimate_cost()
            )
        )
        return session.run_plan(plan, budget).compute_result()

    return ForgeSteps(workspace, teacher, lambda name: prepare_plan(name).tasks, run_canary)


def _choose_teacher(
    session: CanarySession, source: str | None, model: str | None, key_variable: str | None
) -> Teacher | None:
    if source:
        return None if source == "none" else create_teacher(source, model, key_variable)
    options = session.options
    # The default spends the user's usage, so it needs someone who can consent.
    if not (options.assume_yes or sys.stdin.isatty()) or not (agent := session.find_agent()):
        return None
    if agent.name in AGENT_PRESETS:
        return create_teacher(agent.name, model or agent.model, key_variable)
    if options.endpoint:
        key_variable = key_variable or options.key_variable
        return create_teacher(options.endpoint, model or agent.model, key_variable)
    return None
