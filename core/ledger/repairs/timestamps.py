"""Repair dates such as `20270103`, which schema 0002 stored as seconds since 1970."""

from contextlib import suppress
from datetime import UTC, datetime

from sqlalchemy import Connection, column, select, table, update


def repair_timestamps(db: Connection) -> None:
    for name in ("episode", "read", "outcome"):
        rows = table(name, column("time"))
        query = select(rows.c.time).distinct().where(rows.c.time.between(20000101, 20991231))
        for stored in db.scalars(query).all():
            with suppress(ValueError):  # not a date
                date = datetime.strptime(f"{stored:.10g}", "%Y%m%d").replace(tzinfo=UTC)
                db.execute(update(rows).where(rows.c.time == stored).values(time=date.timestamp()))
