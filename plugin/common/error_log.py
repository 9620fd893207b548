"""Append hook errors to a size-limited log that `doctor` reads."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from skillcull.core.config.home import Home
from skillcull.core.utils.files import write_atomically

_MAX_LINES = 50


@contextmanager
def log_errors(home: Home, operation: str) -> Iterator[None]:
    """Suppress any exception, and log it as a failure of `operation`."""
    try:
        yield
    except Exception as error:
        append_error(home, f"{operation} failed: {type(error).__name__}: {error}")


def append_error(home: Home, message: str) -> None:
    from skillcull.core.redaction.redactor import redact
    from skillcull.core.utils.text import to_single_line

    with suppress(OSError):
        lines = [f"{timestamp:.0f} {text}" for timestamp, text in read_errors(home)]
        lines.append(f"{time.time():.0f} {to_single_line(redact(message))[:500]}")
        write_atomically(home.hook_log, "\n".join(lines[-_MAX_LINES:]).encode())


def read_errors(home: Home) -> list[tuple[float, str]]:
    """Return the Unix time and message of each logged error, oldest first."""
    lines = home.hook_log.read_text("utf-8").splitlines() if home.hook_log.exists() else []
    return [(float(timestamp), text) for timestamp, text in (line.split(" ", 1) for line in lines)]
