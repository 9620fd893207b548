"""The catalogue that members mirror: the available skills and the active release."""

import logging
import os
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from skillcull.core.config.membership import TEAM_ORIGIN_PREFIX
from skillcull.core.errors import ConflictError
from skillcull.core.library.discovery.roots import get_configured_directories
from skillcull.core.library.skill_library import SkillLibrary
from skillcull.core.models.skill import Skill
from skillcull.core.releases.active_release import ActiveRelease
from skillcull.core.releases.lineage import serialize_lineages
from skillcull.core.releases.release import Release
from skillcull.core.releases.rewrites import list_rewrite_objects
from skillcull.core.search.ranker.model import get_ranker_key
from skillcull.core.utils.hashing import compute_digest
from skillcull.core.utils.text import replace_unprintable
from skillcull.plugin.server.initializer import BackgroundInitializer
from skillcull.plugin.team_client.messages import MAX_BODY_BYTES, CatalogueResponse

logger = logging.getLogger(__name__)


class CatalogueSnapshot(NamedTuple):
    body: str
    etag: str
    """Identical on every replica."""
    sources: dict[str, tuple[str, str] | None]
    """For each key that members may fetch: a skill name and file path, or None for an object."""


class CatalogueService:
    """Serves the catalogue and its files. The latest snapshot is cached."""

    def __init__(self, initializer: BackgroundInitializer, active_release: ActiveRelease) -> None:
        self._initializer = initializer
        self._active_release = active_release
        self._get_cached_snapshot = lru_cache(1)(self._build_snapshot)
        self._had_skills = False

    def require_library(self) -> SkillLibrary:
        """Return the library, or raise `OSError` if its checkout is missing or has become empty.

        Members would treat a lost mount or an unfinished clone as the deletion of every skill.
        """
        library = self._initializer.get_library()
        has_skills = len(library) > 0
        self._had_skills |= has_skills
        became_empty = self._had_skills and not has_skills
        if became_empty or not all(map(Path.is_dir, get_configured_directories())):
            raise OSError("The server's checkout of the skills is missing or empty.")
        return library

    def get_snapshot(self) -> CatalogueSnapshot:
        fingerprint = self.require_library().get_fingerprint()
        release = self._active_release.load_release()
        return self._get_cached_snapshot((fingerprint, release.lineages), release)

    def read_files(self, keys: list[str]) -> list[bytes]:
        """Return the contents of as many leading `keys` as fit in one response.

        Raises:
            ConflictError: A key is not in the current catalogue.
        """
        sources, library = self.get_snapshot().sources, self._initializer.get_library()
        if not sources.keys() >= set(keys):
            raise ConflictError("The catalogue has changed. Fetch it again.")
        contents, total_bytes = [], 0
        for key in keys:
            skill_name, path = sources[key] or ("", "")
            # The object store can lack a skill's file if the disk was full.
            skill = None if library.store.has_object(key) else library.get(skill_name)
            content = library.read_file(skill, path) if skill else library.store.read_object(key)
            contents.append(content)
            total_bytes += len(content)
            if total_bytes > MAX_BODY_BYTES // 2:
                break
        return contents

    def _build_snapshot(self, _cache_key: object, release: Release) -> CatalogueSnapshot:
        logger.debug("Building the catalogue for release %d", release.number)
        return _build_catalogue(self._initializer.get_library(), release)


def _build_catalogue(library: SkillLibrary, release: Release) -> CatalogueSnapshot:
    skills, statuses, lineages = {}, [], release.get_active_lineages()
    sources: dict[str, tuple[str, str] | None] = {}
    executable_keys: set[str] = set()
    for skill in library.list_skills():
        status, directory = release.get_skill_status(skill), _get_mirror_directory(skill)
        if status.is_available:
            skills[directory] = {replace_unprintable(p): key for p, key in skill.files.items()}
            executable_keys |= {
                skill.files[path]
                for path in skill.bundled_files
                if os.access(os.path.join(skill.directory, path), os.X_OK)
            }
            sources |= {key: (skill.name, path) for path, key in skill.files.items()}
        if not status.is_available or release.find_decision(status):
            statuses.append(replace(status, origin=f"{TEAM_ORIGIN_PREFIX}/{directory}"))
    # A later decision overrides an inherited block, so the available skills come last.
    statuses.sort(key=lambda status: status.is_available)
    object_keys = _list_object_keys(library, release)
    body = CatalogueResponse(
        release=replace(release, statuses=(*release.statuses, *statuses)).to_json(),
        lineages=serialize_lineages(replace(lineage, entry_path=None) for lineage in lineages),
        skills=skills,
        programs=sorted(executable_keys),
        objects=object_keys,
    ).model_dump_json()
    sources |= dict.fromkeys(object_keys)
    return CatalogueSnapshot(body, f'"{compute_digest(body)}"', sources)


def _list_object_keys(library: SkillLibrary, release: Release) -> list[str]:
    """Return the keys of the stored objects that `release` needs: its ranker and trial rewrites."""
    keys = [get_ranker_key(release.ranker)] if release.ranker else []
    for trial in release.trials_by_parent.values():
        with suppress(OSError):
            keys += list_rewrite_objects(library.store, trial)
    return [key for key in keys if library.store.has_object(key)]


def _get_mirror_directory(skill: Skill) -> str:
    """Keep the directory's base name: it names the skill if the frontmatter does not."""
    base_name = replace_unprintable(os.path.basename(skill.locations[0].path))
    return f"{compute_digest(skill.name)[:8]}/{base_name}"
