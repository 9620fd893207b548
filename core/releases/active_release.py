"""Load the release being served from the home. Hooks import this: avoid slow imports."""

import logging
from dataclasses import replace
from pathlib import Path

from skillcull.core.config.home import Home
from skillcull.core.releases.lineage import Lineage, load_listing, parse_lineages
from skillcull.core.releases.release import Release
from skillcull.core.utils.object_store import ObjectStore

logger = logging.getLogger(__name__)


class ActiveRelease:
    """The release being served. It is read from files, so it works without the ledger."""

    def __init__(self, home: Home) -> None:
        self._own = _ReleaseFile(home.release, home.lineages, ObjectStore(home.objects))
        self._team = _ReleaseFile(home.team_release, home.team_lineages)
        self._merged: tuple[Release, Release, Release] | None = None

    def load_release(self) -> Release:
        """Return the effective release. The files are parsed again only after they change."""
        return self.apply_team_release(self._own.load_release())

    def apply_team_release(self, own: Release) -> Release:
        """Return `own` merged with the team's release, or `own` outside a team."""
        if not self._team.path.exists() or not (team := self._team.load_release()).number:
            return own
        if not self._merged or self._merged[0] is not own or self._merged[1] is not team:
            self._merged = own, team, own.merge_team_release(team)
        return self._merged[2]


class _ReleaseFile:
    def __init__(self, path: Path, lineages_path: Path, store: ObjectStore | None = None) -> None:
        """With `store`, lineages that `lineages_path` lacks are derived from the stored skills."""
        self.path = path
        self._lineages_path = lineages_path
        self._store = store
        self._stamp: object = None
        self._release = Release()

    def load_release(self) -> Release:
        try:
            stamp = _get_stamp(self.path), _get_stamp(self._lineages_path)
            if stamp[0] and self._stamp != stamp:
                release = Release.from_json(self.path.read_text("utf-8"))
                self._release = replace(release, lineages=self._load_lineages(release))
                self._stamp = stamp
        except (OSError, ValueError, TypeError, KeyError) as error:
            logger.warning(
                "%s is corrupt (%s); any skillcull command repairs it.", self.path, error
            )
        return self._release

    def _load_lineages(self, release: Release) -> tuple[Lineage, ...]:
        try:
            lineages = parse_lineages(self._lineages_path.read_text("utf-8"))
        except (OSError, ValueError, TypeError, KeyError):
            lineages = ()
        missing_keys = release.inheritable_statuses.keys() - {lineage.key for lineage in lineages}
        if not self._store or not missing_keys:
            return lineages
        # The ledger has not been opened since an upgrade, or the file is lost.
        installed = set(load_listing(self._store, release.library).values())
        derived = (
            Lineage.from_store(self._store, key, release.inheritable_statuses[key].origin)
            for key in missing_keys
        )
        return (*lineages, *(replace(d, unrelated=tuple(installed - {d.key})) for d in derived))


def _get_stamp(path: Path) -> tuple[int, int] | None:
    """Unlike `get_file_stamp`, raise for a permission error, so that the caller logs it."""
    try:
        stat = path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    return stat.st_ino, stat.st_mtime_ns
