"""Read files as they were at a git ref."""

from pathlib import Path

from skillcull.core.errors import ExternalServiceError
from skillcull.core.library.discovery.scanner import IGNORED_NAME_PATTERN, MAX_FILE_BYTES, MAX_FILES
from skillcull.core.utils.git import read_git_bytes, run_git


def resolve_commit(directory: Path, ref: str) -> str | None:
    """Return the commit of `ref`, or None if there is none or `directory` is not in git."""
    output = run_git(directory, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")
    return output.strip() if output else None


def read_files_at_commit(directory: Path, commit: str, path: str = ".") -> dict[str, bytes]:
    """Return the regular files at or below `path`, relative to `directory`, as a scan would."""
    arguments = ("--literal-pathspecs", "ls-tree", "-r", "-z", "--long", commit, "--", path)
    files = {}
    for entry in (run_git(directory, *arguments) or "").split("\0")[:-1][:MAX_FILES]:
        metadata, _, name = entry.partition("\t")
        mode, _, blob, size = metadata.split()
        is_ignored = any(map(IGNORED_NAME_PATTERN.fullmatch, name.split("/")))
        if mode.startswith("100") and not is_ignored and int(size) <= MAX_FILE_BYTES:
            if (content := read_git_bytes(directory, "cat-file", "blob", blob)) is None:
                raise ExternalServiceError(f"git cannot read {name} at {commit}.")
            files[name] = content
    return files
