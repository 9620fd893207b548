"""Connections, transactions and migrations."""

import logging
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Self

from sqlalchemy import URL, Connection, inspect, text
from sqlalchemy.exc import DataError, DBAPIError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError

from skillcull.core.config.home import Home
from skillcull.core.config.settings import Settings, load_settings
from skillcull.core.errors import LedgerUnavailableError, SkillcullError, UnstorableValueError
from skillcull.core.ledger.compaction import get_compaction_marker
from skillcull.core.ledger.engines import (
    DIALECTS,
    create_database_engine,
    format_location,
    resolve_database_url,
)
from skillcull.core.ledger.retention import RetentionPolicy
from skillcull.core.utils.cache import get_file_stamp
from skillcull.core.utils.files import PRIVATE_FILE_MODE, create_private_file
from skillcull.core.utils.text import to_single_line

logger = logging.getLogger(__name__)

SCHEMA_VERSION = "0003"
"""The latest migration. Comparing with it avoids importing Alembic on every start."""

MIGRATIONS_DIRECTORY = Path(__file__).with_name("migrations")
_MIGRATION_LOCK_TIMEOUT_SECONDS = 60
_SQLSTATE_LIMIT_EXCEEDED = "54000"
_MIN_FREE_BYTES = 2**17


class Ledger:
    """A connection pool for the ledger, which many processes can open concurrently.

    Opening it runs pending migrations. `lock_timeout` is in seconds.

    Raises:
        LedgerUnavailableError: The database cannot be opened, or a transaction fails.
        UnstorableValueError: A transaction writes a value that the database rejects.
    """

    def __init__(self, home: Home, lock_timeout: float = 30, url: URL | None = None) -> None:
        self.home = home
        self.author: str | None = None
        """The author of published releases. None means the operating system's user."""
        self._cached_policy: tuple[object, RetentionPolicy] | None = None
        url = url or resolve_database_url(home, self._load_settings())
        self.location = format_location(url)
        self.sqlite_path = Path(self.location) if url.drivername == "sqlite" else None
        self.dialect = DIALECTS[url.get_backend_name()]
        self._engine = create_database_engine(url, lock_timeout)
        try:
            self._ensure_schema()
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._engine.dispose()

    def connect_autocommit(self) -> AbstractContextManager[Connection]:
        """Connect without a transaction, for a single query."""
        return self._begin()

    def begin_read(self) -> AbstractContextManager[Connection]:
        """Start a snapshot transaction, which does not wait for writers."""
        return self._begin(*self.dialect.begin_read)

    def begin_write(self) -> AbstractContextManager[Connection]:
        """Start a transaction that holds the exclusive write lock."""
        return self._begin(*self.dialect.begin_write)

    def begin_append(self) -> AbstractContextManager[Connection]:
        """Start a transaction for one episode. On PostgreSQL, it runs beside other writers."""
        return self._begin(*self.dialect.begin_append)

    def compact_database(self) -> None:
        """Remove deleted content from the database's files."""
        with self._begin(*self.dialect.compact):
            pass

    def get_retention_policy(self) -> RetentionPolicy:
        """Follow the current settings, so that a running server sees a change at once."""
        stamps = get_file_stamp(self.home.settings), get_file_stamp(self.home.membership)
        if not self._cached_policy or self._cached_policy[0] != stamps:
            self._cached_policy = (
                stamps,
                RetentionPolicy.from_settings(self.home, self._load_settings()),
            )
        return self._cached_policy[1]

    @contextmanager
    def _begin(self, *begin_statements: str) -> Iterator[Connection]:
        try:
            with self._engine.begin() as db:
                db.info[RetentionPolicy] = self.get_retention_policy
                for statement in begin_statements:
                    db.exec_driver_sql(statement)
                yield db
        except DBAPIError as error:
            if (
                isinstance(error, DataError)
                or getattr(error.orig, "sqlstate", "") == _SQLSTATE_LIMIT_EXCEEDED
            ):
                raise UnstorableValueError(
                    f"The ledger cannot store a value: {_get_first_line(error.orig)}"
                ) from error
            raise self._create_unavailable_error(error.orig) from error
        except PoolTimeoutError as error:
            raise self._create_unavailable_error("its connection pool is exhausted") from error

    def _ensure_schema(self) -> None:
        try:
            if self.sqlite_path:
                create_private_file(self.sqlite_path)
            with self.begin_read() as db:
                schema_version = _read_schema_version(db)
            logger.debug("Opened the ledger %s at schema %s.", self.location, schema_version)
            if schema_version is None or schema_version < SCHEMA_VERSION:
                self._run_migrations()
            elif schema_version != SCHEMA_VERSION:
                raise self._create_unavailable_error("a newer skillcull wrote it; upgrade this one")
            if get_compaction_marker(self.home).exists():
                self._rebuild_files()
        except OSError as error:
            raise self._create_unavailable_error(error) from error

    def _run_migrations(self) -> None:
        from alembic import command
        from alembic.config import Config
        from filelock import FileLock

        # SQLite does not serialise processes that switch the journal mode concurrently.
        lock = self.sqlite_path and FileLock(
            f"{self.sqlite_path}.lock", _MIGRATION_LOCK_TIMEOUT_SECONDS, mode=PRIVATE_FILE_MODE
        )
        with lock or nullcontext(), self._begin(*self.dialect.begin_migration) as db:
            config = Config(attributes={"connection": db, "home": self.home})
            config.set_main_option("script_location", str(MIGRATIONS_DIRECTORY).replace("%", "%%"))
            logger.debug("Migrating the ledger to schema %s.", SCHEMA_VERSION)
            command.upgrade(config, "head")

    def _rebuild_files(self) -> None:
        """If the disk is full or the database is busy, the next process to open it tries again."""
        from filelock import FileLock

        marker = get_compaction_marker(self.home)
        lock = FileLock(f"{self.home.ledger}.lock", timeout=0, mode=PRIVATE_FILE_MODE)
        with suppress(LedgerUnavailableError, OSError), lock, self._begin() as db:
            for statement in self.dialect.rebuild if marker.exists() else ():
                result = db.exec_driver_sql(statement)
                if result.returns_rows and result.scalar():  # a reader blocked the checkpoint
                    return
            marker.unlink(missing_ok=True)

    def _load_settings(self) -> Settings:
        """The settings select the database and its retention policy, so there is no fallback."""
        try:
            return load_settings(self.home)
        except (SkillcullError, OSError) as error:
            raise LedgerUnavailableError(str(error)) from None

    def _create_unavailable_error(self, cause: object) -> LedgerUnavailableError:
        with suppress(OSError):  # SQLite often reports a full disk as an I/O error
            if (
                self.sqlite_path
                and shutil.disk_usage(self.sqlite_path.parent).free < _MIN_FREE_BYTES
            ):
                cause = f"the disk is full ({_get_first_line(cause)})"
        return LedgerUnavailableError(
            f"The ledger {self.location} cannot be used: {_get_first_line(cause)}"
        )


def _get_first_line(cause: object) -> str:
    """Drop the other lines of a PostgreSQL error, which may quote data."""
    return to_single_line(str(cause).partition("\n")[0])


def _read_schema_version(db: Connection) -> str | None:
    if not inspect(db).has_table("alembic_version"):
        return None
    schema_version: str | None = db.scalar(text("SELECT version_num FROM alembic_version"))
    return schema_version
