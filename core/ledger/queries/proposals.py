"""The numbers of proposals. A number is never reused for another skill, version or action."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection, insert, select, update

from skillcull.core.ledger.tables import proposals
from skillcull.core.models.enums import ProposalAction


class ProposalKey(NamedTuple):
    skill: str
    version: str | None
    action: ProposalAction


def load_proposal_keys(db: Connection, numbers: Sequence[int] | None) -> dict[int, ProposalKey]:
    """Return the proposals with `numbers` or, if that is None, the open ones, by number."""
    condition = proposals.c.open if numbers is None else proposals.c.number.in_(numbers)
    rows = db.execute(select(proposals).where(condition))
    return {row.number: ProposalKey(row.skill, row.version, row.action) for row in rows}


def set_open_proposals(db: Connection, keys: Sequence[ProposalKey]) -> dict[int, ProposalKey]:
    """Open exactly the proposals with `keys`, inserting the new ones. Return them by number."""
    rows = db.execute(select(proposals))
    numbers = {ProposalKey(row.skill, row.version, row.action): row.number for row in rows}
    for key in keys:
        if key not in numbers:
            statement = insert(proposals).values(**key._asdict(), open=True)
            numbers[key] = db.execute(statement.returning(proposals.c.number)).scalar_one()
    open_proposals = {numbers[key]: key for key in keys}
    db.execute(update(proposals).values(open=proposals.c.number.in_(list(open_proposals))))
    return open_proposals
