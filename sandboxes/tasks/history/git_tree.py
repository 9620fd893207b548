"""Read and export the files of a commit, without its history."""

import os
import subprocess
import tempfile
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from skillcull.core.errors import ExternalServiceError, LimitExceededError, NotFoundError
from skillcull.core.utils.git import read_git_bytes, run_git
from skillcull.core.utils.text import decode_text

MAX_TREE_BYTES = 2**29

_DIFF_ARGUMENTS = ("diff", "-z", "--name-only", "--no-renames", "--relative", "--ignore-submodules")


@dataclass(frozen=True)
class GitTree:
    """The files of `commit` below `project`, which may be a subdirectory of the repository."""

    project: Path
    commit: str

    @classmethod
    def from_revision(cls, project: Path, revision: str) -> Self:
        """Raises `NotFoundError` if the repository or `revision` does not exist."""
        if not run_git(project, "rev-parse", "--git-dir"):
            raise NotFoundError(f"{project} is not a git repository, or git is not installed.")
        commit = run_git(
            project, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}"
        )
        if not commit:
            raise NotFoundError(f"{project} no longer has the commit {revision}.")
        return cls(project, commit.strip())

    @cached_property
    def paths(self) -> dict[str, int]:
        """The size in bytes of each file, by relative path."""
        entries = (
            entry.split("\t", 1) for entry in self._list("ls-tree", "-r", "-z", "-l", self.commit)
        )
        return {path: int(fields.split()[3].replace("-", "0")) for fields, path in entries}

    def check_size(self) -> None:
        if sum(self.paths.values()) > MAX_TREE_BYTES:
            raise LimitExceededError(f"The commit has over {MAX_TREE_BYTES >> 20} MB of files.")

    def list_changed_paths(self, end: "GitTree", diff_filter: str = "") -> list[str]:
        options = [f"--diff-filter={diff_filter}"] if diff_filter else []
        return self._list(*_DIFF_ARGUMENTS, *options, self.commit, end.commit, "--")

    def read_bytes(self, path: str) -> bytes:
        """Return b"" if `path` does not exist."""
        if path not in self.paths:
            return b""
        return read_git_bytes(self.project, "cat-file", "blob", f"{self.commit}:./{path}") or b""

    def read_text(self, path: str) -> str:
        return decode_text(content) if (content := self.read_bytes(path)) else ""

    def read_toml(self, path: str) -> dict[str, Any]:
        """Return {} if `path` is missing or malformed."""
        try:
            return tomllib.loads(self.read_text(path))
        except (tomllib.TOMLDecodeError, RecursionError):
            return {}

    def export_files(self, paths: Iterable[str], directory: Path) -> None:
        """Export through a temporary index: `git archive` omits `export-ignore` files."""
        directory.mkdir(parents=True, exist_ok=True)
        root = (run_git(self.project, "rev-parse", "--show-toplevel") or "").removesuffix("\n")
        path_list = os.fsencode("".join(f"{path}\0" for path in paths))
        prefix_option = f"--prefix={directory.absolute()}/"
        with tempfile.TemporaryDirectory() as temporary_directory:
            variables = os.environ | {"GIT_INDEX_FILE": f"{temporary_directory}/index"}
            for arguments in (
                [str(self.project), "read-tree", "--no-sparse-checkout", f"{self.commit}:./"],
                [root, "checkout-index", "-z", "--stdin", prefix_option],
            ):
                process = subprocess.run(
                    ["git", "-C", *arguments], input=path_list, env=variables, capture_output=True
                )
                if process.returncode:
                    raise ExternalServiceError(
                        f"git cannot export {self.commit}: {os.fsdecode(process.stderr)}"
                    )

    def _list(self, *arguments: str) -> list[str]:
        return list(filter(None, (run_git(self.project, *arguments) or "").split("\0")))


def get_field(document: Any, *keys: str) -> Any:
    """Return the value at `keys` in a parsed manifest, or None."""
    for key in keys:
        document = document.get(key) if isinstance(document, dict) else None
    return document
