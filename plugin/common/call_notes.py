"""Pass a tool call's episode and conversation from the hook to the server.

A hook saves a call note just before each skillcull tool call, and the server consumes it. This
covers subagents, resumed and concurrent conversations, and calls without an id.
"""

import json
import os
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from skillcull.core.config.home import Home
from skillcull.core.utils.files import write_atomically
from skillcull.core.utils.hashing import compute_digest

_TTL_NS = 300 * 10**9


class CallNote(NamedTuple):
    """Stored as a JSON array, so the field order is fixed."""

    episode: str
    conversation: str
    harness: str


def save_call_note(
    home: Home, tool: str, arguments: Mapping[str, object], call_id: str | None, note: CallNote
) -> None:
    name = f"{_hash_call(tool, arguments)}.{time.time_ns()}.{compute_digest(call_id)}"
    write_atomically(home.calls / name, json.dumps(note).encode())


def pop_call_note(
    home: Home, tool: str, arguments: Mapping[str, object], call_id: str | None
) -> CallNote | None:
    """Remove and return the note for `call_id` or, without one, the newest for the same call."""
    call_hash = _hash_call(tool, arguments)
    for name, age_ns in sorted(_list_notes(home), key=lambda note: note[1]):
        is_match = name.endswith(compute_digest(call_id)) if call_id else name.startswith(call_hash)
        if is_match and age_ns < _TTL_NS:
            with suppress(OSError, ValueError):  # another server consumed it first
                content = (home.calls / name).read_bytes()
                (home.calls / name).unlink()
                return CallNote(*json.loads(content))
    return None


def remove_expired_call_notes(home: Home) -> None:
    """Remove notes that were never consumed, such as those of calls that the user denied."""
    for name, age_ns in _list_notes(home):
        if age_ns > _TTL_NS:
            (home.calls / name).unlink(missing_ok=True)


def _hash_call(tool: str, arguments: Mapping[str, object]) -> str:
    return compute_digest(tool, arguments.get("task") or arguments.get("name"))


def _list_notes(home: Home) -> list[tuple[str, int]]:
    """Return each note's file name and age in nanoseconds."""
    try:
        names = os.listdir(home.calls)
    except OSError:
        return []
    timestamps = {name: name.partition(".")[2].partition(".")[0] for name in names}
    now_ns = time.time_ns()
    return [(name, now_ns - int(value)) for name, value in timestamps.items() if value.isdecimal()]
