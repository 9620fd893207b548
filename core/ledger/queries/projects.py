"""List the projects that episodes ran in."""

from sqlalchemy import Connection, select

from skillcull.core.ledger.tables import episodes


def list_projects(db: Connection) -> list[str]:
    query = select(episodes.c.project).where(episodes.c.canary.is_(None)).distinct()
    return sorted(filter(None, db.scalars(query)))
