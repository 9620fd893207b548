"""Limit the lifetime of a training worker to that of its parent process."""

import os
import signal
import subprocess
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import IO

_SHUTDOWN_TIMEOUT_SECONDS = 30


def run_worker(command: Sequence[str], environment: Mapping[str, str], log_file: IO[str]) -> int:
    """Return the worker's exit code. On any exception, terminate its process group."""
    with subprocess.Popen(
        command,
        env=environment,
        stdin=subprocess.PIPE,
        stdout=log_file,
        stderr=log_file,
        start_new_session=True,
    ) as process:
        try:
            return process.wait()
        except BaseException:
            # SIGTERM first: a launcher forwards it, and a worker removes its containers.
            with suppress(ProcessLookupError, subprocess.TimeoutExpired):
                os.killpg(process.pid, signal.SIGTERM)
                process.wait(_SHUTDOWN_TIMEOUT_SECONDS)
            raise
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)


def exit_with_parent() -> None:
    """In a worker: exit when `run_worker`'s pipe closes, as it does even after SIGKILL."""

    def wait_for_eof() -> None:
        os.read(0, 1)
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=wait_for_eof, name="parent monitor", daemon=True).start()
