"""Create owner-only files and directories, and write files atomically."""

import os
from pathlib import Path

PRIVATE_FILE_MODE = 0o600
PRIVATE_DIRECTORY_MODE = 0o700


def create_private_directory(path: Path) -> None:
    """Like `mkdir -p`, but every directory that it creates has the mode 700."""
    if not path.is_dir():
        create_private_directory(path.parent)
        path.mkdir(PRIVATE_DIRECTORY_MODE, exist_ok=True)


def create_private_file(path: Path) -> None:
    """Create an empty file of mode 600, before a library creates it with the default mode."""
    if not path.exists():
        create_private_directory(path.parent)
        path.touch(PRIVATE_FILE_MODE)


def write_atomically(
    path: Path, content: bytes, mode: int = PRIVATE_FILE_MODE, *, durable: bool = False
) -> None:
    """Write a temporary file and rename it to `path`. With `durable`, fsync it first."""
    create_private_directory(path.parent)
    temporary_path = path.with_name(f".{path.name}.{os.urandom(4).hex()}.tmp")
    try:
        with open(
            temporary_path, "xb", opener=lambda name, flags: os.open(name, flags, mode)
        ) as file:
            file.write(content)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)
