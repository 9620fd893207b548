"""Remove a duplicate episode without losing the evidence that only it has."""

from sqlalchemy import ColumnElement, Connection, Table, exists, func, select, true, update

from skillcull.core.ledger import tables
from skillcull.core.ledger.episodes.storage import delete_episodes, update_effective_outcomes

_episode = tables.episodes.c
_HOOK_FIELDS = ("end_commit", "author", "task_type")


def has_message_key() -> ColumnElement[bool]:
    """Whether an `episode` row was imported by a version that recognises forks."""
    return exists().where(tables.message_keys.c.episode_id == _episode.id)


def merge_episodes(db: Connection, duplicate_id: str, target_id: str) -> None:
    """Delete `duplicate_id`, after moving to `target_id` what a transcript cannot restore.

    Does nothing if either episode is missing.
    """
    duplicate = db.execute(select(tables.episodes).where(_episode.id == duplicate_id)).first()
    target = db.scalar(select(_episode.number).where(_episode.id == target_id))
    if duplicate is None or target is None:
        return
    read = tables.reads.c
    is_logged_by_server = (read.via == "served") & read.size.is_not(None)
    move_rows(db, tables.reads, duplicate.number, target, is_logged_by_server)
    move_rows(db, tables.offers, duplicate.number, target, tables.offers.c.p.is_not(None))
    move_rows(db, tables.outcomes, duplicate.number, target, tables.outcomes.c.source != "inferred")
    values = {
        name: func.coalesce(_episode[name], getattr(duplicate, name)) for name in _HOOK_FIELDS
    }
    db.execute(update(tables.episodes).where(_episode.number == target).values(values))
    update_effective_outcomes(db, [target])
    delete_episode(db, duplicate_id)


def move_rows(
    db: Connection,
    table: Table,
    source_number: int,
    target_number: int,
    where: ColumnElement[bool] | None = None,
) -> None:
    """Move offers, reads or outcomes between episode numbers, unless the target has them."""
    key = table.c.skill if table is tables.offers else table.c.key
    target_keys = db.scalars(select(key).where(table.c.episode == target_number)).all()
    is_new = (table.c.episode == source_number) & key.not_in(target_keys)
    db.execute(
        update(table)
        .where(is_new, true() if where is None else where)
        .values(episode=target_number)
    )


def delete_episode(db: Connection, episode_id: str) -> None:
    delete_episodes(db, _episode.id == episode_id)
