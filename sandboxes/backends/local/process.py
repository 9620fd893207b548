"""Run a host process with a timeout, an output limit and cancellation."""

import math
import os
import select
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from skillcull.core.utils.text import replace_surrogates
from skillcull.sandboxes.backends.protocol import CommandResult
from skillcull.sandboxes.errors import LocalSandboxError

OUTPUT_LIMIT_BYTES = 2**26
MAX_RETURNED_BYTES = 2**17
STOPPED_BY_CALLER = "on request"

_POLL_SECONDS = 0.05
_LOCK_TIMEOUT_SECONDS = 5

LineHandler = Callable[[str], float | None]
"""Receives a line of output. It may return the seconds after which to stop a silent process."""


class RunInterruptedError(LocalSandboxError):
    def __init__(self) -> None:
        super().__init__("The run was interrupted.")


def run_process(
    command: Sequence[str],
    *,
    directory: Path,
    variables: Mapping[str, str],
    timeout_seconds: float,
    stopped: threading.Event,
    stdin: str = "",
    on_line: LineHandler = lambda _line: None,
    lock_path: Path | None = None,
    on_readable: Mapping[int, Callable[[], object]] | None = None,
) -> CommandResult:
    """Run `command`, then kill its process group. The middle of long output is dropped.

    Args:
        lock_path: The kill waits a few seconds for this path to disappear.
        on_readable: Functions by file descriptor. Each is called once, when it becomes readable.

    Raises:
        LocalSandboxError: `command` cannot be started.
        RunInterruptedError: `stopped` was set.
    """
    with tempfile.TemporaryFile() as input_file:
        input_file.write(replace_surrogates(stdin).encode())
        input_file.seek(0)
        try:
            process = subprocess.Popen(
                command,
                cwd=directory,
                env=variables,
                stdin=input_file,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            raise LocalSandboxError(f"Cannot start {command[0]}: {error}") from None
    output = bytearray()
    with process:
        try:
            stop_reason = _read_output(
                process, output, timeout_seconds, stopped, on_line, on_readable or {}
            )
        finally:
            deadline = time.monotonic() + _LOCK_TIMEOUT_SECONDS
            while lock_path and os.path.exists(lock_path) and process.poll() is None:
                if time.monotonic() > deadline:
                    break
                time.sleep(_POLL_SECONDS)
            kill_process_group(process)
    if (dropped_count := len(output) - MAX_RETURNED_BYTES) > 0:
        half = MAX_RETURNED_BYTES // 2
        output[half:-half] = f"\n[{dropped_count:,} bytes cut]\n".encode()
    exit_code = None if stop_reason else process.returncode
    return CommandResult(output.decode(errors="replace"), exit_code, stop_reason)


def kill_process_group(process: subprocess.Popen[bytes]) -> None:
    with suppress(ProcessLookupError, PermissionError):  # macOS raises the latter for zombies.
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def _read_output(
    process: subprocess.Popen[bytes],
    output: bytearray,
    timeout_seconds: float,
    stopped: threading.Event,
    on_line: LineHandler,
    on_readable: Mapping[int, Callable[[], object]],
) -> str | None:
    """Append to `output` until `process` exits. Return why it must be killed instead, if so."""
    assert process.stdout
    deadline, line_start = time.monotonic() + timeout_seconds, 0
    silence_deadline = math.inf
    poller = select.poll()
    for descriptor in (process.stdout.fileno(), *on_readable):
        poller.register(descriptor, select.POLLIN)
    while True:
        if stopped.is_set():
            raise RunInterruptedError
        # A background process can keep the pipe open, so one last read follows the exit.
        has_exited = process.poll() is not None
        ready = dict(poller.poll(0 if has_exited else _POLL_SECONDS * 1000))
        for descriptor in ready.keys() & on_readable.keys():
            poller.unregister(descriptor)
            on_readable[descriptor]()
        if process.stdout.fileno() in ready:
            chunk = os.read(process.stdout.fileno(), 2**20)
            output += chunk
            if not chunk:
                with suppress(subprocess.TimeoutExpired):
                    process.wait(_POLL_SECONDS)
            while b"\n" in chunk and (line_end := output.find(b"\n", line_start)) >= 0:
                delay = on_line(output[line_start:line_end].decode(errors="replace"))
                if delay == 0:
                    return STOPPED_BY_CALLER
                silence_deadline = time.monotonic() + (delay or math.inf)
                line_start = line_end + 1
        if has_exited:
            on_line(output[line_start:].decode(errors="replace"))
            return None
        if len(output) > OUTPUT_LIMIT_BYTES:
            return f"for printing over {OUTPUT_LIMIT_BYTES >> 20} MB"
        if time.monotonic() > silence_deadline:
            return STOPPED_BY_CALLER
        if time.monotonic() > deadline:
            return f"after {timeout_seconds:.0f} seconds"
