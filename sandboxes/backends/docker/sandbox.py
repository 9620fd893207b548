"""Run commands and access files in one confined container.

Its first process, the supervisor, is a shell that reads scripts from stdin. It starts before the
agent and uses shell builtins, so replaced programs do not affect it. If skillcull crashes, the
supervisor reads EOF and exits, and the engine removes the container.
"""

import base64
import json
import os
import shlex
import tarfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from typing import IO, Any, NamedTuple

from skillcull.core.redaction.redactor import redact
from skillcull.sandboxes.backends.docker.archive import TarArchive
from skillcull.sandboxes.backends.docker.cancellation import raise_if_stopped
from skillcull.sandboxes.backends.docker.connection import SDK_ERRORS, build_engine_error
from skillcull.sandboxes.backends.docker.container import NETWORK_NAME, create_task_container
from skillcull.sandboxes.backends.docker.engine import DockerEngine
from skillcull.sandboxes.backends.docker.images import TaskImage
from skillcull.sandboxes.backends.docker.stream import OUTPUT_LIMIT_BYTES, ProcessStream
from skillcull.sandboxes.backends.docker.workspace_files import (
    build_workspace_archive,
    list_parent_directories,
    read_workspace_archive,
    resolve_workspace_path,
)
from skillcull.sandboxes.backends.protocol import CommandResult
from skillcull.sandboxes.errors import EngineError
from skillcull.sandboxes.tasks.loader import SandboxTask

DEFAULT_OUTPUT_BYTES = 2**17

_SUPERVISOR_TIMEOUT_SECONDS = 60
_ALL_CHANNELS = {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1}

# The signal reaches all processes atomically, so forking cannot evade it. `jobs` reaps zombies. The
# loop is bounded: the supervisor cannot kill processes of a verifier with a different user.
_KILL_ALL = """
kill -s KILL -- -1
tries=200000
while [ $((tries -= 1)) -gt 0 ] && kill -s 0 -- -1; do jobs; done
"""


class SandboxLostError(EngineError):
    """The container exited or became unresponsive while the engine is available."""


class SandboxSetup(NamedTuple):
    """Changes to a task's container."""

    image: TaskImage | None = None
    """An image derived from the task's own, which it replaces."""
    mounts: Sequence[Mapping[str, Any]] = ()
    """Read-only volumes."""
    prepare: "Callable[[DockerSandbox], None] | None" = None
    """Called by the runner after the initial upload, and before the integrity snapshot."""


DEFAULT_SETUP = SandboxSetup()


