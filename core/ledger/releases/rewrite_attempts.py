"""Storage of every rewrite that a teacher wrote, with its result."""

import json
import time
from dataclasses import asdict
from typing import Literal, NamedTuple

from sqlalchemy import Connection, select, update

from skillcull.core.ledger.engines import insert_missing_rows
from skillcull.core.ledger.tables import rewrites
from skillcull.core.releases.release import SkillStatus

RewriteAttemptStatus = Literal["rejected", "passed", "declined"]


class RewriteAttempt(NamedTuple):
    """The field names are columns of the `rewrite` table."""

    id: str
    skill: str
    parent: str
    teacher: str
    status: RewriteAttemptStatus
    """`rejected` by a gate, `passed` by all gates, or passed and then `declined` by the user."""
    reason: str
    child: SkillStatus | None
    gate: str | None = None
    """The gate that rejected the rewrite."""


def record_attempt(db: Connection, attempt: RewriteAttempt) -> None:
    """Insert `attempt`, unless its id is already stored."""
    child = json.dumps(asdict(attempt.child)) if attempt.child else None
    insert_missing_rows(db, rewrites, [attempt._asdict() | {"child": child, "time": time.time()}])


def decline_attempt(db: Connection, attempt_id: str) -> None:
    db.execute(update(rewrites).where(rewrites.c.id == attempt_id).values(status="declined"))


def load_attempts(db: Connection) -> list[RewriteAttempt]:
    """Return all attempts, oldest first."""
    columns = (rewrites.c[name] for name in RewriteAttempt._fields)
    return [
        RewriteAttempt(*row)._replace(child=row.child and SkillStatus(**json.loads(row.child)))
        for row in db.execute(select(*columns).order_by(rewrites.c.time))
    ]
