"""The version history of each skill."""

import time
from collections.abc import Collection

from sqlalchemy import Connection, select

from skillcull.core.ledger.database import Ledger
from skillcull.core.ledger.engines import insert_missing_rows
from skillcull.core.ledger.tables import versions
from skillcull.core.library.skill_library import SkillLibrary
from skillcull.core.utils.text import replace_unprintable


def record_versions(ledger: Ledger, library: SkillLibrary) -> None:
    """Insert the versions in `library` that the ledger does not have yet."""
    with ledger.begin_read() as db:
        known_versions = set(db.scalars(select(versions.c.version)))
    changed_names = (
        name for name, version in library.get_versions().items() if version not in known_versions
    )
    current_time = time.time()
    rows = [
        {
            "version": s.version,
            "skill": s.name,
            "origin": replace_unprintable(s.origin),
            "first_seen": current_time,
        }
        for s in filter(None, map(library.get, changed_names))
    ]
    if rows:
        with ledger.begin_write() as db:
            insert_missing_rows(db, versions, rows)


def load_version_history(db: Connection) -> dict[str, list[str]]:
    """Return the versions of each skill name, oldest first."""
    by_name: dict[str, list[str]] = {}
    for row in db.execute(select(versions).order_by(versions.c.first_seen)).mappings():
        by_name.setdefault(row["skill"], []).append(row["version"])
    return by_name


def load_first_seen_times(db: Connection, version_ids: Collection[str]) -> dict[str, float]:
    """Return the Unix time at which each of `version_ids` was recorded, oldest first."""
    query = select(versions.c.version, versions.c.first_seen).order_by(versions.c.first_seen)
    return dict(db.execute(query.where(versions.c.version.in_(version_ids))).all())
