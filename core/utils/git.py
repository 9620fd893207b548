"""Query a project's state with git, or with the file system outside a repository."""

import os
import re
import subprocess
from itertools import pairwise
from pathlib import Path

MAX_PROJECT_FILE_COUNT = 500_000

# Files that tools generate, in case the project's .gitignore omits them.
_GENERATED_PATH_PATTERN = re.compile(
    r"(^|/)(\.git|\.venv|node_modules|__pycache__|\.\w+_cache|\.hypothesis|\.tox|\.DS_Store"
    r"|\.coverage[^/]*|htmlcov|coverage\.xml|junit[^/]*\.xml|[^/]+\.egg-info|\.gradle|\.nyc_output"
    r"|\.idea|\.claude/settings\.local\.json|\.[^/]+\.sw[op])(/|$)"
)
# Outside a repository no .gitignore identifies build output.
_BUILD_DIRECTORIES = frozenset(("build", "coverage", "dist", "target", "venv"))


def run_git(project: Path, *arguments: str) -> str | None:
    """Return git's standard output, or None if git failed or is not installed."""
    output = read_git_bytes(project, *arguments)
    return None if output is None else os.fsdecode(output)


def read_git_bytes(project: Path, *arguments: str) -> bytes | None:
    try:
        result = subprocess.run(
            ["git", "--no-optional-locks", "-C", project, *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
    except OSError:
        return None
    return None if result.returncode else result.stdout


def read_head(project: Path) -> tuple[str | None, str | None]:
    """Return the commit and the branch of HEAD. Each is None if there is none."""
    output = run_git(project, "rev-parse", "HEAD", "--abbrev-ref", "HEAD")
    if not output:
        return None, None
    commit, branch = output.split()
    return commit, None if branch == "HEAD" else branch


def list_uncommitted_paths(project: Path) -> list[str]:
    """List the paths that differ from HEAD; outside a repository, all files."""
    status = run_git(
        project, "status", "--porcelain", "-z", "--no-renames", "--untracked-files=all"
    )
    paths = (
        _walk_project(project) if status is None else [entry[3:] for entry in status.split("\0")]
    )
    return [path for path in paths if path and not _GENERATED_PATH_PATTERN.search(path)]


def find_history_operation(project: Path, start_commit: str | None) -> str | None:
    """Return the git operation, other than a commit, that moved HEAD from `start_commit`."""
    if not start_commit or read_head(project)[0] == start_commit:
        return None
    reflog = run_git(project, "reflog", "--max-count=1000", "--format=%H %gs") or ""
    entries = [entry.partition(" ")[::2] for entry in reflog.splitlines()]
    for (commit, subject), (previous_commit, _) in pairwise([*entries, ("", "")]):
        if commit == start_commit:
            return None
        is_commit = subject.startswith(("commit:", "commit (amend):", "revert:"))
        if not is_commit and commit != previous_commit:  # a new branch or a stash keeps HEAD
            return re.split("[: ]", subject)[0] or "update-ref"
    is_ancestor = run_git(project, "merge-base", "--is-ancestor", start_commit, "@") == ""
    return None if is_ancestor else "reset"


def get_change_times(project: Path) -> dict[str, int]:
    """Map each path that git does not ignore to its ctime in ns."""
    listing = run_git(project, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    paths = _walk_project(project) if listing is None else listing.split("\0")
    times = {
        path: _read_ctime(project / path)
        for path in paths
        if path and not _GENERATED_PATH_PATTERN.search(path)
    }
    return {path: time_ns for path, time_ns in times.items() if time_ns}


def list_paths_changed_since(project: Path, time_ns: int, commit: str | None) -> list[str]:
    """List the paths changed since `time_ns`, including those deleted since `commit`.

    Comparing timestamps saves the prompt hook from scanning every file.
    """
    changed = [
        path for path, changed_ns in get_change_times(project).items() if changed_ns >= time_ns
    ]
    diff = commit and run_git(project, "diff", "-z", "--name-only", "--diff-filter=D", commit, "--")
    deleted_paths = filter(None, (diff or "").split("\0"))
    return changed + [path for path in deleted_paths if get_change_time(project / path) >= time_ns]


def get_change_time(path: Path) -> int:
    """Return the ctime of `path` in ns; if it was deleted, that of its nearest ancestor."""
    return next(filter(None, map(_read_ctime, (path, *path.parents))))


def _read_ctime(path: Path) -> int:
    """Return 0 if `path` does not exist."""
    try:
        stat = path.lstat()
    except OSError:
        return 0
    return stat.st_mtime_ns if os.name == "nt" else stat.st_ctime_ns


def _walk_project(project: Path) -> list[str]:
    paths: list[str] = []
    for directory, subdirectories, filenames in os.walk(project):
        subdirectories[:] = [
            name
            for name in subdirectories
            if not (_GENERATED_PATH_PATTERN.search(name) or name in _BUILD_DIRECTORIES)
        ]
        paths += (Path(directory, name).relative_to(project).as_posix() for name in filenames)
        if len(paths) > MAX_PROJECT_FILE_COUNT:
            raise OSError(
                f"{project} is not a git repository, and has over {MAX_PROJECT_FILE_COUNT:,} files"
            )
    return paths
