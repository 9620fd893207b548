"""Snapshots of a working tree: a commit, plus the content of each file that differs from it.

Nothing here writes to the project or its repository.
"""

import hashlib
import json
import os
import re
import stat
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from skillcull.core.config.home import Home
from skillcull.core.redaction.redactor import find_likely_secrets
from skillcull.core.utils import git
from skillcull.core.utils.files import write_atomically
from skillcull.core.utils.hashing import compute_digest
from skillcull.core.utils.text import decode_text, is_binary
from skillcull.plugin.verification.storage import get_project_directory

MAX_FILE_COUNT = 20_000
MAX_FILE_BYTES = 5 * 2**20
MAX_TOTAL_BYTES = 200 * 2**20

SUBMODULE_MODE = "160000"
SYMLINK_MODE, EXECUTABLE_MODE, _FILE_MODE = "120000", "100755", "100644"

_CREDENTIAL_FILE = re.compile(
    r"(^|/)(\.env[^/]*|\.(npmrc|netrc|pypirc)|id_[a-z0-9]+|[^/]*\.(env|pem|key|p12|pfx|tfvars)"
    r"|[^/]*(credentials|secrets?)(\.(json|ya?ml|toml))?)$"
)


class SnapshotError(Exception):
    """The state of the working tree could not be captured."""


class Entry(NamedTuple):
    """A file in a snapshot. Do not rename it: stored results' file names hash its repr."""

    mode: str
    object_id: str
    """A git blob hash, so that committing a file does not change its entry."""


class ProjectSnapshot:
    def __init__(
        self, home: Home, project: Path, commit: str | None, uncommitted: dict[str, Entry | None]
    ) -> None:
        """`uncommitted` maps a deleted path to None."""
        self.project, self.commit, self.uncommitted = project, commit, uncommitted
        self._directory = get_project_directory(home, project)

    @cached_property
    def entries(self) -> dict[str, Entry]:
        tree = git.run_git(self.project, "ls-tree", "-rz", self.commit) if self.commit else ""
        if tree is None:
            raise SnapshotError(f"the repository no longer has commit {self.commit}.")
        entries: dict[str, Entry | None] = {}
        for line in filter(None, tree.split("\0")):
            header, _, path = line.partition("\t")
            mode, _, object_id = header.split()
            entries[path] = Entry(mode, object_id)
        return {path: entry for path, entry in (entries | self.uncommitted).items() if entry}

    def compute_fingerprint(self) -> str:
        return compute_digest(sorted(self.entries.items()), length=32)

    def has_file(self, path: str) -> bool:
        return path in self.entries

    def read_file(self, path: str) -> bytes | None:
        """Return None for an absent file, a submodule, or content that was not stored."""
        if not (entry := self.entries.get(path)):
            return None
        if path not in self.uncommitted:
            conversion = "blob" if entry.mode == SYMLINK_MODE else "--filters"
            name = f"{self.commit}:{path}"
            return git.read_git_bytes(self.project, "cat-file", conversion, name)
        stored = self._directory / f"{entry.object_id}.blob"
        if stored.exists():
            return stored.read_bytes()
        file = self.project / path
        current, content = _read_entry(file, file.lstat()) if file.is_file() else (None, None)
        return content if current == entry else None

    def require_file(self, path: str) -> bytes:
        if (content := self.read_file(path)) is None:
            raise SnapshotError(f"{path} was not saved: it is too large, or holds a secret.")
        return content

    def list_changed_paths(self, other: "ProjectSnapshot") -> list[str]:
        return sorted({path for path, _ in self.entries.items() ^ other.entries.items()})


class WorkingTree(ProjectSnapshot):
    """Reads the project's current files, and stores nothing."""

    def __init__(self, home: Home, project: Path) -> None:
        super().__init__(home, project, None, {})

    def has_file(self, path: str) -> bool:
        return os.path.isfile(self.project / path)

    def read_file(self, path: str) -> bytes | None:
        file = self.project / path
        is_readable = self.has_file(path) and file.stat().st_size <= MAX_FILE_BYTES
        return file.read_bytes() if is_readable else None


