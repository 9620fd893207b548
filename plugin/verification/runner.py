"""Run the verify command in the project, or in a temporary copy restored to a snapshot."""

import os
import re
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from skillcull.core.config.home import Home
from skillcull.core.config.settings import VerifierSettings
from skillcull.core.models.ungraded import UngradedError, UngradedReason
from skillcull.core.utils import git
from skillcull.core.utils.text import decode_text
from skillcull.plugin.transcripts.summaries import parse_test_summary
from skillcull.plugin.verification.snapshots import (
    EXECUTABLE_MODE,
    SUBMODULE_MODE,
    SYMLINK_MODE,
    ProjectSnapshot,
    SnapshotError,
    take_snapshot,
)

MAX_COPY_BYTES = 4 * 2**30

_NOT_EXECUTED_CODES = (126, 127)
_OUTPUT_TAIL_BYTES = 8192
_FAILURE_COUNT = re.compile(
    r"(\d+) (?:fail|error)|(?:failures|errors|failed|fail)(?:=|: +| )(\d+)", re.IGNORECASE
)


class VerifyCommandResult(NamedTuple):
    exit_code: int
    failure_count: int | None
    """Parsed from the test runner's summary line, or None without one."""

    @property
    def passed(self) -> bool:
        return self.exit_code == 0


def run_in_project(verifier: VerifierSettings, project: Path, stop_ns: int) -> VerifyCommandResult:
    """Run the verify command in `project`.

    Raises:
        UngradedError: A file changed after `stop_ns`, or the command did not run to completion.
    """
    before = git.get_change_times(project)
    _require_unchanged(path for path, time_ns in before.items() if time_ns > stop_ns)
    result = _run_command(verifier.verify, verifier.timeout, project, os.environ)
    after = git.get_change_times(project)
    _require_unchanged(path for path, _ in before.items() ^ after.items())
    if result.exit_code in _NOT_EXECUTED_CODES:
        detail = f"the command could not run (exit code {result.exit_code})."
        raise UngradedError(UngradedReason.INVALID_RUN, detail)
    return result


def run_in_copy(
    home: Home,
    verifier: VerifierSettings,
    snapshot: ProjectSnapshot,
    overrides: Mapping[str, ProjectSnapshot],
) -> VerifyCommandResult:
    """Run on the files of `snapshot`, except that each path in `overrides` has its own source."""
    project = snapshot.project
    with tempfile.TemporaryDirectory(prefix="skillcull-", ignore_cleanup_errors=True) as parent:
        copy = Path(parent).resolve() / project.name
        _copy_project(home, project, copy)
        current = take_snapshot(home, project, git.read_head(project)[0])
        _restore_files(copy, dict.fromkeys(snapshot.list_changed_paths(current), snapshot))
        _restore_files(copy, overrides)
        if snapshot.commit:
            _create_repository(project, snapshot.commit, copy)
        # Absolute paths and editable installs would otherwise resolve to the project itself.
        project_path = re.compile(re.escape(str(project)) + r"(?![\w.-])")
        command, python_path = (
            project_path.sub(lambda _: str(copy), text)
            for text in (verifier.verify, os.environ.get("PYTHONPATH", ""))
        )
        import_paths = filter(None, (python_path, *map(str, _list_import_roots(copy))))
        variables = {"PYTHONPATH": os.pathsep.join(import_paths), "UV_NO_SYNC": "1"}
        return _run_command(command, verifier.timeout, copy, os.environ | variables)


def _require_unchanged(changed_paths: Iterable[str]) -> None:
    if path := min(changed_paths, default=None):
        raise UngradedError(
            UngradedReason.INVALID_RUN,
            f"{path} changed after the agent stopped. If the command itself writes that file, "
            "add it to .gitignore.",
        )


