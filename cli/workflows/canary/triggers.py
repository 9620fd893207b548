"""Test whether the agent reads a skill when it should, in the user's library."""

import json
from dataclasses import replace
from pathlib import Path

from skillcull.cli.rendering.canary import print_plan
from skillcull.cli.rendering.console import print_stderr
from skillcull.cli.rendering.triggers import print_trigger_progress, print_trigger_result
from skillcull.cli.workflows.canary.case_sources import get_draft_directory
from skillcull.cli.workflows.canary.outputs import raise_if_incomplete
from skillcull.cli.workflows.canary.session import CanarySession
from skillcull.core.models.skill import Skill
from skillcull.core.operations.workspace import Workspace
from skillcull.core.releases.active_release import ActiveRelease
from skillcull.plugin.harnesses.enablement import EnablementFilter
from skillcull.plugin.harnesses.registry import HARNESS_TITLES, load_settings_adapter
from skillcull.plugin.harnesses.visibility import NativeVisibility
from skillcull.sandboxes.cases.trigger_sets import (
    DRAFTED_QUERY_COUNT,
    draft_trigger_queries,
    find_trigger_queries,
    load_trigger_queries,
)
from skillcull.shadow.canary.plan import CanaryBudget
from skillcull.shadow.canary.subject import CanarySubject
from skillcull.shadow.canary.subjects.skills import list_testable_skills, read_installable_skills
from skillcull.shadow.canary.triggers import TriggerPlan, count_pending_runs, run_trigger_test

_DEFAULT_REPEATS = 3


def run_trigger_canary(
    session: CanarySession,
    subject: CanarySubject,
    queries_path: Path | None,
    budget: CanaryBudget,
    *,
    dry_run: bool,
    as_json: bool,
) -> None:
    assert subject.directory
    assert subject.directory_name
    home, name = session.workspace.home, subject.directory_name
    agent = session.find_agent() if dry_run else session.agent
    draft_path = get_draft_directory(home, subject) / "trigger-queries.json"
    queries = load_trigger_queries(queries_path) if queries_path else None
    queries = queries or find_trigger_queries(subject.directory)
    is_draft = not queries
    if is_draft and draft_path.exists():
        queries = load_trigger_queries(draft_path)
    listed = _list_competing_skills(session.workspace, agent.name if agent else "")
    skills = read_installable_skills(session.workspace.library, listed) | {**subject.treated.skills}
    arm, repeats = replace(subject.treated, skills=skills), budget.rounds or _DEFAULT_REPEATS

    def create_plan() -> TriggerPlan:
        return TriggerPlan(
            skill_name=name,
            queries=queries or [],
            agent=session.agent,
            arm=arm,
            repeats=repeats,
            salt=session.salt,
        )

    query_count = len(queries) if queries else DRAFTED_QUERY_COUNT
    run_count = (
        count_pending_runs(home, create_plan()) if queries and agent else query_count * repeats
    )
    run_count, sandbox = min(run_count, budget.max_runs or run_count), session.choose_sandbox()
    task_runner = None if dry_run else session.open_task_runner(sandbox)
    print_plan(
        {
            "Testing": f"when {subject.name} is read, among {len(skills):,} listed",
            "Queries": f"{query_count:,}" + (f", model-written, in {draft_path}" * is_draft),
            **session.describe_environment(sandbox),
            "Cost": f"At most {run_count:,} runs, each stopped at the first read of a skill.",
        }
    )
    if not task_runner:
        if as_json:
            fields = {"skill": subject.name, "task_count": query_count, "run_count": run_count}
            print(json.dumps(fields, indent=2))
        return
    if run_count:
        session.confirm_plan()
    if not queries:
        complete_text = session.agent.complete_text
        queries = draft_trigger_queries(name, subject.description, complete_text, draft_path)
        print_stderr(f"Saved the model-written queries for review and editing in {draft_path}.")
    jobs = session.options.jobs
    result = run_trigger_test(
        home, create_plan(), task_runner, jobs, budget.max_runs, print_trigger_progress
    )
    if as_json:
        print(result.model_dump_json(indent=2))
    else:
        print_trigger_result(result)
    raise_if_incomplete(result.broken, result.paused)


def _list_competing_skills(workspace: Workspace, agent_name: str) -> list[Skill]:
    """Return the skills that the agent lists, or is served, today."""
    home, library = workspace.home, workspace.library
    harnesses = {load_settings_adapter(name).PROGRAM: name for name in HARNESS_TITLES}
    harness = harnesses.get(agent_name)
    release, visibility = ActiveRelease(home).load_release(), NativeVisibility(home, harness)
    skills = (
        skill
        for skill in list_testable_skills(library)
        if (status := release.get_skill_status(skill)).is_available
        and not status.unlisted
        and (not harness or skill.get_locations(harness) or visibility.should_offer(skill))
    )
    return [
        *EnablementFilter(home, library.project).filter_skills(skills, library, release, harness)
    ]
