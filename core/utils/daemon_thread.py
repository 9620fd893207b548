"""Run a blocking call in a thread that the caller can abandon."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

_Result = TypeVar("_Result")


def run_in_daemon_thread(function: Callable[[], _Result]) -> Future[_Result]:
    """Start `function` in a thread that, unlike an executor's, does not delay process exit."""
    future: Future[_Result] = Future()

    def set_future_result() -> None:
        try:
            future.set_result(function())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=set_future_result, daemon=True).start()
    return future
