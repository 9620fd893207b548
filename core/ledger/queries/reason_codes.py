"""Machine-readable codes for the `reason` texts of skill statuses, keyed by the text's digest.

A code is not a field of `SkillStatus`, because older team members reject unknown keys in a release.
"""

from collections.abc import Mapping
from typing import Literal

from sqlalchemy import Connection, select

from skillcull.core.ledger.engines import insert_missing_rows
from skillcull.core.ledger.tables import reason_codes
from skillcull.core.utils.hashing import compute_digest

ReasonCode = Literal["delayed-obsolescence"]


def record_reason_codes(db: Connection, codes_by_reason: Mapping[str, ReasonCode]) -> None:
    for reason, code in codes_by_reason.items():
        insert_missing_rows(db, reason_codes, [{"digest": compute_digest(reason), "code": code}])


def find_reason_code(db: Connection, reason: str) -> ReasonCode | None:
    query = select(reason_codes.c.code).where(reason_codes.c.digest == compute_digest(reason))
    code: ReasonCode | None = db.scalar(query)
    return code
