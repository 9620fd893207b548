"""Replicate rewrites and rankers, through the ledger, to every home that shares it."""

from collections.abc import Iterable

from sqlalchemy import Connection, select

from skillcull.core.ledger.engines import insert_missing_rows
from skillcull.core.ledger.tables import objects
from skillcull.core.utils.object_store import ObjectStore


def share_objects(db: Connection, store: ObjectStore, keys: Iterable[str]) -> None:
    """Copy the objects with `keys` from `store` to the ledger."""
    insert_missing_rows(
        db, objects, [{"key": key, "content": store.read_object(key)} for key in keys]
    )


def fetch_shared_objects(db: Connection, store: ObjectStore) -> None:
    """Copy the ledger's objects that `store` lacks."""
    for key in [key for key in db.scalars(select(objects.c.key)) if not store.has_object(key)]:
        content = db.execute(select(objects.c.content).where(objects.c.key == key)).scalar_one()
        store.save_file(content, len(key))
