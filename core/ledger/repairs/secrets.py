"""Redact the secrets that the redactor of version 0.1.0 missed in rows and files."""

import json
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

from sqlalchemy import JSON, ColumnClause, Connection, bindparam, column, or_, select, table, update

from skillcull.core.config.home import Home
from skillcull.core.ledger.compaction import request_compaction
from skillcull.core.ledger.repairs.secret_files import redact_files, redact_release
from skillcull.core.redaction.episode_fields import redact_field
from skillcull.core.redaction.redactor import redact, redact_structure

_BATCH_SIZE = 2_000

Redactors = dict[str, Callable[[Any], Any]]


def redact_stored_secrets(db: Connection, home: Home) -> None:
    """Redact rows and files. `unsent` is unchanged: a team server redacts its rows on upgrade."""
    episode_fields = ("task", "ungraded_reason", "task_id", "task_type", "harness", "model")
    changed_row_counts = [
        _redact_rows(
            db,
            "episode",
            _create_redactors(*episode_fields, "branch") | {"extra": redact_structure},
        ),
        _redact_rows(db, "offer", _create_redactors("excluded")),
        _redact_rows(db, "read", _create_redactors("file")),
        _redact_rows(db, "outcome", _create_redactors("note")),
        _redact_rows(db, "rewrite", {"reason": redact}, key_name="id"),
        _redact_rows(db, "release", {"snapshot": _redact_snapshot}),
    ]
    if any(changed_row_counts):
        request_compaction(home)
    redact_files(home)


def _create_redactors(*field_names: str) -> Redactors:
    """Cached, since most values repeat."""
    return {name: lru_cache(1024)(partial(redact_field, name)) for name in field_names}


def _redact_snapshot(snapshot: str) -> str:
    return json.dumps(redact_release(json.loads(snapshot)))


def _redact_rows(
    db: Connection, table_name: str, redactors: Redactors, key_name: str = "number"
) -> int:
    """Apply each redactor to the column of its name. Returns the number of rows changed."""
    key: ColumnClause[Any] = column(key_name)
    columns = [column(n, JSON(none_as_null=True) if n == "extra" else None) for n in redactors]
    target = table(table_name, key, *columns)
    has_text = or_(*(text_column.is_not(None) for text_column in columns))
    first_page = select(key, *columns).where(has_text).order_by(key).limit(_BATCH_SIZE)
    page, changed_row_count = first_page, 0
    while rows := db.execute(page).all():
        changes = []
        for row_key, *old in rows:
            new = [value and fn(value) for fn, value in zip(redactors.values(), old, strict=True)]
            if new != old:
                changes.append(dict(zip(redactors, new, strict=True), row_key=row_key))
        if changes:
            db.execute(update(target).where(key == bindparam("row_key")), changes)
        changed_row_count += len(changes)
        page = first_page.where(key > rows[-1][0])
    return changed_row_count
