"""Run a server's periodic task in a background thread."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

logger = logging.getLogger(__name__)

_JOIN_TIMEOUT_SECONDS = 2


@contextmanager
def run_periodically(task: Callable[[], object], interval_seconds: float) -> Iterator[None]:
    """Run `task` immediately and then after each interval, until the context exits.

    An exception does not stop the loop. Consecutive identical errors are logged once.
    """
    stop_event = threading.Event()

    def run_loop() -> None:
        last_error = None
        while not stop_event.is_set():
            try:
                task()
                last_error = None
            except Exception as error:
                if last_error != (last_error := str(error)):
                    logger.warning("%s", last_error)
            stop_event.wait(interval_seconds)

    thread = threading.Thread(target=run_loop, name=task.__name__, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop_event.set()
        thread.join(_JOIN_TIMEOUT_SECONDS)
