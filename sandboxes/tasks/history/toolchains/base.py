"""The interface of a toolchain."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, NamedTuple

from skillcull.sandboxes.tasks.history.git_tree import GitTree


class BuildSteps(NamedTuple):
    """The parts of a Dockerfile."""

    base_image: str
    dependency_steps: Sequence[str]
    """They may read only `manifests`, so that commits with equal manifests share their layers."""
    project_steps: Sequence[str]
    """They follow the copy of the project to the working directory."""
    manifests: Mapping[str, bytes]


@dataclass(frozen=True)
class LocalEnvironment:
    """How a scratch copy uses the dependencies that are installed on the host."""

    variables: Mapping[str, str] = field(default_factory=dict)
    """In a value, the sandbox expands `$WORKSPACE`, `$TMPDIR` and `$PATH`."""
    readable_paths: Sequence[Path] = ()
    hidden_paths: Sequence[Path] = ()
    """Installed copies of the project, which hold the solution."""
    symlinks: Mapping[str, str] = field(default_factory=dict)
    """The target of each link to create in the workspace."""


class Toolchain(ABC):
    name: ClassVar[str]
    manifest_names: ClassVar[tuple[str, ...]]
    extensions: ClassVar[tuple[str, ...]]

    def __init__(self, tree: GitTree) -> None:
        self.tree = tree

    @abstractmethod
    def list_test_commands(self) -> list[str]:
        """Return the commands that may run the project's tests, most likely first."""

    @abstractmethod
    def plan_build(self, test_command: str) -> BuildSteps:
        """Return the steps after which `test_command` runs without a network."""

    @abstractmethod
    def find_local_environment(self) -> LocalEnvironment:
        """Inspect the host's installation for the project. Runs none of the project's code."""

    def read_files(self, paths: Sequence[str]) -> dict[str, bytes]:
        return {path: self.tree.read_bytes(path) for path in paths if path in self.tree.paths}

    def find_paths(self, *names: str) -> list[str]:
        """Return the paths, at any depth, of the files called one of `names`."""
        return [path for path in self.tree.paths if path.rpartition("/")[2] in names]
