"""Probes candidate commits until enough of them are tasks, with progress output."""

import shutil
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from skillcull.cli.rendering.console import print_stderr
from skillcull.cli.workflows.history_cache import get_history_cache
from skillcull.core.config.home import Home
from skillcull.core.config.settings import load_settings
from skillcull.core.errors import LimitExceededError
from skillcull.core.utils.files import write_atomically
from skillcull.core.utils.text import to_single_line
from skillcull.plugin.verification.lookup import find_verifier
from skillcull.sandboxes.cases.case import CanaryTask, EvalCase
from skillcull.sandboxes.runners.history import TaskSetup, build_history_task, probe_candidate
from skillcull.sandboxes.runners.protocol import SandboxKind, TaskRunner
from skillcull.sandboxes.tasks.history.candidates import Candidate
from skillcull.sandboxes.tasks.history.environments import (
    detect_toolchain,
    list_recipes,
    list_test_commands,
    narrow_to_subproject,
)
from skillcull.sandboxes.tasks.history.prompts import choose_prompt
from skillcull.sandboxes.tasks.history.recipe import create_image_recipe
from skillcull.sandboxes.tasks.history.toolchains.base import LocalEnvironment
from skillcull.sandboxes.tasks.history.verifier import ProbeResult, VerifierSpec

_CANDIDATES_PER_TASK = 3
_SECONDS_PER_TASK = 120
_DEFAULT_TIMEOUT_SECONDS = 300
_MAX_BROKEN_COUNT = 2
"""A setup that has never worked is dropped after failing on this many candidates."""
_MAX_CONSECUTIVE_FAILURES = 4
_REJECTIONS = {
    "passes-before": "its tests pass without the change",
    "fails-after": "its change makes no failing test pass",
    "flaky": "only flaky tests fail without the change",
}


class _NoSetupError(Exception):
    """The candidate's tests cannot be run."""


