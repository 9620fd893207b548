"""Choose a canary's agent, sandbox and judge, confirm its plan, and run it."""

import json
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, count
from pathlib import Path
from typing import TypeVar

from skillcull.cli.rendering.canary import (
    format_estimate,
    print_plan,
    print_progress,
    print_removed_copies,
    print_skipped_cases,
)
from skillcull.cli.rendering.console import print_stderr, require_confirmation
from skillcull.cli.workflows.canary.case_sources import CaseSource, find_draft_source
from skillcull.core.errors import ConfigurationError, InvalidInputError
from skillcull.core.models.episode import generate_id
from skillcull.core.operations.workspace import Workspace
from skillcull.core.utils.text import to_single_line
from skillcull.sandboxes.agents.base import SandboxAgent
from skillcull.sandboxes.agents.factory import AGENT_PRESETS, create_agent
from skillcull.sandboxes.backends.docker.client_packages import get_host_version
from skillcull.sandboxes.cases.case import CanaryTask, EvalCase
from skillcull.sandboxes.cases.drafting import draft_cases
from skillcull.sandboxes.graders.judge import Judge
from skillcull.sandboxes.graders.judge_factory import create_judge
from skillcull.sandboxes.runners.protocol import SandboxKind, TaskRunner
from skillcull.sandboxes.runners.result import RunResult
from skillcull.shadow.canary.executor import CostEstimate
from skillcull.shadow.canary.plan import CanaryBudget, CanaryPlan, PlannedRun, count_planned_runs
from skillcull.shadow.canary.runner import CanaryRunner
from skillcull.shadow.canary.subject import CanarySubject

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class CanaryOptions:
    """The command-line options of the same names. None selects the default."""

    agent_command: str | None = None
    endpoint: str | None = None
    model: str | None = None
    key_variable: str | None = None
    variables: Sequence[str] = ()
    network: bool = False
    verifier_network: bool = False
    sandbox: SandboxKind | None = None
    image: str | None = None
    judge: str | None = None
    judge_model: str | None = None
    judge_key_variable: str | None = None
    jobs: int = 2
    fresh: bool = False
    assume_yes: bool = False

    @property
    def has_explicit_agent(self) -> bool:
        return bool(self.agent_command or self.endpoint)


