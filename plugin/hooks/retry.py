"""Keep a hook event in memory while the disk is full, and handle it once there is space."""

import errno
import fcntl
import os
import time
from collections.abc import Callable

from skillcull.core.config.home import Home
from skillcull.core.utils.files import write_atomically

RETRY_TIMEOUT_SECONDS = 3600

_POLL_SECONDS = 1.0


def is_disk_full(error: OSError) -> bool:
    return error.errno in (errno.ENOSPC, errno.EDQUOT)


def retry_when_writable(home: Home, handle_event: Callable[[], object], is_prompt: bool) -> None:
    """Block until `handle_event` succeeds, or for `RETRY_TIMEOUT_SECONDS`."""
    deadline = time.monotonic() + RETRY_TIMEOUT_SECONDS
    probe = home.path / f".probe-{os.getpid()}"
    while time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
        if not home.path.parent.exists():
            return
        try:
            write_atomically(probe, b"probe")
            probe.unlink()
            if not is_prompt:  # the prompt that opens its episode may be queued too
                time.sleep(2 * _POLL_SECONDS)
            _call_exclusively(home, handle_event)
            return
        except OSError as error:
            if not is_disk_full(error):
                raise


def _call_exclusively(home: Home, function: Callable[[], object]) -> None:
    """The queued events of a conversation all rewrite one state file."""
    descriptor = os.open(home.path, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        function()
    finally:
        os.close(descriptor)
