"""Run work in a detached process, so that the hook can exit."""

import json
import os
import select
import sys
from collections.abc import Callable


def run_detached(function: Callable[[], None], wait_seconds: float = 0) -> None:
    """Fork, and return when `function` has finished or after `wait_seconds`.

    Forking avoids starting an interpreter. Call this before any thread is started.
    """
    read_end, write_end = os.pipe()
    if os.fork() == 0:
        try:
            os.setsid()
            # A harness waits until the hook's standard streams are closed.
            null = os.open(os.devnull, os.O_RDWR)
            for descriptor in (0, 1, 2):
                os.dup2(null, descriptor)
            function()
        finally:
            os._exit(0)
    os.close(write_end)
    select.select([read_end], [], [], wait_seconds)
    os.close(read_end)


def spawn_module(module: str, arguments: object) -> None:
    """Start this package's `module` in a new interpreter, with `arguments` as JSON on stdin."""
    from subprocess import DEVNULL, PIPE, Popen

    # -P keeps the project's own files off the import path.
    command = [sys.executable, "-P", "-m", f"{__package__}.{module}"]
    process = Popen(command, stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL, start_new_session=True)
    assert process.stdin
    with process.stdin:
        process.stdin.write(json.dumps(arguments).encode())
