"""Copy the ledger's content between SQLite files and databases."""

import sqlite3
from contextlib import closing
from pathlib import Path

from sqlalchemy import URL, Connection, func, select

from skillcull.core.config.home import Home
from skillcull.core.errors import ConflictError, LedgerUnavailableError
from skillcull.core.ledger import tables
from skillcull.core.ledger.database import Ledger
from skillcull.core.ledger.engines import insert_missing_rows
from skillcull.core.utils.files import create_private_file

_ROW_BATCH_SIZE = 10_000


def open_sqlite_ledger(home: Home) -> Ledger:
    """Open the SQLite file of `home`, even if a PostgreSQL URL is configured."""
    return Ledger(home, url=URL.create("sqlite", database=str(home.ledger)))


def copy_sqlite_file(source: Path, target: Path) -> None:
    """Copy a consistent snapshot. Raises `LedgerUnavailableError` if SQLite fails."""
    create_private_file(target)
    try:
        with closing(sqlite3.connect(source)) as reader, closing(sqlite3.connect(target)) as writer:
            reader.backup(writer)
    except sqlite3.Error as error:
        raise LedgerUnavailableError(f"{source} cannot be copied: {error}") from None


def copy_rows(source: Ledger, target: Ledger) -> None:
    """Copy every table. Raises `ConflictError` if `target` has episodes or releases."""
    with source.begin_read() as reader, target.begin_write() as writer:
        first_rows = (select(table).limit(1) for table in (tables.episodes, tables.releases))
        if any(writer.execute(query).first() for query in first_rows):
            raise ConflictError(
                f"{target.location} is in use. Restore into a new home or database, or add "
                "episodes to this one with `skillcull export episodes` and `skillcull import`."
            )
        writer.execute(tables.proposals.delete())
        for table in tables.LedgerRow.metadata.sorted_tables:
            rows = reader.execute(select(table).execution_options(yield_per=_ROW_BATCH_SIZE))
            for batch in rows.mappings().partitions():
                insert_missing_rows(writer, table, [dict(row) for row in batch])
        if not target.sqlite_path:
            _advance_sequences(writer)


def _advance_sequences(db: Connection) -> None:
    """Inserting an explicit key does not advance a PostgreSQL sequence."""
    for table in tables.LedgerRow.metadata.sorted_tables:
        if (column := table.autoincrement_column) is not None:
            sequence = func.pg_get_serial_sequence(f'"{table.name}"', column.name)
            db.execute(select(func.setval(sequence, func.max(column))))
