"""Extract typed values from untrusted JSON. A missing or mistyped value yields an empty one."""

from datetime import UTC, datetime
from typing import Any

JsonObject = dict[str, Any]

_MAX_COUNT = 2**40


def get_string(parent: JsonObject, key: str) -> str:
    return value if isinstance(value := parent.get(key), str) else ""


def get_object(parent: JsonObject, key: str) -> JsonObject:
    return value if isinstance(value := parent.get(key), dict) else {}


def get_objects(parent: JsonObject, key: str) -> list[JsonObject]:
    return as_objects(parent.get(key))


def as_string(value: object) -> str:
    return value if isinstance(value, str) else ""


def as_strings(value: object) -> list[str]:
    return [item for item in value if isinstance(item, str)] if isinstance(value, list) else []


def as_object(value: object) -> JsonObject:
    return value if isinstance(value, dict) else {}


def as_objects(value: object) -> list[JsonObject]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def sum_counts(counts: object, *keys: str) -> int:
    """Sum the non-negative integers at `keys` in the JSON object `counts`."""
    total = 0
    for count in map(as_object(counts).get, keys):
        if isinstance(count, int) and 0 <= count < _MAX_COUNT:
            total += count
    return total


def extract_text(content: object) -> str:
    """Return the text of a message's `content`, which is a string or a list of parts."""
    if isinstance(content, str):
        return content
    return "\n".join(text for part in as_objects(content) if (text := get_string(part, "text")))


def parse_timestamp(value: object) -> datetime | None:
    """Parse ISO 8601 or Unix milliseconds. Returns None for an invalid or out-of-range `value`."""
    try:
        if isinstance(value, str):
            time = datetime.fromisoformat(value)
        elif isinstance(value, int | float):
            time = datetime.fromtimestamp(value / 1000, UTC)
        else:
            return None
    except (ValueError, OverflowError, OSError):
        return None
    if not 1970 < time.year < 2999:
        return None
    return time if time.tzinfo else time.replace(tzinfo=UTC)
