"""The operations that agents and graders need from any sandbox."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol


class CommandResult(NamedTuple):
    output: str
    """stdout and stderr, interleaved."""
    exit_code: int | None
    stop_reason: str | None = None
    """Why the command was killed, in which case `exit_code` is None."""

    @property
    def exit_description(self) -> str:
        return (
            f"was stopped {self.stop_reason}"
            if self.stop_reason
            else f"exited with code {self.exit_code}"
        )


class Sandbox(Protocol):
    """Each method raises `FaultError` if the sandbox itself fails."""

    workdir: str

    def run_command(
        self, command: str, timeout_seconds: float, variables: Mapping[str, str] | None = None
    ) -> CommandResult:
        """Run `command` with `sh` in `workdir`, confined."""

    def write_files(self, files: Mapping[str, bytes | None]) -> None:
        """Write files under `workdir` without following symlinks. None removes a file."""

    def read_files(self) -> Mapping[str, bytes]:
        """Return the regular files under `workdir`, by relative path, within a size limit."""
