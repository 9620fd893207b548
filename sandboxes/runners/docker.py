"""Run Harbor tasks and evaluation cases in containers."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, Self

from skillcull.core.config.home import Home
from skillcull.core.errors import ConfigurationError, SkillcullError
from skillcull.core.utils.files import create_private_file
from skillcull.sandboxes.agents.base import SandboxAgent
from skillcull.sandboxes.agents.cli_agent import CliAgent
from skillcull.sandboxes.agents.transcript import RunTranscript
from skillcull.sandboxes.arm import Arm
from skillcull.sandboxes.backends.docker.connection import (
    SDK_ERRORS,
    build_engine_error,
    connect_to_engine,
)
from skillcull.sandboxes.backends.docker.engine import DockerEngine
from skillcull.sandboxes.backends.docker.preinstalled_skills import PreinstalledSkills
from skillcull.sandboxes.backends.docker.sandbox import DockerSandbox, SandboxSetup, open_sandbox
from skillcull.sandboxes.backends.docker.skill_scan import SkillMatcher
from skillcull.sandboxes.backends.docker.storage import StorageLimitError, StorageMonitor
from skillcull.sandboxes.cases.case import CanaryTask, EvalCase
from skillcull.sandboxes.errors import EngineError
from skillcull.sandboxes.graders.grade import GradeSource, RunGrade
from skillcull.sandboxes.graders.judge import Judge
from skillcull.sandboxes.runners.case_run import run_case
from skillcull.sandboxes.runners.docker_arms import (
    ArmPreparer,
    RestoringAgent,
    get_preinstalled_skills,
)
from skillcull.sandboxes.runners.docker_clients import get_client_placement
from skillcull.sandboxes.runners.harbor import prepare_sandbox, run_arm, validate_task
from skillcull.sandboxes.runners.result import RunResult, build_run_result
from skillcull.sandboxes.tasks.harbor_config import EnvironmentConfig, PhaseConfig, TaskConfig
from skillcull.sandboxes.tasks.loader import SandboxTask

DEFAULT_CASE_IMAGE = "node:22-bookworm"
"""Has Node.js, Python, git, curl and a C compiler."""

_CASE_WORKDIR = "/workspace"


def find_docker_error() -> str | None:
    """Return why no container engine can be used, with the fix, or None."""
    try:
        with closing(connect_to_engine()):
            return None
    except EngineError as error:
        return str(error)


class _RunPlan(NamedTuple):
    container_task: SandboxTask
    agent: SandboxAgent
    setup: SandboxSetup
    preparer: ArmPreparer


class DockerRunner:
    """A `TaskRunner`. Raises `EngineError` if there is no engine."""

    def __init__(
        self, network: bool = False, image: str | None = None, *, verifier_network: bool = False
    ) -> None:
        """`image` is that of evaluation cases. A Harbor task names its own."""
        self._network, self._image = network, image
        self._engine = DockerEngine(verifier_network=verifier_network)

    def __enter__(self) -> Self:
        self._engine.__enter__()
        return self

    def __exit__(self, *_: object) -> None:
        self._engine.__exit__()

    def find_task_error(self, task: CanaryTask) -> str | None:
        if isinstance(task, EvalCase):
            self._get_container_task(task)
            return None
        grants = f"{self._network:d}{self._engine.verifier_network:d}"
        marker = Home.locate().cache / f"valid-{task.digest}-{grants}"
        if not marker.exists():
            if error := validate_task(self._engine, task, network=self._network):
                return error
            create_private_file(marker)
        return None

    def check_arm(self, task: CanaryTask, agent: SandboxAgent, arm: Arm) -> list[str]:
        try:
            copies = self._plan_run(task, agent, arm).preparer.preinstalled.describe_copies()
        except EngineError as error:
            if not self._engine.is_available():
                raise
            raise ConfigurationError(f"Cannot prepare {task.name}. {error}") from None
        if isinstance(task, EvalCase):
            paths = SkillMatcher(arm.tested_skills).find_copies_in_files(task.files)
            copies += [f"{path} in the files of {task.name}" for path in paths]
        return copies

    def run_task(
        self, task: CanaryTask, agent: SandboxAgent, arm: Arm, judge: Judge | None = None
    ) -> RunResult:
        try:
            plan = self._plan_run(task, agent, arm)
        except SkillcullError as error:
            grade = RunGrade(None, str(error), "docker")
            return build_run_result(task, agent, grade, RunTranscript(), 0)
        if isinstance(task, EvalCase):
            return self._run_case(task, plan, arm, judge)
        restoring_agent = RestoringAgent(
            name=agent.name,
            model=agent.model,
            grants=agent.grants,
            agent=plan.agent,
            preparer=plan.preparer,
        )
        return run_arm(self._engine, task, restoring_agent, arm, plan.setup)

    def _run_case(self, case: EvalCase, plan: _RunPlan, arm: Arm, judge: Judge | None) -> RunResult:
        task, storage_errors = plan.container_task, []

        @contextmanager
        def open_case_sandbox() -> Iterator[DockerSandbox]:
            with open_sandbox(
                self._engine, task, network=plan.agent.grants.network, setup=plan.setup
            ) as sandbox:
                storage = StorageMonitor(sandbox, task)
                prepare_sandbox(sandbox, task, Arm(arm.skills), plan.setup)
                try:
                    with storage.enforce_limit({sandbox.user}):
                        yield sandbox
                except StorageLimitError as error:
                    storage_errors.append(str(error))
                    raise

        copies = set(SkillMatcher(arm.tested_skills).find_copies_in_files(case.files))
        files = {path: content for path, content in case.files.items() if path not in copies}
        result = run_case(open_case_sandbox, replace(case, files=files), plan.agent, arm, judge)
        if storage_errors:  # As for a Harbor task, the agent is at fault and not the sandbox.
            source: GradeSource = "judged" if case.needs_judge else "verified"
            return replace(result, reward=0.0, fault=None, detail=storage_errors[0], source=source)
        return result

    def _plan_run(self, task: CanaryTask, agent: SandboxAgent, arm: Arm) -> _RunPlan:
        container_task = self._get_container_task(task)
        engine, placement, preinstalled = self._engine, None, PreinstalledSkills()
        try:
            if isinstance(agent, CliAgent):
                placement = get_client_placement(engine, container_task, agent, arm)
            if arm.tested_skills or (placement and placement.is_on_host):
                preinstalled = get_preinstalled_skills(engine, container_task, arm)
        except SDK_ERRORS as error:
            raise build_engine_error(error) from None
        preparer = ArmPreparer(container_task, arm, preinstalled)
        if isinstance(agent, CliAgent) and placement and placement.is_on_host:
            # The MCP SDK takes about a second to import, and other agents do not need it.
            from skillcull.sandboxes.agents.host_client import HostClientAgent

            agent = HostClientAgent(
                name=agent.name,
                model=agent.model,
                grants=agent.grants,
                client=agent,
                image_skills=preinstalled.other_skills,
            )
        elif isinstance(agent, CliAgent):
            preparer.client_skills_directory = agent.home_skills_directory
        volume = placement.volume if placement else None

        def prepare(sandbox: DockerSandbox) -> None:
            preparer.prepare_container(sandbox)
            if volume:
                sandbox.upload_archive(volume.launcher)

        setup = SandboxSetup(mounts=[volume.mount] if volume else [], prepare=prepare)
        return _RunPlan(container_task, agent, setup, preparer)

    def _get_container_task(self, task: CanaryTask) -> SandboxTask:
        """Return `task`, or for a case a Harbor task without files that describes its container.

        Raises:
            ConfigurationError: The image of cases cannot be pulled.
        """
        if isinstance(task, SandboxTask):
            return task
        image = self._image or DEFAULT_CASE_IMAGE
        config = TaskConfig(
            agent=PhaseConfig(timeout_sec=task.agent_timeout_seconds),
            environment=EnvironmentConfig(docker_image=image, workdir=_CASE_WORKDIR),
        )
        container_task = SandboxTask(
            task.name, Path(os.devnull), task.instruction, task.digest, config
        )
        try:
            self._engine.get_image(container_task)
        except (EngineError, *SDK_ERRORS) as error:
            reason = error if isinstance(error, EngineError) else build_engine_error(error)
            raise ConfigurationError(
                f"The image {image} is unavailable. {str(reason).rstrip('.')}. "
                "Pass --image with an image that the engine has, or use --sandbox local."
            ) from None
        return container_task
