"""The differences between SQLite and PostgreSQL."""

import os
from collections.abc import Callable
from typing import Any, NamedTuple

from sqlalchemy import URL, Connection, Engine, Table, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError

from skillcull.core.config.home import Home
from skillcull.core.config.settings import Settings
from skillcull.core.errors import LedgerUnavailableError

DATABASE_URL_VARIABLE = "SKILLCULL_DATABASE_URL"


class SqlDialect(NamedTuple):
    """The statements that start each kind of transaction, and the database's capabilities."""

    begin_read: tuple[str, ...]
    begin_write: tuple[str, ...]
    begin_append: tuple[str, ...]
    begin_migration: tuple[str, ...]
    compact: tuple[str, ...]
    rebuild: tuple[str, ...]
    """Rewrites the files, so that no overwritten value remains in them."""
    max_writers: int
    """The number of transactions that can append concurrently."""
    json_array_function: str


_ACQUIRE_WRITE_LOCK = "SELECT pg_advisory_xact_lock(7355608)"
DIALECTS = {
    "sqlite": SqlDialect(
        begin_read=("BEGIN",),
        begin_write=("BEGIN IMMEDIATE",),
        begin_append=("BEGIN IMMEDIATE",),
        begin_migration=("PRAGMA journal_mode=WAL", "BEGIN IMMEDIATE"),
        compact=("VACUUM", "PRAGMA wal_checkpoint(TRUNCATE)"),
        rebuild=("VACUUM", "PRAGMA wal_checkpoint(TRUNCATE)"),
        max_writers=1,
        json_array_function="json_group_array",
    ),
    "postgresql": SqlDialect(
        begin_read=("BEGIN ISOLATION LEVEL REPEATABLE READ",),
        begin_write=("BEGIN", _ACQUIRE_WRITE_LOCK),
        begin_append=("BEGIN",),
        begin_migration=("BEGIN", _ACQUIRE_WRITE_LOCK),
        compact=("VACUUM episode, offer, read, outcome",),
        rebuild=("VACUUM (FULL, ANALYZE) episode, offer, read, outcome, rewrite, release",),
        max_writers=4,
        json_array_function="json_agg",
    ),
}


def resolve_database_url(home: Home, settings: Settings) -> URL:
    """Return the configured PostgreSQL URL, or else the URL of the home's SQLite file.

    Raises:
        LedgerUnavailableError: The configured URL is malformed.
    """
    if not (configured_url := os.environ.get(DATABASE_URL_VARIABLE) or settings.ledger.url):
        return URL.create("sqlite", database=str(home.ledger))
    try:
        url = make_url(configured_url.strip())
    except (ArgumentError, ValueError):
        url = URL.create("unknown")
    # With a second @, part of the password would be parsed as the host, and be displayed.
    if url.get_backend_name() not in ("postgres", "postgresql") or configured_url.count("@") > 1:
        raise LedgerUnavailableError(
            f"ledger.url or {DATABASE_URL_VARIABLE} must have the form "
            "postgresql://USER:PASSWORD@HOST/DATABASE, with %40 for an @ in the password"
        )
    return url.set(drivername="postgresql+psycopg")


def format_location(url: URL) -> str:
    """Return the SQLite path, or the PostgreSQL URL without credentials and query parameters."""
    if url.drivername == "sqlite":
        return str(url.database)
    host = str(url.host or url.query.get("host", ""))
    return f"postgresql://{host}{f':{url.port}' if url.port else ''}/{url.database or ''}"


def create_database_engine(url: URL, lock_timeout: float) -> Engine:
    """Create an engine that autocommits until an explicit BEGIN. `lock_timeout` is in seconds."""
    connect_args: dict[str, Any]
    if url.drivername == "sqlite":
        connect_args = {"timeout": lock_timeout, "isolation_level": None}
        # With a write-ahead log, NORMAL loses no commit when a process is killed.
        connect_statements = [
            "PRAGMA synchronous=NORMAL",
            "PRAGMA foreign_keys=ON",
            "PRAGMA secure_delete=ON",
        ]
    else:
        connect_args = {"autocommit": True, "connect_timeout": 3, "tcp_user_timeout": 5_000}
        connect_statements = [f"SET lock_timeout = {1000 * lock_timeout:.0f}"]
    engine = create_engine(url, connect_args=connect_args, hide_parameters=True, pool_size=12)
    event.listen(
        engine, "connect", lambda connection, _: [*map(connection.execute, connect_statements)]
    )
    return engine


def get_insert_factory(dialect: str) -> Callable[[Table], Any]:
    """Return the dialect's `insert`, which supports ON CONFLICT."""
    if dialect == "sqlite":
        from sqlalchemy.dialects import sqlite

        return sqlite.insert
    from sqlalchemy.dialects import postgresql

    return postgresql.insert


def insert_missing_rows(db: Connection, table: Table, rows: list[dict[str, Any]]) -> None:
    """Insert `rows`, skipping those that conflict with an existing row."""
    if rows:
        db.execute(get_insert_factory(db.dialect.name)(table).on_conflict_do_nothing(), rows)
