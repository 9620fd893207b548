"""Build tar archives to upload to a container."""

import io
import os
import tarfile
import time
from pathlib import Path

from skillcull.sandboxes.tasks.file_tree import list_tree


class TarArchive:
    """A tar archive that the engine extracts at the container's root."""

    def __init__(self) -> None:
        self._entries: list[tuple[tarfile.TarInfo, bytes]] = []

    def add_file(self, path: str, content: bytes, mode: int, mtime: float | None = None) -> None:
        self._add_entry(path, tarfile.REGTYPE, mode, content, mtime)

    def add_directory(self, path: str, mode: int = 0o777, owner: int = 0) -> None:
        """Add a directory. An existing directory keeps its contents."""
        self._add_entry(path, tarfile.DIRTYPE, mode).uid = owner

    def add_empty_directory(self, path: str, mode: int = 0o777, owner: int = 0) -> None:
        """Add a directory that replaces any existing path, even a symlink or a read-only tree."""
        # The engine merges a directory into an existing one, but deletes it to extract a file.
        self.add_file(path, b"", 0o600)
        self.add_directory(path, mode, owner)

    def add_symlink(self, path: str, target: str) -> None:
        self._add_entry(path, tarfile.SYMTYPE, 0o777).linkname = target

    def add_tree(self, directory: Path, destination: str, *, all_executable: bool = False) -> None:
        """Add the contents of `directory`, world-writable since the container's user varies."""
        for source in list_tree(directory):
            path = f"{destination.rstrip('/')}/{source.relative_to(directory).as_posix()}"
            if source.is_symlink():
                self.add_symlink(path, os.readlink(source))
            elif source.is_dir():
                self._add_entry(path, tarfile.DIRTYPE, 0o777)
            elif source.is_file():
                content = source.read_bytes()
                is_executable = (
                    all_executable or content.startswith(b"#!") or source.stat().st_mode & 0o100
                )
                self.add_file(path, content, 0o777 if is_executable else 0o666)

    def restrict_access(self, directory: str, owner: int, group: int) -> None:
        """Limit the entries so far at or under `directory` to `group`. Others can only `stat`."""
        for entry, _ in self._entries:
            if f"/{entry.name}/".startswith(f"{directory}/"):
                entry.uid, entry.gid = owner, group
                entry.mode &= 0o771 if entry.isdir() else 0o770

    def get_sizes(self) -> list[int]:
        return [entry.size for entry, _ in self._entries]

    def __bytes__(self) -> bytes:
        buffer = io.BytesIO()
        with tarfile.open(fileobj=buffer, mode="w") as tar:
            for entry, content in self._entries:
                tar.addfile(entry, io.BytesIO(content))
        return buffer.getvalue()

    def _add_entry(
        self,
        path: str,
        entry_type: bytes,
        mode: int,
        content: bytes = b"",
        mtime: float | None = None,
    ) -> tarfile.TarInfo:
        entry = tarfile.TarInfo(path.lstrip("/"))
        entry.type, entry.mode, entry.size = entry_type, mode, len(content)
        entry.mtime = int(mtime or time.time())
        self._entries.append((entry, content))
        return entry