@dataclass
class HistoryMiner:
    home: Home
    runner: TaskRunner
    sandbox_kind: SandboxKind
    image: str | None
    complete_text: Callable[[str], str] | None
    _working_setups: set[str] = field(default_factory=set)
    _broken_counts: Counter[str] = field(default_factory=Counter)
    _spent_seconds: float = 0
    """Includes the time of cached probes, so that a rerun stops at the same candidate."""

    def mine_tasks(
        self, candidates: Sequence[Candidate], max_task_count: int, directory: Path
    ) -> list[CanaryTask]:
        """Return valid tasks. Each Harbor task is in a new subdirectory of `directory`."""
        candidates = candidates[: _CANDIDATES_PER_TASK * max(max_task_count, 3)]
        max_seconds = _SECONDS_PER_TASK * max(max_task_count, 10)
        tasks: list[CanaryTask] = []
        failure_count = 0
        for number, candidate in enumerate(candidates, 1):
            label = f"[{number}/{len(candidates)}] {candidate.end.commit[:10]} {candidate.subject}"
            print_stderr(to_single_line(label)[:100])
            try:
                outcome, failure_count = self._build_task(candidate, directory), 0
            except (_NoSetupError, LimitExceededError) as error:
                outcome, failure_count = str(error), failure_count + 1
            if isinstance(outcome, str):
                print_stderr(f"  Skipped: {to_single_line(outcome)}")
            else:
                tasks.append(outcome)
                print_stderr(f"  Task {len(tasks)} of at most {max_task_count}.")
            if len(tasks) == max_task_count or failure_count == _MAX_CONSECUTIVE_FAILURES:
                break
            if self._spent_seconds > max_seconds:
                print_stderr(f"Stopped at the limit of {max_seconds // 60} minutes of tests.")
                break
        return tasks

    def _build_task(self, candidate: Candidate, parent: Path) -> CanaryTask | str:
        """Return the task, or the reason why `candidate` is not one."""
        cache_directory = get_history_cache(self.home, candidate.end.project)
        candidate, setups = self._list_setups(candidate)
        setup, probe = self._find_working_setup(candidate, setups, cache_directory)
        if probe.status != "usable":
            return f"{_REJECTIONS[probe.status]}."
        prompt = choose_prompt(candidate, self.complete_text, cache_directory)
        spec, directory = setup.spec._replace(mode="grade", probe=probe), parent / candidate.name
        task = build_history_task(candidate, prompt, spec, setup.environment, directory)
        error = self.runner.find_task_error(task)
        if error or isinstance(task, EvalCase):
            shutil.rmtree(directory)
        return error or task

    def _list_setups(self, candidate: Candidate) -> tuple[Candidate, list[TaskSetup]]:
        """Return `candidate`, which may be narrowed to a subproject, and its setups in order."""
        settings = load_settings(self.home)
        if not find_verifier(settings, candidate.end.project):
            candidate = narrow_to_subproject(candidate)
        candidate.start.check_size()
        verifier = find_verifier(settings, candidate.end.project)
        timeout_seconds = verifier.timeout if verifier else _DEFAULT_TIMEOUT_SECONDS
        toolchain = detect_toolchain(candidate.end, candidate.test_paths + candidate.source_paths)
        commands = list_test_commands(
            candidate.end, toolchain, verifier.verify if verifier else None
        )
        if not commands:
            raise _NoSetupError("no test command was detected; set one with `skillcull verify`.")
        setups = []
        for command in commands:
            spec = VerifierSpec(command, timeout_seconds, "probe")
            if self.sandbox_kind == "local":
                local = toolchain.find_local_environment() if toolchain else LocalEnvironment()
                setups.append(TaskSetup(spec, local))
            elif self.image:
                setups.append(TaskSetup(spec, create_image_recipe(self.image)))
            else:
                recipes = list_recipes(candidate.start, toolchain, command)
                setups += [TaskSetup(spec, recipe) for recipe in recipes]
        if not setups:
            raise _NoSetupError("it has no Dockerfile and no known manifest; pass --image.")
        return candidate, setups

    def _find_working_setup(
        self, candidate: Candidate, setups: list[TaskSetup], cache_directory: Path
    ) -> tuple[TaskSetup, ProbeResult]:
        """Return the first conclusive probe. Raises `_NoSetupError` if every setup is broken."""
        paths = [cache_directory / f"probe-{s.compute_probe_key(candidate)}" for s in setups]
        attempts = [
            (setup, path)
            for setup, path in zip(setups, paths, strict=True)
            if setup.description in self._working_setups
            or self._broken_counts[setup.description] < _MAX_BROKEN_COUNT
        ]
        attempts.sort(
            key=lambda a: (a[0].description not in self._working_setups, not a[1].exists())
        )
        inconclusive, failed_environments = None, []
        for setup, path in attempts:
            if setup.environment in failed_environments:
                self._broken_counts[setup.description] += 1
                continue
            is_known_to_work = setup.description in self._working_setups
            probe = self._probe(candidate, setup, path)
            if probe.status == "usable":
                self._working_setups.add(setup.description)
            if probe.status == "broken":
                self._broken_counts[setup.description] += 1
                failed_environments += [setup.environment] if probe.is_fault else []
                if is_known_to_work:
                    break
            elif probe.status != "fails-after" or is_known_to_work:
                return setup, probe
            else:  # Another setup may have a dependency that this one lacks.
                inconclusive = setup, probe
        if not inconclusive:
            raise _NoSetupError("its tests cannot be run.")
        return inconclusive

    def _probe(self, candidate: Candidate, setup: TaskSetup, cache_path: Path) -> ProbeResult:
        probe = None
        with suppress(OSError, ValueError):
            probe = ProbeResult.model_validate_json(cache_path.read_bytes())
        if not probe:
            print_stderr(f"  Running {to_single_line(setup.description)}")
            probe = probe_candidate(self.runner, candidate, setup)
            if probe.status == "broken":
                cause = probe.detail if probe.is_fault else f"No test passes: {probe.detail[-400:]}"
                print_stderr(f"  {to_single_line(cause)}")
            # Otherwise the environment may be at fault, and the user may repair it.
            is_known_to_work = setup.description in self._working_setups
            if not probe.is_fault and (probe.status != "broken" or is_known_to_work):
                write_atomically(cache_path, probe.model_dump_json(exclude={"detail"}).encode())
        self._spent_seconds += probe.seconds
        return probe
