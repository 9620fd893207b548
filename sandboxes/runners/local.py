"""Run evaluation cases on the host, in scratch directories under the operating system's sandbox."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Self

from skillcull.core.errors import ConfigurationError
from skillcull.core.utils.text import to_single_line
from skillcull.sandboxes.agents.base import SandboxAgent
from skillcull.sandboxes.agents.cli_agent import CliAgent
from skillcull.sandboxes.agents.skill_files import install_skills
from skillcull.sandboxes.agents.transcript import RunTranscript
from skillcull.sandboxes.arm import Arm
from skillcull.sandboxes.backends.docker.skill_scan import SkillMatcher
from skillcull.sandboxes.backends.local.process import RunInterruptedError
from skillcull.sandboxes.backends.local.sandbox import (
    LocalSandbox,
    SandboxOptions,
    find_sandbox_error,
    open_local_sandbox,
)
from skillcull.sandboxes.backends.local.scratch import remove_abandoned_directories
from skillcull.sandboxes.cases.case import CanaryTask, EvalCase
from skillcull.sandboxes.errors import FaultError
from skillcull.sandboxes.graders.grade import RunGrade
from skillcull.sandboxes.graders.judge import Judge
from skillcull.sandboxes.runners.case_run import prepare_workspace, run_case
from skillcull.sandboxes.runners.result import RunResult, build_run_result

_NEEDS_DOCKER = "A Harbor task needs its image. Use `--sandbox docker`."
_START_TIMEOUT_SECONDS = 60


def find_local_sandbox_error(agent: SandboxAgent | None) -> str | None:
    """Return why `agent` cannot run locally and how to fix that, or None."""
    if error := find_sandbox_error():
        return f"{error} Alternatively, use `--sandbox docker`."
    try:
        _list_programs(agent)
    except ConfigurationError as missing_client:
        return str(missing_client)
    return None


class LocalRunner:
    """A `TaskRunner` for evaluation cases. `network` applies to the agent's commands."""

    def __init__(self, network: bool = False) -> None:
        self._network = network
        self._stopped = threading.Event()
        self._run_count, self._run_count_changed = 0, threading.Condition()
        self._check_lock = threading.Lock()
        self._checked_views: set[tuple[str, tuple[Path, ...]]] = set()

    def __enter__(self) -> Self:
        remove_abandoned_directories()
        return self

    def __exit__(self, *_: object) -> None:
        """Abort the runs, and wait until their processes and directories are gone."""
        self._stopped.set()
        with self._run_count_changed:
            self._run_count_changed.wait_for(lambda: not self._run_count, timeout=30)

    def find_task_error(self, task: CanaryTask) -> str | None:
        if not isinstance(task, EvalCase):
            return _NEEDS_DOCKER
        if task.setup:
            try:
                with self._open_sandbox(task, None, Arm()) as sandbox:
                    prepare_workspace(sandbox, task, Arm())
            except FaultError as error:
                return to_single_line(str(error))[:800]
        return None

    def check_arm(self, task: CanaryTask, agent: SandboxAgent, arm: Arm) -> list[str]:
        if not isinstance(task, EvalCase):
            raise ConfigurationError(_NEEDS_DOCKER)
        if error := find_local_sandbox_error(agent):
            raise ConfigurationError(error)
        case = _remove_copies(task, arm)
        removed = sorted(task.files.keys() - case.files.keys() - arm.workspace_files.keys())
        hidden_paths = (*arm.hidden_paths, *task.hidden_paths)
        with self._check_lock:
            if (key := (agent.name, hidden_paths)) not in self._checked_views:
                with self._open_sandbox(case, agent, arm) as sandbox:
                    _check_client(sandbox, agent)
                    _check_hidden_paths(sandbox, hidden_paths)
                self._checked_views.add(key)
        if case.setup:
            with self._open_sandbox(case, agent, arm) as sandbox:
                _check_setup(sandbox, case, arm)
        return [
            *(
                f"{path} on this machine"
                for path in arm.hidden_paths
                if arm.tested_skills and os.path.exists(path / "SKILL.md")
            ),
            *(f"{path} in the workspace" for path in removed if path.endswith(".md")),
        ]

    def run_task(
        self, task: CanaryTask, agent: SandboxAgent, arm: Arm, judge: Judge | None = None
    ) -> RunResult:
        if not isinstance(task, EvalCase):
            grade = RunGrade(None, _NEEDS_DOCKER, "sandbox")
            return build_run_result(task, agent, grade, RunTranscript(), 0)
        case = _remove_copies(task, arm)
        return run_case(lambda: self._open_sandbox(case, agent, arm), case, agent, arm, judge)

    @contextmanager
    def _open_sandbox(
        self, case: EvalCase, agent: SandboxAgent | None, arm: Arm
    ) -> Iterator[LocalSandbox]:
        options = SandboxOptions(
            network=self._network,
            hidden_paths=(*arm.hidden_paths, *case.hidden_paths),
            readable_paths=case.readable_paths,
            programs=_list_programs(agent),
            variables=case.variables,
            granted_variables=agent.grants.variables if agent else {},
            skills_directory=(agent or SandboxAgent).home_skills_directory,
            skill_names=tuple(arm.skills),
            tested_skill_names=tuple(arm.tested_skills),
            stopped=self._stopped,
        )
        self._change_run_count(1)
        try:
            if self._stopped.is_set():
                raise RunInterruptedError
            with open_local_sandbox(options) as sandbox:
                install_skills(sandbox.skills_directory, arm.skills)
                yield sandbox
        finally:
            self._change_run_count(-1)

    def _change_run_count(self, change: int) -> None:
        with self._run_count_changed:
            self._run_count += change
            self._run_count_changed.notify_all()


