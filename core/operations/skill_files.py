"""Write an accepted rewrite over its parent's files, or restore them on a rollback.

No other code writes to a user's skill.
"""

import logging
import stat
from pathlib import Path

from skillcull.core.ledger.database import Ledger
from skillcull.core.ledger.releases import publication
from skillcull.core.releases.release import Release, SkillStatus
from skillcull.core.releases.rewrites import get_content_version, load_rewrite
from skillcull.core.utils.files import write_atomically
from skillcull.core.utils.object_store import ObjectStore
from skillcull.core.utils.user_files import ReadOnlyFileError, check_writable, write_user_file

logger = logging.getLogger(__name__)


def sync_skill_files(ledger: Ledger) -> None:
    """Apply the current release's replacements, including any that a crash interrupted."""
    marker, store = ledger.home.files_release, ObjectStore(ledger.home.objects)

    def load_applied_release() -> Release:
        return Release.from_json(marker.read_text("utf-8")) if marker.exists() else Release()

    with ledger.begin_read() as db:
        if (
            _get_replacements(publication.load_current_release(db)).keys()
            == _get_replacements(load_applied_release()).keys()
        ):
            return
    with ledger.begin_write() as db:  # one process at a time
        release = publication.load_current_release(db)
        before, after = _get_replacements(load_applied_release()), _get_replacements(release)
        for status in reversed([s for version, s in before.items() if version not in after]):
            _replace_files(store, status, forward=False)
        for status in (s for version, s in after.items() if version not in before):
            _replace_files(store, status, forward=True)
        write_atomically(marker, release.to_json().encode())


def _get_replacements(release: Release) -> dict[str | None, SkillStatus]:
    return {s.version: s for s in release.statuses if s.parent and s.state == "active"}


def _replace_files(store: ObjectStore, status: SkillStatus, forward: bool) -> None:
    rewrite = load_rewrite(store, status)
    parent_files, rewrite_files = (
        store.read_version_files(status.parent or ""),
        store.read_version_files(get_content_version(status.version)),
    )
    old, new = (parent_files, rewrite_files) if forward else (rewrite_files, parent_files)
    changed_names = [name for name in old | new if old.get(name) != new.get(name)]
    paths = {name: Path(rewrite.directory, name).resolve() for name in changed_names}
    if any(
        _read_if_exists(path) not in (old.get(name), new.get(name)) for name, path in paths.items()
    ):
        logger.warning(
            "%s was edited after the rewrite, so its files were not replaced.", rewrite.directory
        )
        return
    try:
        for path in paths.values():
            check_writable(path)
    except ReadOnlyFileError as error:
        logger.warning("%s Make the change in its repository.", error)
        return
    logger.debug("Replacing %d files in %s.", len(paths), rewrite.directory)
    new_file_mode = stat.S_IMODE(Path(rewrite.directory, rewrite.entry).stat().st_mode)
    for name, path in paths.items():
        if name in new:
            write_user_file(path, new[name], new_file_mode)
        else:  # the rewrite added this file, and the object store keeps a copy
            path.unlink(missing_ok=True)


def _read_if_exists(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() else None
