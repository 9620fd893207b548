"""Track moves and copies of blocked and retired skills, so that no edit evades the decision."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import replace

from sqlalchemy import Connection

from skillcull.core.ledger.database import Ledger
from skillcull.core.ledger.releases import publication
from skillcull.core.ledger.releases.lineages import create_lineages, extend_lineages, save_lineages
from skillcull.core.library.skill_library import SkillLibrary
from skillcull.core.models.skill import Skill
from skillcull.core.releases.active_release import ActiveRelease
from skillcull.core.releases.lineage import Lineage, merge_lineages
from skillcull.core.releases.release import Release, SkillStatus
from skillcull.core.utils.cache import get_file_stamp
from skillcull.core.utils.files import write_atomically
from skillcull.core.utils.hashing import compute_digest


def track_lineages(ledger: Ledger, library: SkillLibrary) -> bool:
    """Add the descendants in `library` to their lineages. Return whether any lineage changed.

    The library is scanned only if it or a release has changed since the last scan.
    """
    home = ledger.home
    if not home.release.exists() and not home.team_release.exists():
        return False
    marker, fingerprint = home.cache / "lineages-tracked", library.get_fingerprint()
    release_files = (home.release, home.lineages, home.team_release, home.team_lineages)
    state = compute_digest(fingerprint, *map(get_file_stamp, release_files)).encode()
    if marker.exists() and marker.read_bytes() == state:
        return False
    with ledger.begin_read() as db:
        own_release = publication.load_current_release(db)
        active_release = ActiveRelease(home).apply_team_release(own_release)
        skills = library.list_skills() if active_release.inheritable_statuses else []
        has_changes = bool(_get_changed_lineages(db, library, skills))
    if has_changes:
        with ledger.begin_write() as db:
            save_lineages(db, _get_changed_lineages(db, library, skills))
            publication.request_enforcement(home, library)
        publication.update_release_file(ledger)
    else:
        with suppress(OSError):
            write_atomically(marker, state)
    return has_changes


def _get_changed_lineages(
    db: Connection, library: SkillLibrary, skills: list[Skill]
) -> tuple[Lineage, ...]:
    own_release = publication.load_current_release(db)
    created = _create_missing_lineages(db, own_release, library, skills)
    active_release = ActiveRelease(library.home).apply_team_release(
        replace(own_release, lineages=(*own_release.lineages, *created))
    )
    return merge_lineages((*created, *extend_lineages(active_release, skills)))


def _create_missing_lineages(
    db: Connection, release: Release, library: SkillLibrary, skills: list[Skill]
) -> list[Lineage]:
    """Create lineages for the decisions of version 0.1.0, which stored none."""
    missing = [s for s in release.inheritable_statuses.values() if not release.get_lineage(s)]
    if not missing:
        return []
    history = publication.load_release_history(db)
    by_release: dict[int, list[SkillStatus]] = defaultdict(list)
    for status in missing:
        number = next(r.number for r in history if status.lineage_key in r.inheritable_statuses)
        by_release[number].append(status)
    return [
        lineage
        for number, statuses in by_release.items()
        for lineage in create_lineages(db, library.store, statuses, history[number], skills)
    ]
