"""Termination signals as exceptions, so that child processes and containers are cleaned up."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def exit_on_termination() -> Iterator[None]:
    """Raise `SystemExit` on SIGTERM and SIGHUP, unless they are ignored, as under `nohup`."""
    default_signals = [
        s for s in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(s) == signal.SIG_DFL
    ]
    for signal_number in default_signals:
        signal.signal(signal_number, lambda received, _frame: sys.exit(128 + received))
    try:
        yield
    finally:
        for signal_number in default_signals:
            signal.signal(signal_number, signal.SIG_DFL)
