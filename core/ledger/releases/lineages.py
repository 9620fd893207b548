"""Store the lineage of each blocked or retired skill, and extend it as skills change."""

import json
import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime

from sqlalchemy import Connection, delete, insert, select

from skillcull.core.ledger import tables
from skillcull.core.ledger.episodes.storage import replace_nul
from skillcull.core.models.fingerprint import SkillFingerprint, load_stored_version
from skillcull.core.models.skill import Skill
from skillcull.core.releases.lineage import Lineage, LineageIndex, load_listing
from skillcull.core.releases.release import Release, SkillStatus
from skillcull.core.utils.object_store import ObjectStore


def load_lineages(db: Connection) -> tuple[Lineage, ...]:
    records = db.scalars(select(tables.lineages.c.record).order_by(tables.lineages.c.key))
    return tuple(Lineage.from_dict(json.loads(record)) for record in records)


def save_lineages(db: Connection, lineages: Iterable[Lineage]) -> None:
    for lineage in lineages:
        key = replace_nul(lineage.key)
        db.execute(delete(tables.lineages).where(tables.lineages.c.key == key))
        db.execute(insert(tables.lineages).values(key=key, record=json.dumps(vars(lineage))))


def create_lineages(
    db: Connection,
    store: ObjectStore,
    statuses: Sequence[SkillStatus],
    decided_in: Release,
    skills: Sequence[Skill],
) -> list[Lineage]:
    """Build the lineages of `statuses`, which `decided_in` blocked or retired.

    A similar skill that was installed at that time is unrelated, since the user chose between
    the two. `skills` is the library as it is now, which may be long after the decision.
    """
    listing = load_listing(store, decided_in.library)
    decided_at = datetime.fromisoformat(decided_in.time).timestamp()
    by_key = {status.lineage_key: status for status in statuses}
    listed_versions = set(listing.values())
    earlier_rows, later_versions = defaultdict(list), defaultdict(list)
    for row in db.execute(select(tables.versions)):
        # `decided_at` is rounded down to the second.
        is_listed = row.version in listed_versions if listing else row.first_seen < decided_at + 1
        if is_listed or row.first_seen < decided_at:
            earlier_rows[row.skill if listing else None].append(row)
        else:
            later_versions[row.origin].append(row.version)
    lineages, unrelated = {}, {}
    for key, status in by_key.items():
        lineages[key] = Lineage.from_store(store, key, status.origin)
        for version in later_versions[status.origin]:  # edits in place since the decision
            lineages[key] = lineages[key].merge(Lineage.from_store(store, version, None))
        # A listing covers one project, so add same-named skills of others. Without a listing,
        # every skill that was known counts.
        unrelated[key] = {
            identifier
            for row in earlier_rows[status.name if listing else None]
            if row.origin != status.origin and (not listing or os.path.exists(row.origin))
            for identifier in (row.version, row.origin)
        }
    index = LineageIndex(lineages.values())
    for skill in skills:
        content = SkillFingerprint.from_skill(skill)
        for lineage in index.find_candidates(None, None, content):
            status = by_key[lineage.key]
            was_installed = skill.version in listed_versions or (
                skill.name in listing and skill.name != status.name
            )
            if not was_installed or not _is_similar(content, lineage):
                continue
            if status.blocked and _is_duplicate(store, skill, lineage.key):
                unrelated[lineage.key] -= {skill.version, skill.origin}
            else:
                unrelated[lineage.key] |= {skill.version, skill.origin}
    return [
        replace(lineage, unrelated=tuple(sorted(unrelated[key] - {key, *lineage.origins})))
        for key, lineage in lineages.items()
    ]


def extend_lineages(release: Release, skills: Iterable[Skill]) -> list[Lineage]:
    """Return the lineages of `release` that gain a version or an origin from `skills`."""
    extended: dict[str, Lineage] = {}
    for skill in skills:
        for status, lineage in release.find_ancestors(skill):
            # An edited copy of a retired skill counts as a new skill.
            tracks_origin = status.blocked or lineage.has_moved()
            origins = (skill.origin,) if tracks_origin else ()
            addition = Lineage(
                lineage.key, (SkillFingerprint.from_skill(skill),), (skill.version,), origins
            )
            if skill.version not in lineage.versions or not {*origins} <= {*lineage.origins}:
                extended[lineage.key] = extended.get(lineage.key, lineage).merge(addition)
    return list(extended.values())


def _is_similar(content: SkillFingerprint, lineage: Lineage) -> bool:
    """Use the most inclusive rules, which apply once the original has moved."""
    return any(
        content.is_copy_of(ancestor) or content.is_derived_from(ancestor, ancestor_moved=True)
        for ancestor in lineage.fingerprints
    )


def _is_duplicate(store: ObjectStore, skill: Skill, version: str) -> bool:
    """Whether `skill` has the instructions and the bundled files of `version`."""
    content = SkillFingerprint.from_skill(skill)
    stored = load_stored_version(store, version)
    if not stored or not content.is_copy_of(stored.fingerprint):
        return False
    bundled_files = {path: key for path, key in stored.files.items() if path != stored.entry}
    is_specific = content.is_distinctive() or content.name == stored.fingerprint.name
    return is_specific and bundled_files == {p: skill.files[p] for p in skill.bundled_files}
