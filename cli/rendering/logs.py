"""Prints the records of the `skillcull` loggers to stderr."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from skillcull.cli.rendering.console import print_stderr

_package_logger = logging.getLogger("skillcull")


class _StderrHandler(logging.Handler):
    def __init__(self, format_record: Callable[[logging.LogRecord], str]) -> None:
        super().__init__()
        self._format_record = format_record

    def emit(self, record: logging.LogRecord) -> None:
        print_stderr(self._format_record(record))


def install_log_handler() -> None:
    """Print warnings as `skillcull: MESSAGE`."""
    _package_logger.handlers = [_StderrHandler(lambda record: f"skillcull: {record.getMessage()}")]


@contextmanager
def enable_debug_logs() -> Iterator[None]:
    """Print all records, redacted, with their time, level and logger, until the context exits."""
    from skillcull.core.redaction.redactor import redact

    formatter = logging.Formatter(
        "%(asctime)s.%(msecs)03d %(levelname)s %(name)s: %(message)s", "%H:%M:%S"
    )
    _package_logger.handlers = [_StderrHandler(lambda record: redact(formatter.format(record)))]
    _package_logger.setLevel(logging.DEBUG)
    # The MCP SDK adds a handler to the root logger, which would print each record unredacted.
    _package_logger.propagate = False
    try:
        yield
    finally:
        _package_logger.setLevel(logging.NOTSET)
        _package_logger.propagate = True
        install_log_handler()
