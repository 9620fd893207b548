"""Transfer the files of a container's working directory as tar archives."""

import posixpath
import tarfile
from collections.abc import Iterable, Mapping
from pathlib import PurePosixPath
from typing import IO

from skillcull.core.errors import InvalidInputError
from skillcull.sandboxes.backends.docker.archive import TarArchive

MAX_FILE_BYTES = 2**24
MAX_TOTAL_BYTES = 2**27
MAX_FILE_COUNT = 50_000


def resolve_workspace_path(workdir: str, relative_path: str) -> str:
    """Return the absolute path. Raises `InvalidInputError` if it is not under `workdir`."""
    path = PurePosixPath(relative_path)
    if path.is_absolute() or not path.parts or ".." in path.parts or "\0" in relative_path:
        raise InvalidInputError(f"{relative_path!r} is not a relative path within the workspace.")
    return posixpath.join(workdir, *path.parts)


def list_parent_directories(workdir: str, paths: Iterable[str]) -> list[str]:
    """Return the directories between `workdir` and the absolute `paths`, parents first."""
    parents = {parent for path in paths for parent in PurePosixPath(path).parents}
    return sorted(str(parent) for parent in parents if PurePosixPath(workdir) in parent.parents)


def build_workspace_archive(directories: Iterable[str], files: Mapping[str, bytes]) -> TarArchive:
    """Return an archive of `files`, by absolute path, that replaces each of `directories`."""
    archive = TarArchive()
    for directory in directories:
        archive.add_empty_directory(directory)
    for path, content in files.items():
        archive.add_file(path, content, 0o777 if content.startswith(b"#!") else 0o666)
    return archive


def read_workspace_archive(stream: IO[bytes]) -> dict[str, bytes]:
    """Return the regular files of the engine's archive of one directory, by relative path.

    A file over `MAX_FILE_BYTES`, or past `MAX_TOTAL_BYTES`, is listed with empty content.
    """
    files: dict[str, bytes] = {}
    free_bytes = MAX_TOTAL_BYTES
    with tarfile.open(fileobj=stream, mode="r|", bufsize=2**16) as tar:
        for entry in tar:
            path = entry.name.partition("/")[2]
            if entry.islnk():
                files[path] = files.get(entry.linkname.partition("/")[2], b"")
            elif entry.isreg() and path:
                file = entry.size <= min(MAX_FILE_BYTES, free_bytes) and tar.extractfile(entry)
                files[path] = file.read() if file else b""
                free_bytes -= len(files[path])
            if len(files) >= MAX_FILE_COUNT:
                break
    return files
