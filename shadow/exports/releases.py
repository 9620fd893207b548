"""Export the release history as snapshots, an audit trail or a list of retirements."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from sqlalchemy import Connection

from skillcull.core.ledger.queries.reason_codes import find_reason_code
from skillcull.core.ledger.queries.release_history import load_version_origins
from skillcull.core.ledger.releases.publication import load_release_history
from skillcull.core.releases.lineage import load_listing
from skillcull.core.releases.release import Release, SkillStatus, StatusChange
from skillcull.core.utils.object_store import ObjectStore

ExportRecord = dict[str, Any]


def export_snapshots(db: Connection, store: ObjectStore) -> Iterator[ExportRecord]:
    origins = load_version_origins(db)
    for release in load_release_history(db)[1:]:
        installed = [
            SkillStatus(name, origins.get(version), version)
            for name, version in load_listing(store, release.library).items()
        ]
        decisions = set(map(release.find_decision, installed))
        not_installed = (status for status in release.statuses if status not in decisions)
        statuses = [*map(release.resolve_status, installed), *not_installed]
        skills = [
            {"name": status.name, "version": status.version, **_serialize_status(status)}
            for status in sorted(statuses, key=lambda status: status.name)
        ]
        yield _serialize_release(release) | {"holdout": release.holdout, "skills": skills}


def export_audit(db: Connection) -> Iterator[ExportRecord]:
    for previous, release in pairwise(load_release_history(db)):
        if release.holdout != previous.holdout:
            yield _serialize_release(release) | {
                "skill": None,
                "version": None,
                "before": {"holdout": previous.holdout},
                "after": {"holdout": release.holdout},
                "reason": release.summary,
            }
        for change in release.list_changes_since(previous):
            yield _serialize_change(change, release) | {
                "before": _serialize_status(change.before),
                "after": _serialize_status(change.after),
            }


def export_retirements(db: Connection) -> Iterator[ExportRecord]:
    for previous, release in pairwise(load_release_history(db)):
        for change in release.list_changes_since(previous):
            before, after = change.before, change.after
            if after.state == "retired" != before.state:
                code = find_reason_code(db, after.reason)
                yield _serialize_change(change, release) | {
                    "from_state": before.state,
                    "delayed_obsolescence": after.was_stable or code == "delayed-obsolescence",
                    "replaced_by": after.replaced_by,
                }


def get_change_reason(change: StatusChange, release: Release) -> str:
    """Return the new reason or, for a change that sets none (a pin), the release's summary."""
    is_new = change.after.reason not in ("", change.before.reason)
    return change.after.reason if is_new else release.summary


def _serialize_release(release: Release) -> ExportRecord:
    return {
        "release": release.number,
        "time": release.time,
        "author": release.author,
        "summary": release.summary,
    }


def _serialize_change(change: StatusChange, release: Release) -> ExportRecord:
    return _serialize_release(release) | {
        "skill": change.after.name,
        "version": change.after.version,
        "reason": get_change_reason(change, release),
    }


def _serialize_status(status: SkillStatus) -> ExportRecord:
    return {
        "state": status.state,
        "pinned": status.pinned,
        "blocked": status.blocked,
        "p": status.p,
        **({"unlisted": True} if status.unlisted else {}),
    }
