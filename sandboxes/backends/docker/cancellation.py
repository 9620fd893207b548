"""Abort blocking calls when the engine is closed."""

import math
import threading
import time
from concurrent.futures import Future, wait
from typing import TypeVar

from skillcull.sandboxes.errors import EngineError

_Result = TypeVar("_Result")


def wait_for_result(
    stopped: threading.Event, future: Future[_Result], deadline: float = math.inf
) -> _Result:
    """Return the result of `future`, which keeps running if the wait is aborted.

    Raises:
        EngineError: `stopped` was set.
        TimeoutError: `time.monotonic()` passed `deadline`.
    """
    while not wait([future], timeout=0.1).done:
        raise_if_stopped(stopped)
        if time.monotonic() > deadline:
            raise TimeoutError
    return future.result()


def raise_if_stopped(stopped: threading.Event) -> None:
    if stopped.is_set():
        raise EngineError("The run was interrupted.")
