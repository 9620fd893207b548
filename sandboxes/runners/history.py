"""Build a task from a commit for either sandbox, and probe its tests."""

import os
import shlex
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from skillcull.core.utils.cache import get_file_stamp
from skillcull.core.utils.git import run_git
from skillcull.core.utils.hashing import compute_digest
from skillcull.sandboxes.agents.command import CommandAgent
from skillcull.sandboxes.arm import Arm
from skillcull.sandboxes.cases.case import CanaryTask, EvalCase, SetupScript
from skillcull.sandboxes.cases.checks import ScriptCheck
from skillcull.sandboxes.runners.protocol import TaskRunner
from skillcull.sandboxes.tasks.file_tree import hash_directory, list_tree
from skillcull.sandboxes.tasks.history.candidates import Candidate
from skillcull.sandboxes.tasks.history.prompts import TaskPrompt
from skillcull.sandboxes.tasks.history.recipe import ImageRecipe
from skillcull.sandboxes.tasks.history.task_writer import (
    AGENT_TIMEOUT_SECONDS,
    stage_tests,
    write_task,
)
from skillcull.sandboxes.tasks.history.toolchains.base import LocalEnvironment
from skillcull.sandboxes.tasks.history.verifier import (
    ProbeResult,
    VerifierSpec,
    build_verifier_script,
    parse_probe,
)
from skillcull.sandboxes.tasks.loader import load_tasks

_SETUP_PATH = ".skillcull-setup.sh"
# A test runner would collect the staged tests if they stayed in the workspace.
_CHECK_TEMPLATE = """\
staging=$(mktemp -d)/tests && mv {directory} "$staging" || exit
(cd "$staging" && . ./restore.sh) && . "$staging/verifier.sh" && verify_task
"""


@dataclass(frozen=True)
class TaskSetup:
    """One way to run a project's tests."""

    spec: VerifierSpec
    environment: ImageRecipe | LocalEnvironment

    @property
    def description(self) -> str:
        if isinstance(self.environment, ImageRecipe):
            return f"`{self.spec.command}` in an image from {self.environment.origin}"
        return f"`{self.spec.command}` in the local sandbox"

    def compute_probe_key(self, candidate: Candidate) -> str:
        """Return a digest of everything that the result of a probe depends on."""
        stamps: list[object] = []
        if isinstance(self.environment, LocalEnvironment):
            for path in self.environment.readable_paths:  # Installing a package changes these.
                stamps += map(get_file_stamp, [path, *sorted(path.glob("lib/*/site-packages"))])
        script = build_verifier_script(self.spec, (), ())
        return compute_digest(
            candidate.start, candidate.end, script, self.environment, stamps, length=32
        )


def build_history_task(
    candidate: Candidate,
    prompt: TaskPrompt,
    spec: VerifierSpec,
    environment: ImageRecipe | LocalEnvironment,
    directory: Path,
) -> CanaryTask:
    """Return a Harbor task for an image, or else a case. Both write to the new `directory`."""
    if isinstance(environment, LocalEnvironment):
        return _build_case(candidate, prompt, spec, environment, directory)
    write_task(candidate.start, candidate.end, prompt, spec, environment, directory)
    return load_tasks(directory)[0]


def probe_candidate(runner: TaskRunner, candidate: Candidate, setup: TaskSetup) -> ProbeResult:
    """Run the candidate's tests before and after its solution, in one sandbox."""
    start_time = time.monotonic()
    prompt = TaskPrompt("Do nothing.", "commit-message")
    with tempfile.TemporaryDirectory(prefix="skillcull-probe-") as parent:
        directory = Path(parent, candidate.name)
        task = build_history_task(candidate, prompt, setup.spec, setup.environment, directory)
        run = runner.run_task(task, CommandAgent(name="idle", command=":"), Arm())
    result = parse_probe(run.verifier_output or run.detail)
    result.seconds, result.is_fault = time.monotonic() - start_time, bool(run.fault)
    return result


def _build_case(
    candidate: Candidate,
    prompt: TaskPrompt,
    spec: VerifierSpec,
    environment: LocalEnvironment,
    directory: Path,
) -> EvalCase:
    start = candidate.start
    start.export_files(start.paths, directory / "repository")
    script = stage_tests(start, candidate.end, spec, directory / "tests")
    digest = compute_digest(hash_directory(directory), prompt, script, environment, length=64)
    files, restore_script = _pack_directory(directory / "repository")
    for path, target in environment.symlinks.items():
        if path not in start.paths:
            restore_script += _format_symlink(path, target)
    test_files, restore_tests_script = _pack_directory(directory / "tests")
    test_files["restore.sh"] = os.fsencode(restore_tests_script)
    test_files["verifier.sh"] = os.fsencode(script)
    staging_name = f".skillcull-{digest[:16]}"
    check = ScriptCheck(
        name="The project's tests pass",
        command=_CHECK_TEMPLATE.format(directory=staging_name),
        files={f"{staging_name}/{path}": content for path, content in test_files.items()},
        timeout_seconds=spec.total_timeout_seconds,
    )
    return EvalCase(
        name=candidate.name,
        instruction=prompt.text,
        digest=digest,
        checks=(check,),
        files=files,
        setup=SetupScript(
            f"sh {_SETUP_PATH}; rm {_SETUP_PATH}", {_SETUP_PATH: os.fsencode(restore_script)}
        ),
        origin="model-written" if prompt.source == "model-written" else "history",
        agent_timeout_seconds=AGENT_TIMEOUT_SECONDS,
        variables=environment.variables,
        hidden_paths=(
            *_list_checkouts(start.project),
            *(path for path in environment.hidden_paths if path.exists()),
        ),
        readable_paths=tuple(path for path in environment.readable_paths if path.exists()),
    )


def _pack_directory(directory: Path) -> tuple[dict[str, bytes], str]:
    """Return the regular files, and a script that restores symlinks and executable bits."""
    files, script = {}, ":\n"
    for path in list_tree(directory):
        name = path.relative_to(directory).as_posix()
        if path.is_symlink():
            script += _format_symlink(name, str(path.readlink()))
        elif path.is_file():
            files[name] = path.read_bytes()
            if path.stat().st_mode & 0o100:  # The runner may have removed a skill's script.
                script += f"chmod +x {shlex.quote(f'./{name}')} 2>/dev/null || :\n"
    return files, script


def _format_symlink(path: str, target: str) -> str:
    parent = shlex.quote(f"./{os.path.dirname(path)}")
    link_arguments = shlex.join([target, path])
    return f"[ -d {parent} ] || mkdir -p {parent}; ln -s -- {link_arguments}\n"


def _list_checkouts(project: Path) -> list[Path]:
    """Return every work tree of the repository and its git directory, which hold the solution."""
    listing = run_git(project, "worktree", "list", "--porcelain") or ""
    paths = [line[9:] for line in listing.splitlines() if line.startswith("worktree ")]
    paths += (
        run_git(project, "rev-parse", "--show-toplevel", "--git-common-dir") or ""
    ).splitlines()
    return sorted({(project / path).resolve() for path in paths})
