"""Parse the retry delay that a server requests."""

import re
import time
from collections.abc import Mapping
from email.utils import mktime_tz, parsedate_tz

_NUMBER = re.compile(r"\d+(\.\d+)?", re.ASCII)
_GOOGLE_RETRY_INFO = re.compile(r'"retryDelay":\s*"(\d+(?:\.\d+)?)s"', re.ASCII)


def parse_retry_delay(headers: Mapping[str, str], body: str = "") -> float:
    """Return the delay in seconds, or 0 if there is no valid one. `headers` has lower-case keys."""
    if _NUMBER.fullmatch(milliseconds := headers.get("retry-after-ms", "")):
        return float(milliseconds) / 1000
    if _NUMBER.fullmatch(retry_after := headers.get("retry-after", "")):
        return float(retry_after)
    if retry_time := _parse_http_date(retry_after):
        # Relative to the server's own clock, which may differ from the local one.
        return max(0, retry_time - (_parse_http_date(headers.get("date", "")) or time.time()))
    retry_info = _GOOGLE_RETRY_INFO.search(body)
    return float(retry_info[1]) if retry_info else 0


def _parse_http_date(text: str) -> float | None:
    try:
        fields = parsedate_tz(text)
        return mktime_tz(fields) if fields else None
    except (ValueError, OverflowError):
        return None
