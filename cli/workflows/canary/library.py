"""`canary run` with `--all` or several skills: one experiment on all of them."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path

from skillcull.cli.rendering.canary import print_progress, print_skipped_cases
from skillcull.cli.rendering.console import print_stderr
from skillcull.cli.workflows.canary import library_cases
from skillcull.cli.workflows.canary.case_sources import CaseSource, load_explicit_source
from skillcull.cli.workflows.canary.library_cases import TaskPool
from skillcull.cli.workflows.canary.outputs import CanaryOutputs
from skillcull.cli.workflows.canary.session import CanarySession
from skillcull.core.errors import ConfigurationError, ExternalServiceError, InvalidInputError
from skillcull.core.ledger.releases.publication import load_current_release
from skillcull.core.models.skill import Skill
from skillcull.core.operations.workspace import Workspace
from skillcull.core.utils.text import to_single_line
from skillcull.sandboxes.cases.case import CanaryTask
from skillcull.sandboxes.errors import FaultError
from skillcull.sandboxes.runners.protocol import SandboxKind
from skillcull.sandboxes.runners.result import RunResult
from skillcull.shadow.canary.executor import CostEstimate
from skillcull.shadow.canary.library.plan import (
    LibraryPlan,
    apply_default_budget,
    build_library_subject,
)
from skillcull.shadow.canary.library.relevance import find_relevant_tasks
from skillcull.shadow.canary.library.runner import LibraryRunner, count_library_runs
from skillcull.shadow.canary.library.summary import LibrarySummary, format_names
from skillcull.shadow.canary.plan import CanaryBudget
from skillcull.shadow.canary.subjects import lookup
from skillcull.shadow.canary.subjects.skills import list_testable_skills
from skillcull.shadow.statistics.library.models import PlannedRun


class LibraryCanary:
    """Tests the skills in `names`, or every skill that an agent may choose if it is empty."""

    def __init__(
        self,
        session: CanarySession,
        names: Sequence[str],
        shared_names: Sequence[str],
        tasks_path: Path | None,
        budget: CanaryBudget,
    ) -> None:
        self._session, self._budget = session, apply_default_budget(budget)
        workspace = session.workspace
        shared_skills = [lookup.find_skill(workspace, name) for name in shared_names]
        skills = _select_skills(workspace, names, shared_skills)
        self._library = build_library_subject(workspace, skills, shared_skills)
        self._skill_sources: dict[str, CaseSource] = {}
        if tasks_path:
            self._source = load_explicit_source(tasks_path)
            self._pool = TaskPool(list(self._source.tasks))
            return
        self._skill_sources, skipped = library_cases.find_skill_sources(
            workspace,
            self._library.members,
            len(names) or library_cases.MAX_GENERATED_SUITES,
            can_draft=not (agent := session.find_agent()) or agent.name != "command",
        )
        if not self._skill_sources:
            print_skipped_cases(skipped)
            raise InvalidInputError(
                "No skill has a usable case, and none can be drafted. Pass --tasks."
            )
        self._pool = library_cases.pool_tasks(
            {name: source.tasks for name, source in self._skill_sources.items()}
        )
        self._source = library_cases.combine_sources(self._skill_sources, self._pool, skipped)

    def print_dry_run(self, as_json: bool) -> None:
        relevance = self._estimate_relevance()
        skills = [{"name": name, "task_count": len(tasks)} for name, tasks in relevance.items()]
        estimate = self._estimate_cost(relevance)
        self._session.print_dry_run(
            self._library.subject, self._source, estimate, {"skills": skills} if as_json else None
        )
        _print_untested_skills(relevance)

    def run_experiment(self, outputs: CanaryOutputs) -> None:
        session, plan = self._session, self._prepare_plan()
        runner = LibraryRunner(session.workspace, plan, self._budget, session.options.jobs)
        run_count, run_numbers = runner.estimate_cost().remaining_runs, count(1)

        def report_progress(run: PlannedRun, result: RunResult) -> None:
            label = f"{run.task}, {_describe_arm(run, len(plan.relevance))}"
            print_progress(label, result, next(run_numbers), run_count)

        task_runner = session.open_task_runner(plan.comparison.sandbox)
        result = runner.run_batches(task_runner, report_progress)
        summary = LibrarySummary(plan, result, runner.faults)
        outputs.write_library_summary(summary, runner.trajectory_directory)
        outputs.exit_on_library_failure(summary)

    def _estimate_relevance(self) -> dict[str, list[str]]:
        """A task that has yet to be mined or drafted is counted for its own skill only."""
        relevance = find_relevant_tasks(self._library.members, self._pool.tasks, self._pool.owners)
        for name, source in self._skill_sources.items():
            if not source.tasks:
                pending = [f"{name}/{index}" for index in range(source.task_count)]
                relevance[name] = relevance[name] + pending
        return relevance

    def _estimate_cost(self, relevance: dict[str, list[str]]) -> CostEstimate:
        session, source = self._session, self._source
        if len(source.tasks) == source.task_count and session.find_agent():
            sandbox = session.choose_sandbox(source.has_harbor_tasks)
            try:
                plan = self._create_plan(source.tasks, sandbox)
            except ConfigurationError:  # no judge, which a dry run does not need
                pass
            else:
                jobs = session.options.jobs
                return LibraryRunner(session.workspace, plan, self._budget, jobs).estimate_cost()
        return CostEstimate(0, count_library_runs(relevance, self._budget), None, None)

    def _prepare_plan(self) -> LibraryPlan:
        session, subject, relevance = (
            self._session,
            self._library.subject,
            self._estimate_relevance(),
        )
        _print_untested_skills(relevance)
        sandbox = session.request_approval(
            subject, self._source, lambda: self._estimate_cost(relevance)
        )
        if sources := self._skill_sources:
            self._pool = library_cases.pool_tasks(
                {
                    name: self._obtain_tasks(name, source, sandbox)
                    for name, source in sources.items()
                }
            )
        for path in dict.fromkeys(source.path for source in (self._source, *sources.values())):
            subject = subject.hide_path(path) if path else subject
        self._library = replace(self._library, subject=subject)
        return self._create_plan(
            session.validate_tasks(subject, self._pool.tasks, sandbox), sandbox
        )

    def _obtain_tasks(
        self, name: str, source: CaseSource, sandbox: SandboxKind
    ) -> Sequence[CanaryTask]:
        """One skill for which no case can be drafted must not stop the others."""
        try:
            member = self._library.members[name]
            return source.tasks or self._session.generate_tasks(member, source, sandbox)
        except FaultError:  # a usage limit, or a failure of the model or the sandbox
            raise
        except (ConfigurationError, ExternalServiceError) as error:
            print_skipped_cases({f"The suite of {name}": str(error)})
            return ()

    def _create_plan(self, tasks: Sequence[CanaryTask], sandbox: SandboxKind) -> LibraryPlan:
        library, pool = self._library, self._pool
        return LibraryPlan(
            library,
            self._session.create_plan(library.subject, tasks, sandbox),
            find_relevant_tasks(library.members, tasks, pool.owners),
            pool.original_names,
        )


def _select_skills(
    workspace: Workspace, names: Sequence[str], shared_skills: Sequence[Skill]
) -> list[Skill]:
    skills = []
    for name in names:
        if lookup.find_instruction_file(workspace, name):
            raise InvalidInputError(f"{name} is an instruction file, so test it alone.")
        skill, parent = lookup.find_skill_and_parent(workspace, name)
        if parent:
            raise InvalidInputError(f"{name} is a rewrite, so test it alone.")
        skills.append(skill)
    if not names:
        with workspace.ledger.begin_read() as db:
            release = load_current_release(db)
        installed = list_testable_skills(workspace.library)
        available = [skill for skill in installed if release.get_skill_status(skill).is_available]
        skills = [skill for skill in available if skill.model_invocable]
        if user_only := [skill.name for skill in available if not skill.model_invocable]:
            reason = "only a user can invoke them"
            print_stderr(to_single_line(f"Left out, since {reason}: {format_names(user_only)}."))
    by_version = {skill.version: skill for skill in skills}
    for skill in shared_skills:
        by_version.pop(skill.version, None)
    if not by_version:
        raise InvalidInputError("There is no skill to test. `skillcull list` shows the skills.")
    if len({skill.name for skill in by_version.values()}) < len(by_version):
        raise InvalidInputError("Two of the skills have one name. Compare them with --against.")
    return sorted(by_version.values(), key=lambda skill: skill.name)


def _print_untested_skills(relevance: dict[str, list[str]]) -> None:
    if names := [name for name, tasks in relevance.items() if not tasks]:
        hint = "Name them to get cases for them, or pass --tasks."
        print_stderr(to_single_line(f"These skills have no task: {format_names(names)}. {hint}"))


def _describe_arm(run: PlannedRun, skill_count: int) -> str:
    if run.kind == "confirmation":
        return "whole library" if run.varied <= run.installed else "smaller library"
    return f"{len(run.installed)} of {skill_count} skills"