def take_snapshot(
    home: Home, project: Path, commit: str | None, time_ns: int | None = None
) -> ProjectSnapshot:
    """Capture the files of `project` that differ from `commit`, which must be its HEAD.

    Raises:
        SnapshotError: A size limit was exceeded, or a file changed after `time_ns`.
    """
    paths = git.list_uncommitted_paths(project)
    if len(paths) > MAX_FILE_COUNT:
        raise SnapshotError(f"the project has over {MAX_FILE_COUNT:,} uncommitted files.")
    contents: dict[str, bytes] = {}
    uncommitted: dict[str, Entry | None] = {}
    total_bytes = 0
    for path in paths:
        try:
            status = (project / path).lstat()
        except (FileNotFoundError, NotADirectoryError):
            uncommitted[path] = None
            continue
        total_bytes += status.st_size if status.st_size <= MAX_FILE_BYTES else 0
        if total_bytes > MAX_TOTAL_BYTES:
            raise SnapshotError(f"uncommitted files exceed {MAX_TOTAL_BYTES >> 20} MB.")
        if stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode):
            entry, content = _read_entry(project / path, status)
            uncommitted[path] = entry
            if content is not None:
                contents[entry.object_id] = content
    for path in uncommitted:
        if time_ns and git.get_change_time(project / path) > time_ns:
            raise SnapshotError(f"{path} changed before its initial content was saved.")
    # Scanning for secrets is slow, so it starts only when every file has been read.
    for object_id, content in contents.items():
        _store_content(get_project_directory(home, project) / f"{object_id}.blob", content)
    return ProjectSnapshot(home, project, commit, uncommitted)


def save_start_snapshot(
    home: Home, project: Path, commit: str | None, episode: str, start_ns: int
) -> None:
    """Save the snapshot, or the error if a file changed after `start_ns` and before it was read."""
    record: dict[str, object]
    try:
        snapshot = take_snapshot(home, project, commit, start_ns)
        record = {"commit": commit, "uncommitted": snapshot.uncommitted}
    except (SnapshotError, OSError) as error:
        record = {"error": str(error)}
    write_atomically(_get_snapshot_path(home, project, episode), json.dumps(record).encode())


def load_start_snapshot(home: Home, project: Path, episode: str) -> ProjectSnapshot:
    try:
        record = json.loads(_get_snapshot_path(home, project, episode).read_bytes())
    except FileNotFoundError:
        raise SnapshotError("no snapshot was taken when the episode began.") from None
    if "error" in record:
        raise SnapshotError(record["error"])
    uncommitted = {path: entry and Entry(*entry) for path, entry in record["uncommitted"].items()}
    return ProjectSnapshot(home, project, record["commit"], uncommitted)


def _get_snapshot_path(home: Home, project: Path, episode: str) -> Path:
    return get_project_directory(home, project) / f"{episode}.snapshot"


def _read_entry(path: Path, status: os.stat_result) -> tuple[Entry, bytes | None]:
    is_symlink = stat.S_ISLNK(status.st_mode)
    file_mode = EXECUTABLE_MODE if status.st_mode & stat.S_IXUSR else _FILE_MODE
    mode = SYMLINK_MODE if is_symlink else file_mode
    is_withheld = status.st_size > MAX_FILE_BYTES or _CREDENTIAL_FILE.search(path.name)
    if is_withheld or not (is_symlink or os.access(path, os.R_OK)):
        return Entry(mode, compute_digest(status.st_size, status.st_mtime_ns)), None
    content = os.fsencode(os.readlink(path)) if is_symlink else path.read_bytes()
    header = b"blob %d\0" % len(content)
    object_id = hashlib.sha1(header + content, usedforsecurity=False).hexdigest()
    return Entry(mode, object_id), content


def _store_content(path: Path, content: bytes) -> None:
    try:
        os.utime(path)  # postpones its expiry
    except FileNotFoundError:
        if is_binary(content) or not find_likely_secrets(decode_text(content)):
            write_atomically(path, content)
