"""Check the database for corruption."""

from sqlalchemy import Connection


def find_corruption(db: Connection) -> str | None:
    """Return the first error of SQLite's quick check. Other databases are not checked."""
    if db.dialect.name != "sqlite":
        return None
    result = db.exec_driver_sql("PRAGMA quick_check(1)").scalar()
    return None if result == "ok" else str(result)