def _run_command(
    command: str, timeout: float, directory: Path, environment: Mapping[str, str]
) -> VerifyCommandResult:
    with (
        tempfile.TemporaryFile() as output,
        subprocess.Popen(
            command,
            shell=True,
            cwd=directory,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        ) as process,
    ):
        try:
            exit_code = process.wait(timeout)
        except subprocess.TimeoutExpired:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            detail = f"the command exceeded its timeout of {timeout:g} seconds."
            raise UngradedError(UngradedReason.INVALID_RUN, detail) from None
        output.seek(max(0, output.seek(0, os.SEEK_END) - _OUTPUT_TAIL_BYTES))
        summary = parse_test_summary(decode_text(output.read()))
    if exit_code < 0 or exit_code - 128 in (signal.SIGINT, signal.SIGKILL, signal.SIGTERM):
        raise UngradedError(
            UngradedReason.INVALID_RUN, f"the command was killed (exit code {exit_code})."
        )
    counts = _FAILURE_COUNT.findall(summary.line) if summary else []
    return VerifyCommandResult(exit_code, sum(int(a or b) for a, b in counts) if counts else None)


def _copy_project(home: Home, project: Path, copy: Path) -> None:
    """Include ignored files such as dependencies. Links to them would let a run modify them."""
    limit = min(MAX_COPY_BYTES, shutil.disk_usage(copy.parent).free // 2)
    total_bytes = 0
    files = []
    for directory, subdirectories, names in os.walk(project):
        parent = Path(directory)
        excluded = {name for name in subdirectories if _is_cache(parent / name)} | {".git"}
        excluded |= {path.name for path in (home.path, copy.parent) if path.parent == parent}
        subdirectories[:] = [name for name in subdirectories if name not in excluded]
        for path in (parent / name for name in (*subdirectories, *names) if name not in excluded):
            files.append(path)
            with suppress(FileNotFoundError):
                total_bytes += path.lstat().st_size
        if total_bytes > limit:
            raise SnapshotError(f"a temporary copy of the project would exceed {limit >> 20} MB.")
    copy.mkdir()
    for path in files:
        target = copy / path.relative_to(project)
        if path.is_symlink():
            link = Path(os.readlink(path))
            is_internal = link.is_relative_to(project)
            target.symlink_to(copy / link.relative_to(project) if is_internal else link)
        elif path.is_dir():
            target.mkdir()
        elif path.is_file():
            with suppress(FileNotFoundError, PermissionError):
                shutil.copy2(path, target)


def _is_cache(directory: Path) -> bool:
    if directory.name == "__pycache__":  # bytecode is validated only by size and whole seconds
        return True
    is_tagged = os.path.exists(directory / "CACHEDIR.TAG")
    return is_tagged and not os.path.exists(directory / "pyvenv.cfg")


def _restore_files(copy: Path, sources: Mapping[str, ProjectSnapshot]) -> None:
    for path, snapshot in sorted(sources.items(), key=lambda item: item[0] in item[1].entries):
        target = copy / path
        entry = snapshot.entries.get(path)
        is_submodule = entry and entry.mode == SUBMODULE_MODE
        if is_submodule or not target.parent.resolve().is_relative_to(copy):
            continue
        if target.is_dir() and not target.is_symlink():
            shutil.rmtree(target)
        elif os.path.lexists(target):
            target.unlink()
        if entry:
            content = snapshot.require_file(path)
            target.parent.mkdir(parents=True, exist_ok=True)
            if entry.mode == SYMLINK_MODE:
                target.symlink_to(os.fsdecode(content))
            else:
                target.write_bytes(content)
                target.chmod(0o755 if entry.mode == EXECUTABLE_MODE else 0o644)


def _create_repository(project: Path, commit: str, copy: Path) -> None:
    """Give the copy its own index and refs, for commands that call git."""
    clone = copy.with_name(f"{copy.name}.clone")
    arguments = ("clone", "--shared", "--no-checkout", str(project), str(clone))
    if git.run_git(copy.parent, *arguments) is not None:
        (clone / ".git").rename(copy / ".git")
        git.run_git(copy, "remote", "remove", "origin")
        git.run_git(copy, "reset", "--quiet", commit)


def _list_import_roots(copy: Path) -> list[Path]:
    has_package = any((copy / name).exists() for name in ("pyproject.toml", "setup.py"))
    return [root for root in (copy / "src", copy) if has_package and root.is_dir()]
