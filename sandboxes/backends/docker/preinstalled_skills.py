"""Remove from a container the copies of the tested skill that its image or its task provides."""

import posixpath
import shlex
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

from pydantic import Field, ValidationError

from skillcull.core.utils.files import write_atomically
from skillcull.sandboxes.backends.docker.archive import TarArchive
from skillcull.sandboxes.backends.docker.git_history import (
    HistoryCopy,
    find_history_copy,
    remove_from_history,
)
from skillcull.sandboxes.backends.docker.sandbox import DockerSandbox
from skillcull.sandboxes.backends.docker.skill_scan import (
    ScanResult,
    SkillMatcher,
    scan_root_archive,
)
from skillcull.sandboxes.errors import EngineError


class PreinstalledSkills(ScanResult):
    history_copies: list[HistoryCopy] = Field(default_factory=list)

    @property
    def removed_paths(self) -> list[str]:
        return [*self.copies, *self.evaluation_paths]

    def describe_copies(self) -> list[str]:
        histories = [f"the git history in {copy.git_directory}" for copy in self.history_copies]
        return [f"{location} in the container" for location in [*self.copies, *histories]]


def load_preinstalled_skills(cache_path: Path) -> PreinstalledSkills | None:
    with suppress(OSError, ValidationError):
        return PreinstalledSkills.model_validate_json(cache_path.read_bytes())
    return None


def scan_preinstalled_skills(
    sandbox: DockerSandbox, matcher: SkillMatcher, cache_path: Path
) -> PreinstalledSkills:
    """Find the copies in `sandbox`, verify that they can be removed, and cache the result.

    Raises:
        EngineError: The container cannot be read, or a copy remains.
    """
    with sandbox.download_archive("/") as stream:
        preinstalled = PreinstalledSkills(
            **scan_root_archive(stream, matcher, sandbox.workdir).model_dump()
        )
    for git_directory, owner in preinstalled.repositories.items():
        if copy := find_history_copy(sandbox, git_directory, str(owner), matcher):
            preinstalled.history_copies.append(copy)
    remove_preinstalled_skills(sandbox, preinstalled)
    for path in preinstalled.removed_paths:
        if sandbox.stat_path(path).get("size"):
            raise EngineError(f"Cannot remove {path} from the container.")
    with suppress(ValueError):  # JSON cannot store a path that is not UTF-8.
        write_atomically(cache_path, preinstalled.model_dump_json().encode())
    return preinstalled


def remove_preinstalled_skills(sandbox: DockerSandbox, preinstalled: PreinstalledSkills) -> None:
    if paths := preinstalled.removed_paths:
        # The engine deletes a tree to extract a file over it, regardless of the tree's owner.
        archive = TarArchive()
        for path in paths:
            archive.add_file(path, b"", 0o600)
        sandbox.upload_archive(archive)
        command = f"rm -f -- {shlex.join(paths)}"
        if sandbox.run_in_supervisor(f"{command} || echo failed"):
            sandbox.run_command(command, 60, user="0")
    for copy in preinstalled.history_copies:
        remove_from_history(sandbox, copy)


def create_symlinks(sandbox: DockerSandbox, targets: Mapping[str, str]) -> None:
    if targets:
        archive = TarArchive()
        for path, target in targets.items():
            archive.add_symlink(path, target)
        sandbox.upload_archive(archive)


def save_paths(sandbox: DockerSandbox, paths: Collection[str]) -> dict[str, bytes]:
    """Return a tar archive of each of `paths`, for `restore_paths`."""
    archives = {}
    for path in paths:
        with sandbox.download_archive(path) as stream:
            archives[path] = stream.read()
    return archives


def restore_paths(sandbox: DockerSandbox, archives: Mapping[str, bytes]) -> None:
    for path, content in archives.items():
        # This deletes what the agent has put at `path`, and creates any missing parent.
        placeholder = TarArchive()
        placeholder.add_file(path, b"", 0o600)
        sandbox.upload_archive(placeholder)
        sandbox.engine.api.put_archive(sandbox.container_id, posixpath.dirname(path), content)
