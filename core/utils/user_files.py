"""Write the user's own files. Read-only files are refused, and metadata is preserved."""

import errno
import os
import shutil
import stat
from pathlib import Path

from skillcull.core.errors import SkillcullError
from skillcull.core.utils.files import PRIVATE_FILE_MODE, write_atomically


class ReadOnlyFileError(SkillcullError):
    """A file, or the directory that contains it, is not writable."""


def check_writable(path: Path) -> None:
    """Raise `ReadOnlyFileError` unless `path` and its directory are writable. Follows symlinks."""
    target = Path(os.path.realpath(path))
    description = f"{path} (a link to {target})" if path.is_symlink() else str(path)
    directory = next(parent for parent in target.parents if parent.exists())
    if target.exists() and not _is_writable(target):
        raise ReadOnlyFileError(f"{description} is read-only, so it was not changed.")
    # Some distributions give /root the mode 550, although its files are meant to be writable.
    if not _is_writable(directory) and directory != Path.home().resolve():
        raise ReadOnlyFileError(
            f"{description} is in the read-only directory {directory}, so it was not changed."
        )


def write_user_file(path: Path, content: bytes, new_file_mode: int = PRIVATE_FILE_MODE) -> None:
    """Write `content`, preserving symlinks, hard links, mode, owner and extended attributes.

    The write is atomic, unless replacing the inode would lose one of those.

    Raises:
        ReadOnlyFileError: `path` or its directory is read-only.
    """
    check_writable(path)
    target = Path(os.path.realpath(path))
    if not target.exists():
        write_atomically(target, content, new_file_mode, durable=True)
    elif target.stat().st_nlink > 1 or not _try_replace(target, content):
        _overwrite_in_place(target, content)


def _is_writable(path: Path) -> bool:
    # `os.access` ignores the mode bits for root.
    return bool(path.stat().st_mode & stat.S_IWUSR) and os.access(path, os.W_OK)


def _try_replace(target: Path, content: bytes) -> bool:
    """Return False if the owner of `target` cannot be preserved, or `target` is a mount point."""
    file_stat = target.stat()
    replacement = target.with_name(f".{os.urandom(4).hex()}.tmp")
    try:
        write_atomically(replacement, content, durable=True)
        os.chown(replacement, file_stat.st_uid, file_stat.st_gid)
        shutil.copystat(target, replacement)
        os.utime(replacement)
        replacement.replace(target)
    except OSError as error:
        if error.errno in (errno.EPERM, errno.EINVAL, errno.EBUSY):
            return False
        raise
    finally:
        replacement.unlink(missing_ok=True)
    return True


def _overwrite_in_place(target: Path, content: bytes) -> None:
    old_size = target.stat().st_size
    try:  # Extend the file first, so that a full disk leaves the old content intact.
        with target.open("ab") as file:
            file.write(content[old_size:])
    except OSError:
        os.truncate(target, old_size)
        raise
    with target.open("r+b") as file:
        file.write(content)
        file.truncate()
        os.fsync(file.fileno())
