"""Format times for display."""

from datetime import datetime


def format_date(moment: datetime | None) -> str:
    """Return the date in local time, or "-"."""
    return moment.astimezone().date().isoformat() if moment else "-"