def _list_programs(agent: SandboxAgent | None) -> tuple[Path, ...]:
    return (agent.find_executable(),) if isinstance(agent, CliAgent) else ()


def _remove_copies(case: EvalCase, arm: Arm) -> EvalCase:
    """Return `case` without what `arm` replaces, which its set-up could otherwise commit to git."""
    removed = {*SkillMatcher(arm.tested_skills).find_copies_in_files(case.files)}
    files = {**case.files, **arm.workspace_files}
    return replace(
        case,
        files={
            path: content
            for path, content in files.items()
            if content is not None and path in case.files and path not in removed
        },
    )


def _check_client(sandbox: LocalSandbox, agent: SandboxAgent) -> None:
    """Verify that the client is logged in and starts in the sandbox."""
    if isinstance(agent, CliAgent):
        launch = replace(agent.build_local_launch(sandbox.layout), arguments=["--version"])
        result = sandbox.run_client(agent.find_executable(), launch, "", _START_TIMEOUT_SECONDS)
        if result.exit_code != 0:
            raise ConfigurationError(
                f"`{agent.name} --version` {result.exit_description} in the local sandbox, which "
                f"hides your home directory: {to_single_line(result.output)[-500:]} "
                f"Install it with `npm install -g {agent.package}`, or use `--sandbox docker`."
            )


def _check_hidden_paths(sandbox: LocalSandbox, paths: tuple[Path, ...]) -> None:
    """Verify with a confined command that a sample file of each of `paths` is unreadable."""
    for path in paths:
        sample = path / "SKILL.md" if os.path.isdir(path) else path
        if os.path.isfile(sample):
            result = sandbox.run_command('head -c 1 "$SAMPLE"', 60, {"SAMPLE": str(sample)})
            if result.exit_code == 0 and result.output:
                raise ConfigurationError(
                    f"The local sandbox cannot hide {path}. Move it, or use `--sandbox docker`."
                )


def _check_setup(sandbox: LocalSandbox, case: EvalCase, arm: Arm) -> None:
    prepare_workspace(sandbox, case, arm)
    if copies := SkillMatcher(arm.tested_skills).find_copies_in_files(sandbox.read_files()):
        raise ConfigurationError(
            f"The set-up script of {case.name} puts the tested skill in the workspace "
            f"({copies[0]}), so both arms would have it. Remove that step from the script."
        )
