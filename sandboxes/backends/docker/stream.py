"""Stream the input and output of a container process, with time and size limits."""

import socket
import struct
import threading
from contextlib import suppress
from typing import Any

OUTPUT_LIMIT_BYTES = 2**26

_FRAME_HEADER = struct.Struct(">4xL")


class ProcessStream:
    """Buffer the head and tail of a process's output, up to `max_output_bytes` in total."""

    def __init__(self, connection: Any, max_output_bytes: int) -> None:
        """`connection` is the socket that the SDK returns for an attach or an exec."""
        self.has_ended = False
        self._response = connection._response
        self._socket = getattr(connection, "_sock", connection)
        self._socket.settimeout(None)
        self._half_capacity = max_output_bytes // 2
        self._head, self._tail, self._byte_count = bytearray(), bytearray(), 0
        self._changed = threading.Condition()
        self._reader = threading.Thread(target=self._read_frames, daemon=True)
        self._reader.start()

    @property
    def exceeded_output_limit(self) -> bool:
        return self._byte_count > OUTPUT_LIMIT_BYTES

    def send_input(self, text: str) -> None:
        """Write to stdin. A closed connection is ignored, since the reader detects it as EOF."""
        with suppress(ConnectionError):
            self._socket.sendall(text.encode(errors="surrogateescape"))

    def wait_for_output(self, timeout_seconds: float, terminator: str | None = None) -> bool:
        """Wait until the output ends with `terminator` or EOF. Return False on timeout."""

        def is_finished() -> bool:
            suffix = self._head[-100:] + self._tail[-100:]
            return self.has_ended or (
                terminator is not None and suffix.endswith(terminator.encode())
            )

        with self._changed:
            return self._changed.wait_for(is_finished, timeout_seconds)

    def drain_output(self) -> str:
        """Return and clear the buffered output."""
        with self._changed:
            head, tail, byte_count = bytes(self._head), bytes(self._tail), self._byte_count
            self._head, self._tail, self._byte_count = bytearray(), bytearray(), 0
        if byte_count > len(head) + len(tail):
            # Cut at word boundaries, since redaction would not recognise a partial secret.
            head = b"".join(head.rsplit(maxsplit=1)[:-1]) + b"\n[...]\n"
            tail = b"".join(tail.split(maxsplit=1)[1:])
        return (head + tail).decode(errors="replace")

    def close(self) -> None:
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._reader.join()
        self._response.close()
        self._socket.close()

    def _read_frames(self) -> None:
        # The SDK reads the raw socket, and so loses output that was buffered with the headers.
        source = self._response.raw._fp.fp
        with suppress(OSError, ValueError, struct.error):
            while not self.exceeded_output_limit:
                (length,) = _FRAME_HEADER.unpack(source.read(_FRAME_HEADER.size))
                self._buffer_chunk(source.read(length))
        with self._changed:
            self.has_ended = True
            self._changed.notify_all()

    def _buffer_chunk(self, chunk: bytes) -> None:
        with self._changed:
            free_bytes = self._half_capacity - len(self._head)
            self._head += chunk[:free_bytes]
            self._tail += chunk[free_bytes:]
            del self._tail[: -self._half_capacity]
            self._byte_count += len(chunk)
            self._changed.notify_all()
