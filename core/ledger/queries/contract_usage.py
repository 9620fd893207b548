"""The contract statuses that were logged with a skill's offers and reads."""

from typing import NamedTuple

from sqlalchemy import Connection, func, select

from skillcull.core.ledger.tables import episodes, offers, reads
from skillcull.core.models.enums import ContractStatus


class ContractOfferCounts(NamedTuple):
    by_status: dict[ContractStatus, int]
    last_offer_number: int | None


class LoggedContractCheck(NamedTuple):
    version: str | None
    status: ContractStatus
    exclusion_reason: str | None


def count_contract_offers(db: Connection, skill: str) -> ContractOfferCounts:
    """Count the offers of `skill`, in any version, for which its contract was checked."""
    rows = db.execute(
        select(offers.c.contract, func.count(), func.max(offers.c.number))
        .where(offers.c.skill == skill, offers.c.contract.is_not(None))
        .group_by(offers.c.contract)
    ).all()
    last_number = max((number for _, _, number in rows), default=None)
    return ContractOfferCounts({status: count for status, count, _ in rows}, last_number)


def load_contract_check(db: Connection, offer_number: int) -> LoggedContractCheck:
    query = select(offers.c.version, offers.c.contract, offers.c.excluded)
    return LoggedContractCheck(*db.execute(query.where(offers.c.number == offer_number)).one())


def count_reads_while_held(
    db: Connection, skill: str, version: str, reward_below: float | None = None
) -> int:
    """Count the episodes that read `version` of `skill` while its contract held."""
    query = (
        select(func.count(reads.c.episode.distinct()))
        .join(episodes)
        .where(reads.c.skill == skill, reads.c.version == version, reads.c.contract == "holds")
    )
    if reward_below is not None:
        query = query.where(episodes.c.reward < reward_below)
    return db.scalar(query) or 0
