"""Recognise a provider's usage limit, and find its reset time."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from email.utils import parsedate_to_datetime

USAGE_LIMIT_PATTERN = re.compile(
    r"usage.?limit|quota|rate.?limit|too many requests|status:? 429|resource.exhausted"
    r"|exhausted your|out of credits|spend cap",
    re.IGNORECASE,
)

_RESET_TIMESTAMP = re.compile(r'"resets_at"\s*:\s*(\d+)')


def describe_reset_time(headers: Mapping[str, str], body: str) -> str:
    """Return a sentence with the local time at which a 429 response expires, or ""."""
    with suppress(ValueError, OverflowError, OSError):
        retry_after = headers.get("retry-after", "")
        if match := _RESET_TIMESTAMP.search(body):
            timestamp = float(match[1])
        elif retry_after[:1].isdigit():
            timestamp = time.time() + float(retry_after)
        else:
            timestamp = parsedate_to_datetime(retry_after).timestamp()
        return f"It resets at {datetime.fromtimestamp(timestamp).astimezone():%Y-%m-%d %H:%M %Z}."
    return ""
