"""Create, fill, read and remove the scratch directory of a local run."""

import fcntl
import os
import shutil
import stat
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from skillcull.sandboxes.backends.docker.workspace_files import (
    MAX_FILE_BYTES,
    MAX_FILE_COUNT,
    MAX_TOTAL_BYTES,
    resolve_workspace_path,
)

# Not TMPDIR: clients load instruction files from its parents, and a socket's path must be short.
_PARENT_DIRECTORY = Path("/tmp")
_PREFIX = "scratch-"
_LOCK_NAME = "skillcull.lock"
_MIN_ABANDONED_SECONDS = 60
_DEPENDENCY_DIRECTORIES = {".git", ".venv", "venv", "node_modules", "target", "__pycache__"}


@contextmanager
def create_scratch_directory() -> Iterator[Path]:
    directory = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=_PARENT_DIRECTORY)).resolve()
    with (directory / _LOCK_NAME).open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield directory
        finally:
            _remove_scratch_directory(directory)


def remove_abandoned_directories() -> None:
    """Remove this user's scratch directories that a killed skillcull process left."""
    for directory in _PARENT_DIRECTORY.glob(f"{_PREFIX}*"):
        with suppress(OSError):
            status = directory.lstat()
            if status.st_uid == os.geteuid() and stat.S_ISDIR(status.st_mode):
                with (directory / _LOCK_NAME).open() as lock:
                    # A new lock file may not be locked yet.
                    if time.time() - os.fstat(lock.fileno()).st_mtime > _MIN_ABANDONED_SECONDS:
                        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                        _remove_scratch_directory(directory)


def write_files(root: Path, files: Mapping[str, bytes | None]) -> None:
    """Write or remove `files`, replacing any symlink. No confined process may be running."""
    directories = {root}
    for relative_path, content in files.items():
        path = Path(resolve_workspace_path(str(root), relative_path))
        missing = [parent for parent in reversed(path.parents) if root in parent.parents]
        for parent in (parent for parent in missing if parent not in directories):
            if parent.is_symlink() or not parent.is_dir():
                if content is None:
                    break
                parent.unlink(missing_ok=True)
                parent.mkdir()
            parent.chmod(0o755)
            directories.add(parent)
        else:
            if path in directories:
                directories = {other for other in directories if not other.is_relative_to(path)}
            _remove_path(path)
            if content is not None:
                path.write_bytes(content)
                path.chmod(0o755 if content.startswith((b"#!", b"\x7fELF")) else 0o644)


def read_files(root: Path) -> dict[str, bytes]:
    """Return the regular files under `root`. One past a size limit has empty content."""
    files: dict[str, bytes] = {}
    free_bytes = MAX_TOTAL_BYTES
    for path in _iter_files(root):
        with suppress(OSError):
            is_readable = path.lstat().st_size <= min(MAX_FILE_BYTES, free_bytes)
            content = path.read_bytes() if is_readable else b""
            files[path.relative_to(root).as_posix()] = content
            free_bytes -= len(content)
        if len(files) >= MAX_FILE_COUNT:
            break
    return files


def _iter_files(root: Path) -> Iterator[Path]:
    """Yield regular files without following symlinks, those of dependency directories last."""
    pending, deferred = [root], list[Path]()
    while pending or deferred:
        with suppress(OSError), os.scandir((pending or deferred).pop()) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    is_dependency = entry.name in _DEPENDENCY_DIRECTORIES
                    (deferred if is_dependency else pending).append(Path(entry))
                elif entry.is_file(follow_symlinks=False):
                    yield Path(entry)


def _remove_scratch_directory(directory: Path) -> None:
    # Processes die shortly after their sandbox, and may write until then. The lock file goes
    # last, so that a later run finishes an interrupted removal.
    for delay_seconds in (0, 0.1, 1):
        time.sleep(delay_seconds)
        with suppress(OSError, RecursionError):
            for path in sorted(directory.iterdir(), key=lambda path: path.name == _LOCK_NAME):
                _remove_path(path)
            directory.rmdir()
            return


def _remove_path(path: Path) -> None:
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    try:
        shutil.rmtree(path)
    except PermissionError:  # Go's module cache, for example, is read-only.
        path.chmod(0o700)
        for parent, names, _ in os.walk(path):
            for child in (Path(parent, name) for name in names):
                if not child.is_symlink():
                    child.chmod(0o700)
        shutil.rmtree(path)
