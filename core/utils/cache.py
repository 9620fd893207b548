"""Caches: in memory for servers, and on disk for hooks, which are short-lived processes."""

import json
import os
import time
from collections.abc import Callable, Hashable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

from skillcull.core.utils.files import write_atomically
from skillcull.core.utils.hashing import compute_digest

T = TypeVar("T")

CACHE_FORMAT_VERSION = 1
"""Increment it when the format of a cached value changes."""

_MAX_ENTRY_COUNT = 50_000


class TtlCache:
    """An in-memory cache whose entries expire."""

    def __init__(self) -> None:
        self._entries: dict[Hashable, tuple[float, Any]] = {}

    def get_or_compute(
        self, key: Hashable, compute: Callable[[], T], ttl_seconds: float = 300
    ) -> T:
        """Return the cached value of `key`, or cache the result of `compute`.

        The default `ttl_seconds` suits a key that includes the stamps of its source files.
        """
        expiry, value = self._entries.get(key, (0.0, None))
        if expiry <= time.monotonic():
            if len(self._entries) > _MAX_ENTRY_COUNT:
                self._entries.clear()
            value = compute()
            self._entries[key] = (time.monotonic() + ttl_seconds, value)
        return cast(T, value)


def get_disk_cached(directory: Path, key: object, compute: Callable[[], Any]) -> Any:
    """Cache the result of `compute`, which must depend only on `key`, as JSON in `directory`.

    The value is always returned as parsed JSON, so a tuple becomes a list.
    """
    path = directory / compute_digest(CACHE_FORMAT_VERSION, key, length=32)
    with suppress(OSError, ValueError):
        return json.loads(path.read_bytes())
    text = json.dumps(compute())
    with suppress(OSError):
        write_atomically(path, text.encode())
    return json.loads(text)


def get_file_stamp(path: Path | str) -> tuple[int, int, int] | None:
    """Return the size, mtime and inode of `path`, or None if `stat` fails."""
    try:
        stat = os.stat(path)
    except (OSError, ValueError):
        return None
    return stat.st_size, stat.st_mtime_ns, stat.st_ino
