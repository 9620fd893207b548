"""Derive codes from the messages that schema 0002 stored without one."""

import json

from sqlalchemy import Connection, select, update

from skillcull.core.ledger import tables
from skillcull.core.ledger.engines import insert_missing_rows
from skillcull.core.utils.hashing import compute_digest


def add_reason_codes(db: Connection) -> None:
    """Fill `rewrite.gate` and `reason_code`. Run it after redaction, which changes the digests."""
    rewrite = tables.rewrites.c
    rejected = db.execute(select(rewrite.id, rewrite.reason).where(rewrite.status == "rejected"))
    for attempt_id, reason in rejected.all():
        gate = reason.partition(":")[0]
        db.execute(update(tables.rewrites).where(rewrite.id == attempt_id).values(gate=gate))
    digests = {
        compute_digest(status["reason"])
        for snapshot in db.scalars(select(tables.releases.c.snapshot))
        for status in json.loads(snapshot)["standings"]
        if "delayed obsolescence" in status["reason"]
    }
    rows = [{"digest": digest, "code": "delayed-obsolescence"} for digest in sorted(digests)]
    insert_missing_rows(db, tables.reason_codes, rows)
