"""Storage of the trained selectors and rankers, with their evaluation results."""

import time
from typing import NamedTuple

from sqlalchemy import Connection, delete, insert, select

from skillcull.core.ledger.tables import selectors
from skillcull.core.releases.release import Release


class TrainedSelector(NamedTuple):
    """The field names are columns of the `selector` table."""

    name: str
    rival: str | None
    """The baseline that it was compared with. None is search without a selector."""
    wins: bool
    reason: str


def get_selector_kind(name: str) -> str:
    """Return the `Release` field for `name`: `selector` for a language model, or `ranker`."""
    return name.partition("-")[0]


def record_selector(db: Connection, selector: TrainedSelector) -> None:
    db.execute(delete(selectors).where(selectors.c.name == selector.name))
    db.execute(insert(selectors).values(**selector._asdict(), time=time.time()))


def list_trained_selectors(db: Connection) -> list[TrainedSelector]:
    """Return all selectors, oldest first."""
    columns = (selectors.c[name] for name in TrainedSelector._fields)
    return [
        TrainedSelector(*row) for row in db.execute(select(*columns).order_by(selectors.c.time))
    ]


def list_proposed_selectors(db: Connection, release: Release) -> list[TrainedSelector]:
    """Return, for each kind, the latest selector that outperformed the one in `release`."""
    winners = (
        s
        for s in list_trained_selectors(db)
        if s.wins and s.rival == getattr(release, get_selector_kind(s.name))
    )
    return list({get_selector_kind(selector.name): selector for selector in winners}.values())