class DockerSandbox:
    def __init__(
        self,
        engine: DockerEngine,
        container_id: str,
        supervisor: ProcessStream,
        user: str,
        workdir: str,
    ):
        self.engine, self.container_id, self._supervisor = engine, container_id, supervisor
        self.user, self.workdir = user, workdir
        self.uploaded_sizes: list[int] = []

    def run_command(
        self,
        command: str,
        timeout_seconds: float,
        variables: Mapping[str, str] | None = None,
        *,
        user: str | None = None,
        prepare: Callable[[], object] | None = None,
        stdin: str | None = None,
        max_output_bytes: int = DEFAULT_OUTPUT_BYTES,
    ) -> CommandResult:
        """Run `command` with `sh` in the working directory.

        If it times out or exceeds `OUTPUT_LIMIT_BYTES`, all processes in the container are killed.

        Args:
            variables: Additional environment variables.
            user: Defaults to the agent's user.
            prepare: Called before `command`, while its shell starts.
            stdin: Input for `command`. It is not followed by EOF.
            max_output_bytes: The middle of longer output is dropped.
        """
        api = self.engine.api
        redirection = "exec </dev/null;" if stdin is None else ""
        # Use `cd`: the engine cannot start an exec in a directory that the agent has deleted.
        script = f"read -r _ || exit; {redirection} cd {shlex.quote(self.workdir)}\n{command}"
        with self._translate_errors():
            process = api.exec_create(
                self.container_id,
                ["/bin/sh", "-c", script],
                stdin=True,
                environment=dict(variables or {}),
                user=user or self.user,
                workdir="/",
            )["Id"]
            with closing(
                ProcessStream(api.exec_start(process, socket=True), max_output_bytes)
            ) as stream:
                if prepare:
                    prepare()
                stream.send_input(f"go\n{stdin or ''}")
                if not self._wait_for_exit(stream, timeout_seconds):
                    stop_reason = f"after {timeout_seconds:.0f} seconds"
                elif stream.exceeded_output_limit:
                    stop_reason = f"for printing over {OUTPUT_LIMIT_BYTES >> 20} MB"
                else:
                    return CommandResult(
                        stream.drain_output(), api.exec_inspect(process)["ExitCode"]
                    )
                self.kill_processes()
                return CommandResult(stream.drain_output(), None, stop_reason)

    def run_probe(self, command: str, user: str, timeout_seconds: float) -> str:
        """Return the output of `command` up to the timeout. Thread-safe, unlike `run_command`."""
        api = self.engine.api
        process = api.exec_create(
            self.container_id, ["/bin/sh", "-c", command], user=user, workdir="/"
        )
        with closing(ProcessStream(api.exec_start(process["Id"], socket=True), 2**22)) as stream:
            stream.wait_for_output(timeout_seconds)
            return stream.drain_output()

    def upload_archive(self, archive: TarArchive) -> None:
        self.uploaded_sizes += archive.get_sizes()
        with self._translate_errors():
            self.engine.api.put_archive(self.container_id, "/", bytes(archive))

    def write_files(self, files: Mapping[str, bytes | None]) -> None:
        """Write files under `workdir`, replacing symlinks on their paths. None removes a file."""
        targets = {resolve_workspace_path(self.workdir, path): files[path] for path in files}
        contents = {path: content for path, content in targets.items() if content is not None}
        if contents:
            parents = shlex.join(list_parent_directories(self.workdir, contents))
            missing = parents and self.run_in_supervisor(
                f'for path in {parents}; do [ -d "$path" ] && [ ! -L "$path" ] || '
                'printf "%s\\0" "$path"; done'
            )
            self.upload_archive(build_workspace_archive(missing.split("\0")[:-1], contents))
        if removed := shlex.join(targets.keys() - contents.keys()):
            # An image's root-owned directory is not writable by a non-root agent.
            for user in dict.fromkeys([self.user, "0"]):
                result = self.run_command(f"rm -f -- {removed}", 60, user=user)
                if result.exit_code == 0:
                    return
            raise EngineError(f"Cannot remove {removed}: {result.output[-300:]}")

    def read_files(self) -> Mapping[str, bytes]:
        """Return the regular files under `workdir`, by relative path, within a size limit."""
        if not self.stat_path(self.workdir):
            return {}
        with self.download_archive(self.workdir) as stream:
            return read_workspace_archive(stream)

    @contextmanager
    def download_archive(self, path: str) -> Iterator[IO[bytes]]:
        """Yield `path` as a tar stream. The engine reads it, so permissions do not apply."""
        api = self.engine.api
        with (
            self._translate_errors(),
            api.get(
                self.get_url("archive"),
                params={"path": path},
                headers={"Accept-Encoding": "identity"},
                stream=True,
                timeout=api.timeout,
            ) as response,
        ):
            response.raise_for_status()
            try:
                yield response.raw
            except tarfile.TarError as error:
                raise EngineError(f"Cannot read {path} in the container: {error}") from None

    def read_text(self, path: str) -> str | None:
        """Return the content of a small text file, or None if it is missing or empty."""
        file = shlex.quote(path)
        lines = f'while IFS= read -r line || [ "$line" ]; do printf "%s\\n" "$line"; done < {file}'
        return self.run_in_supervisor(f"if [ -f {file} ]; then {lines}; fi") or None

    def stat_path(self, path: str) -> dict[str, Any]:
        """Return the engine's metadata (size, mode, mtime, link target), or {} if missing."""
        api = self.engine.api
        # The SDK returns this metadata only with the file's content, which is slow.
        with self._translate_errors():
            response = api.head(self.get_url("archive"), params={"path": path}, timeout=api.timeout)
        encoded_stat = response.headers.get("X-Docker-Container-Path-Stat")
        return json.loads(base64.b64decode(encoded_stat)) if encoded_stat else {}

    def get_url(self, resource: str) -> str:
        """Return the URL of a container resource, for requests that the SDK does not support."""
        api = self.engine.api
        return f"{api.base_url}/v{api.api_version}/containers/{self.container_id}/{resource}"

    def disconnect_network(self) -> None:
        """Leave only loopback in a container that started with the network."""
        with self._translate_errors():
            self.engine.api.disconnect_container_from_network(self.container_id, NETWORK_NAME)

    def connect_network(self) -> None:
        with self._translate_errors():
            self.engine.api.connect_container_to_network(self.container_id, NETWORK_NAME)

    def kill_processes(self) -> None:
        self.run_in_supervisor(_KILL_ALL)

    def run_in_supervisor(self, script: str) -> str:
        """Return the stdout of `script`, which may run only builtins and verified programs."""
        terminator = f"{os.urandom(8).hex()}\n"
        with self._translate_errors():
            self._supervisor.send_input(
                f"{{ {script}\n}} 2>/dev/null </dev/null; echo {terminator}"
            )
        self._supervisor.wait_for_output(_SUPERVISOR_TIMEOUT_SECONDS, terminator=terminator)
        output = self._supervisor.drain_output()
        if not output.endswith(terminator):
            raise self._classify_failure(
                EngineError(f"The container stopped. {redact(output)[-500:]}".strip())
            )
        return output.removesuffix(terminator)

    def _wait_for_exit(self, stream: ProcessStream, timeout_seconds: float) -> bool:
        deadline = time.monotonic() + timeout_seconds
        while (remaining_seconds := deadline - time.monotonic()) > 0:
            # Zombies count toward the process limit until the supervisor reaps them.
            self._supervisor.send_input("jobs\n")
            if stream.wait_for_output(min(remaining_seconds, 1)):
                return True
        return False

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        """Convert SDK errors to `SandboxLostError` if the container exited, else `EngineError`."""
        try:
            yield
        except SDK_ERRORS as error:
            failure = build_engine_error(error)
            raise (
                self._classify_failure(failure) if self._supervisor.wait_for_output(1) else failure
            ) from None

    def _classify_failure(self, failure: EngineError) -> EngineError:
        raise_if_stopped(self.engine.stopped)
        return SandboxLostError(*failure.args) if self.engine.is_available() else failure


@contextmanager
def open_sandbox(
    engine: DockerEngine,
    task: SandboxTask,
    *,
    network: bool = False,
    setup: SandboxSetup = DEFAULT_SETUP,
) -> Iterator[DockerSandbox]:
    """Start a container for `task`, and remove it on exit.

    This function and the methods of `DockerSandbox` raise `EngineError` on failure.
    """
    try:
        with engine.track_run(), ExitStack() as cleanup:
            image = setup.image or engine.get_image(task)
            user = task.config.agent.user or image.user
            workdir = task.config.environment.workdir or image.workdir
            container_id = create_task_container(
                engine, task, image, user, workdir, network, setup.mounts
            )
            cleanup.callback(engine.remove_container, container_id)
            supervisor = ProcessStream(
                engine.api.attach_socket(container_id, _ALL_CHANNELS), max_output_bytes=2**20
            )
            cleanup.callback(supervisor.close)
            engine.api.start(container_id)
            yield DockerSandbox(engine, container_id, supervisor, user, workdir)
    except SDK_ERRORS as error:
        raise_if_stopped(engine.stopped)
        raise build_engine_error(error) from None
