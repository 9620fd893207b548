"""Limit the length of a message, which the SDK's stdio transport does not do."""

import io
import logging
from typing import Any, BinaryIO, TextIO

logger = logging.getLogger(__name__)

MAX_MESSAGE_BYTES = 4 * 2**20
_CHUNK_BYTES = 2**16


class BoundedLineReader(io.RawIOBase):
    """Truncates a line at `MAX_MESSAGE_BYTES`, so that it is rejected as invalid JSON."""

    def __init__(self, source: BinaryIO) -> None:
        self._source = source
        self._line_length = 0
        self._is_discarding = False

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while self._is_discarding:
            discarded = self._source.readline(_CHUNK_BYTES)
            self._is_discarding = bool(discarded) and not discarded.endswith(b"\n")
        if self._line_length > MAX_MESSAGE_BYTES:
            logger.warning("A message over %d MB was refused.", MAX_MESSAGE_BYTES >> 20)
            chunk, self._is_discarding = b"\n", True
        else:
            chunk = self._source.readline(len(buffer))
        self._line_length = 0 if chunk.endswith(b"\n") else self._line_length + len(chunk)
        buffer[: len(chunk)] = chunk
        return len(chunk)


def limit_line_length(stream: TextIO) -> TextIO:
    return io.TextIOWrapper(
        io.BufferedReader(BoundedLineReader(stream.buffer), _CHUNK_BYTES), "utf-8"
    )
