"""Create and restore backups. A backup is a usable home directory with a SQLite ledger."""

import logging
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from skillcull.core.config.home import Home
from skillcull.core.config.settings import save_setting
from skillcull.core.errors import ConflictError, InvalidInputError, NotFoundError
from skillcull.core.ledger import tokens
from skillcull.core.ledger.backup import copy_rows, copy_sqlite_file, open_sqlite_ledger
from skillcull.core.ledger.database import Ledger
from skillcull.core.ledger.repairs.secret_files import redact_files
from skillcull.core.utils.files import create_private_directory

logger = logging.getLogger(__name__)


def create_backup(ledger: Ledger, directory: Path) -> None:
    """Create `directory` atomically. Safe while servers run.

    Raises:
        ConflictError: `directory` exists, and is not an empty directory.
        InvalidInputError: `directory` is inside the home.
    """
    if directory.exists() and (not directory.is_dir() or any(directory.iterdir())):
        raise ConflictError(f"{directory} is in use. Give a new or empty directory.")
    if directory.resolve().is_relative_to(ledger.home.path.resolve()):
        raise InvalidInputError(f"The backup directory must be outside {ledger.home.path}.")
    logger.debug("Backing up %s to %s.", ledger.location, directory)
    create_private_directory(parent := directory.absolute().parent)
    with TemporaryDirectory(dir=parent, prefix=".skillcull-") as temporary_directory:
        staging = Home(Path(temporary_directory, "backup"))
        if ledger.sqlite_path:
            copy_sqlite_file(ledger.sqlite_path, staging.ledger)
        else:
            with open_sqlite_ledger(staging) as target:
                copy_rows(ledger, target)
        _copy_missing_files(ledger.home, staging)
        if staging.settings.exists():
            save_setting(staging, "ledger", "url", None)
        staging.path.replace(directory)


def restore_backup(ledger: Ledger, directory: Path) -> list[str]:
    """Copy the backup in `directory`, which is not modified, into an unused ledger.

    A token may have been revoked after the backup, so it stays valid only if it is in this home's
    token cache.

    Returns:
        The names of the owners whose tokens were revoked.

    Raises:
        NotFoundError: `directory` has no ledger file.
        ConflictError: `ledger` has episodes or releases.
    """
    if not (backup := Home(directory)).ledger.is_file():
        raise NotFoundError(f"{directory} is not a backup: it has no {backup.ledger.name}.")
    logger.debug("Restoring %s into %s.", directory, ledger.location)
    create_private_directory(ledger.home.path)
    with TemporaryDirectory(dir=ledger.home.path) as temporary_directory:
        staging = Home(Path(temporary_directory))
        copy_sqlite_file(backup.ledger, staging.ledger)  # opening it may migrate it
        with open_sqlite_ledger(staging) as source:
            revoked_names = _revoke_uncached_tokens(source, ledger.home)
            copy_rows(source, ledger)
    _copy_missing_files(backup, ledger.home)
    redact_files(ledger.home)  # the backup may predate the current redaction rules
    return revoked_names


def _revoke_uncached_tokens(ledger: Ledger, home: Home) -> list[str]:
    cached_owners = tokens.load_cached_token_owners(home)
    with ledger.begin_write() as db:
        owners = tokens.load_token_owners(db)
        names = [owner.name for digest, owner in owners.items() if digest not in cached_owners]
        for name in names:
            tokens.revoke_token(db, name)
    return names


def _copy_missing_files(source: Home, target: Home) -> None:
    """Skip caches, which can be rebuilt, and machine-specific files, such as the team token."""
    for root in (
        *(source.objects, source.imported_skills, source.contracts, source.tools),
        *(source.settings, source.drafts, source.trajectories, source.training),
    ):
        for path in filter(Path.is_file, (root, *root.rglob("*"))):
            if not (target_path := target.path / path.relative_to(source.path)).exists():
                create_private_directory(target_path.parent)
                shutil.copy(path, target_path)
