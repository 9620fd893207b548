"""List and hash the files of a task without following symlinks."""

import hashlib
import os
from pathlib import Path

from skillcull.core.errors import InvalidInputError


def list_tree(directory: Path) -> list[Path]:
    """Return all paths under `directory`, sorted.

    Symlinks are listed but not followed, so that a task cannot include host files.
    """
    if directory.is_symlink():
        raise InvalidInputError(f"{directory} must not be a symlink.")
    levels = os.walk(directory)
    return sorted(
        Path(parent, name)
        for parent, subdirectories, files in levels
        for name in subdirectories + files
    )


def hash_directory(directory: Path) -> str:
    """Return the SHA-256 of the relative paths, file contents and symlink targets."""
    digest = hashlib.sha256()
    for path in list_tree(directory):
        digest.update(os.fsencode(path.relative_to(directory).as_posix()) + b"\0")
        if path.is_symlink():
            digest.update(os.fsencode(path.readlink()) + b"\0")
        elif path.is_file():
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()