class CanarySession(ExitStack):
    """Opens each sandbox on first use. Exiting aborts the runs in progress."""

    def __init__(self, workspace: Workspace, options: CanaryOptions) -> None:
        super().__init__()
        self.workspace, self.options = workspace, options
        self.salt = generate_id() if options.fresh else ""
        self._is_confirmed = options.assume_yes
        self._task_runners: dict[SandboxKind, TaskRunner] = {}

    @cached_property
    def agent(self) -> SandboxAgent:
        options = self.options
        return create_agent(
            command=options.agent_command, endpoint=options.endpoint, model=options.model,
            key_variable=options.key_variable, variables=options.variables, network=options.network,
        )  # fmt: skip

    def find_agent(self) -> SandboxAgent | None:
        """Return None if no agent was requested and no client is logged in."""
        try:
            return self.agent
        except ConfigurationError:
            if self.options.has_explicit_agent:
                raise
            return None

    def choose_sandbox(self, has_harbor_tasks: bool = False) -> SandboxKind:
        """Prefer the local sandbox, which needs no image and uses the client's own login."""
        options = self.options
        if has_harbor_tasks or options.image:
            if options.sandbox == "local":
                cause = "Harbor tasks define" if has_harbor_tasks else "--image names"
                raise InvalidInputError(f"{cause} an image, so omit --sandbox local.")
            return "docker"
        return options.sandbox or ("docker" if self._local_sandbox_error else "local")

    def open_task_runner(self, sandbox: SandboxKind) -> TaskRunner:
        """Raises `ConfigurationError`, which names the fix, if `sandbox` does not work."""
        if sandbox not in self._task_runners:
            self._task_runners[sandbox] = self._create_task_runner(sandbox)
        return self._task_runners[sandbox]

    def create_plan(
        self, subject: CanarySubject, tasks: Sequence[CanaryTask], sandbox: SandboxKind
    ) -> CanaryPlan:
        needs_judge = any(isinstance(task, EvalCase) and task.needs_judge for task in tasks)
        judge = self._judge if needs_judge else None
        return CanaryPlan(
            subject, tasks, self.agent, judge, sandbox, self.salt, self.options.image,
            self._client_version,
        )  # fmt: skip

    def estimate_cost(
        self, subject: CanarySubject, source: CaseSource, budget: CanaryBudget
    ) -> CostEstimate:
        """Needs no agent. With one, earlier runs give the cost, and completed runs are deducted."""
        if source.tasks and self.find_agent():
            sandbox = self.choose_sandbox(source.has_harbor_tasks)
            try:
                plan = self.create_plan(subject, source.tasks, sandbox)
            except ConfigurationError:  # no judge, which a dry run does not need
                pass
            else:
                return CanaryRunner(self.workspace, plan, budget, self.options.jobs).estimate_cost()
        return CostEstimate(0, count_planned_runs(source.task_count, budget), None, None)

    def describe_environment(self, sandbox: SandboxKind) -> dict[str, str | None]:
        agent, network = self.find_agent(), "with" if self.options.network else "without"
        model = f" ({agent.model})" if agent and agent.model else ""
        return {
            "Agent": f"{agent.name}{model}" if agent else "none is logged in",
            "Sandbox": f"{sandbox}, {network} --network",
        }

    def confirm_plan(self, is_fully_specified: bool = False) -> None:
        """Ask at most once. A script that names its tasks and its agent is not asked."""
        if not is_fully_specified or sys.stdin.isatty():
            require_confirmation("Start?", self._is_confirmed, use_stderr=True)
        self._is_confirmed = True

    def prepare_plan(
        self, subject: CanarySubject, source: CaseSource, budget: CanaryBudget
    ) -> CanaryPlan:
        """Print and confirm the plan, obtain the cases, and keep those that are valid."""
        sandbox = self.request_approval(
            subject, source, lambda: self.estimate_cost(subject, source, budget)
        )
        tasks = source.tasks or self.generate_tasks(subject, source, sandbox)
        subject = subject.hide_path(source.path) if source.path else subject
        return self.create_plan(subject, self.validate_tasks(subject, tasks, sandbox), sandbox)

    def request_approval(
        self, subject: CanarySubject, source: CaseSource, estimate_cost: Callable[[], CostEstimate]
    ) -> SandboxKind:
        """Check the agent, judge and sandbox, then print and confirm the plan."""
        _ = self.agent  # a missing agent is reported before a missing sandbox
        sandbox = self.choose_sandbox(source.has_harbor_tasks)
        # Drafted cases need a judge. Every such error must precede the first model call.
        has_judge = bool(self.create_plan(subject, source.tasks, sandbox).judge)
        has_judge = bool(self._judge) if source.kind == "draft" else has_judge
        self.open_task_runner(sandbox)
        estimate = estimate_cost()
        self.print_plan(subject, source, sandbox, format_estimate(estimate, has_judge), has_judge)
        if estimate.remaining_runs:
            self.confirm_plan(source.kind == "tasks" and self.options.has_explicit_agent)
        return sandbox

    def validate_tasks(
        self, subject: CanarySubject, tasks: Sequence[CanaryTask], sandbox: SandboxKind
    ) -> list[CanaryTask]:
        """Return the valid tasks, after checking that the control arm lacks what is tested."""
        agent, task_runner = self.agent, self.open_task_runner(sandbox)
        errors = map_concurrently(task_runner.find_task_error, tasks, self.options.jobs)
        print_skipped_cases(
            {t.name: error for t, error in zip(tasks, errors, strict=True) if error}
        )
        tasks = [task for task, error in zip(tasks, errors, strict=True) if not error]
        if not tasks:
            raise InvalidInputError("The set-up is broken: no task is valid.")
        copies = map_concurrently(
            lambda task: task_runner.check_arm(task, agent, subject.control),
            tasks,
            self.options.jobs,
        )
        print_removed_copies([*dict.fromkeys(chain.from_iterable(copies))])
        return tasks

    def print_dry_run(
        self,
        subject: CanarySubject,
        source: CaseSource,
        estimate: CostEstimate,
        json_header: Mapping[str, object] | None,
    ) -> None:
        """Print the plan, and with `json_header` also as JSON that starts with those fields."""
        sandbox, agent = self.choose_sandbox(source.has_harbor_tasks), self.find_agent()
        self.print_plan(subject, source, sandbox, format_estimate(estimate))
        if json_header:
            fields = {
                "case_source": source.kind,
                "task_count": source.task_count,
                "run_count": estimate.remaining_runs,
                "tasks": [task.name for task in source.tasks],
                "skipped": dict(source.skipped),
                "agent": agent.name if agent else None,
                "sandbox": sandbox,
                "completed_runs": estimate.completed_runs,
                "reusable_runs": estimate.reusable_runs,
                "tokens": estimate.tokens,
                "minutes": estimate.minutes,
                "usd": estimate.usd,
            }
            print(json.dumps({**json_header, **fields}, indent=2))

    def print_plan(
        self,
        subject: CanarySubject,
        source: CaseSource,
        sandbox: SandboxKind,
        cost: str,
        has_judge: bool = False,
    ) -> None:
        print_skipped_cases(source.skipped)
        arms = f"{subject.treated_label} and {subject.control_label}"
        print_plan(
            {"Testing": f"{subject.name}, {arms}", "Cases": source.description}
            | self.describe_environment(sandbox)
            | {"Judge": self._judge.name if has_judge else None, "Cost": cost}
        )

    def run_plan(self, plan: CanaryPlan, budget: CanaryBudget) -> CanaryRunner:
        """Run `plan` with progress output, and return the runner, which holds the results."""
        runner = CanaryRunner(self.workspace, plan, budget, self.options.jobs)
        run_count, run_numbers = runner.estimate_cost().remaining_runs, count(1)

        def report_progress(run: PlannedRun, result: RunResult) -> None:
            arm = plan.subject.treated_label if run.treated else plan.subject.control_label
            print_progress(f"{run.task.name}, {arm}", result, next(run_numbers), run_count)

        runner.run_rounds(self.open_task_runner(plan.sandbox), report_progress)
        return runner

    @cached_property
    def _judge(self) -> Judge:
        options = self.options
        return create_judge(
            options.judge, self.agent, options.judge_model, options.judge_key_variable
        )

    @cached_property
    def _client_version(self) -> str | None:
        return get_host_version(self.agent.name) if self.agent.name in AGENT_PRESETS else None

    @cached_property
    def _local_sandbox_error(self) -> str | None:
        from skillcull.sandboxes.runners.local import find_local_sandbox_error

        agent = self.find_agent()
        return find_local_sandbox_error(agent) if agent else None

    def _create_task_runner(self, sandbox: SandboxKind) -> TaskRunner:
        options = self.options
        if sandbox == "local":
            from skillcull.sandboxes.runners.local import LocalRunner

            if self._local_sandbox_error:
                raise ConfigurationError(self._local_sandbox_error)
            return self.enter_context(LocalRunner(options.network))
        from skillcull.sandboxes.runners.docker import DockerRunner, find_docker_error

        if docker_error := find_docker_error():
            local_error = vars(self).get("_local_sandbox_error")
            prefix = f"No sandbox works. {local_error} " if local_error else ""
            raise ConfigurationError(prefix + docker_error)
        return self.enter_context(
            DockerRunner(options.network, options.image, verifier_network=options.verifier_network)
        )

    def generate_tasks(
        self, subject: CanarySubject, source: CaseSource, sandbox: SandboxKind
    ) -> Sequence[CanaryTask]:
        complete_text = self.agent.complete_text
        if source.kind == "history":
            from skillcull.cli.workflows.history_tasks import find_history_tasks

            if tasks := find_history_tasks(
                self.workspace, subject.name, subject.description if subject.directory else None,
                Path.cwd(), self.open_task_runner(sandbox), sandbox, self.options.image,
                None if self.agent.name == "command" else complete_text,
            ):  # fmt: skip
                return tasks
            source = find_draft_source(self.workspace.home, subject)
        if source.tasks:
            return source.tasks
        assert source.path
        name = subject.directory_name or subject.name
        suite = draft_cases(name, subject.description, complete_text, source.path)
        print_stderr(f"Saved these model-written cases for review and editing in {source.path}:")
        for case in suite.cases:
            print_stderr(to_single_line(f"{case.name}: {case.instruction}")[:160])
        return suite.cases


def map_concurrently(
    function: Callable[[CanaryTask], T], tasks: Iterable[CanaryTask], job_count: int
) -> list[T]:
    pool = ThreadPoolExecutor(job_count)
    try:
        return list(pool.map(function, tasks))
    finally:  # on Ctrl-C, the task runner aborts the calls in progress
        pool.shutdown(wait=False, cancel_futures=True)
