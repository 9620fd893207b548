"""Parse the report's filters."""

import os
import re
import time
from datetime import datetime, timedelta
from pathlib import Path

from skillcull.core.config.harness_paths import find_project_root
from skillcull.core.errors import InvalidInputError
from skillcull.shadow.usage.scope import ReportScope

_DURATION = re.compile(r"-?(\d{1,9}(?:\.\d+)?)[ .]?([a-z]+?)s?(?:[ .]ago)?")
_DATE = re.compile(r"(\d{4})[-/.](\d\d?)(?:[-/.](\d\d?))?")
_SECONDS_PER_DAY = 86_400
_SECONDS_BY_UNIT = {
    unit: seconds
    for units, seconds in (
        ("min minute", 60),
        ("h hr hour", 3_600),
        ("d day", _SECONDS_PER_DAY),
        ("w wk week", 7 * _SECONDS_PER_DAY),
        ("mo month", 30 * _SECONDS_PER_DAY),
        ("y yr year", 365 * _SECONDS_PER_DAY),
    )
    for unit in units.split()
}
_DAYS_AGO = {"today": 0, "yesterday": 1}


def parse_scope(since: str | None, model: str | None, project: str | None) -> ReportScope:
    """Return the scope for the values of `--since`, `--model` and `--project`.

    Raises:
        InvalidInputError: A value is blank, or `since` is not a time in the past.
    """
    for option, value in (("--since", since), ("--model", model), ("--project", project)):
        if value is not None and not value.strip():
            raise InvalidInputError(f"{option} needs a value.")
    return ReportScope(
        since=parse_since(since, time.time()) if since else None,
        model=model.strip() if model else None,
        project=_resolve_project(project) if project else None,
    )


def parse_since(text: str, now: float) -> float:
    """Return the Unix time of a date, or of a duration before `now`. A date is in local time."""
    value = text.strip().lower()
    duration = _DURATION.fullmatch(value)
    if duration and duration[2] == "m":
        amount = duration[1]
        raise InvalidInputError(f"--since {text} is ambiguous: use {amount}mo or {amount}min.")
    if duration and duration[2] in _SECONDS_BY_UNIT:
        return max(now - float(duration[1]) * _SECONDS_BY_UNIT[duration[2]], 0)
    try:
        timestamp = _parse_date(value, now).timestamp()
    except (ValueError, OverflowError, OSError):
        raise InvalidInputError(
            f"--since needs a date such as 2026-12-01, or a duration such as 30d, not {text!r}."
        ) from None
    if timestamp > now:
        raise InvalidInputError(f"--since {text} is in the future.")
    return max(timestamp, 0)


def _parse_date(value: str, now: float) -> datetime:
    if value in _DAYS_AGO:
        value = str(
            datetime.fromtimestamp(now).astimezone().date() - timedelta(days=_DAYS_AGO[value])
        )
    if match := _DATE.fullmatch(value):
        return datetime(int(match[1]), int(match[2]), int(match[3] or 1)).astimezone()
    return datetime.fromisoformat(value.upper())


def _resolve_project(project: str) -> str:
    """Return a path as an absolute one, and a directory's name unchanged."""
    if project == os.curdir:  # the current project, from any of its subdirectories
        return str(find_project_root(Path.cwd()))
    is_path = os.sep in project or project in (os.pardir, "~")
    return os.path.abspath(os.path.expanduser(project)) if is_path else project
