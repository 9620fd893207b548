"""Statements that correct a stored episode. `number` is the primary key of its row."""

from collections.abc import Collection, Mapping

from sqlalchemy import Connection, delete, select, update

from skillcull.core.ledger.tables import episodes, offers, reads, versions
from skillcull.core.models.episode import Read


def overwrite_episode_fields(db: Connection, number: int, values: Mapping[str, object]) -> None:
    """Set columns by name. Unlike `record_episodes`, this replaces values that are already set."""
    db.execute(update(episodes).where(episodes.c.number == number).values(dict(values)))


def delete_read(db: Connection, number: int, read_id: str | None) -> None:
    db.execute(delete(reads).where(reads.c.episode == number, reads.c.id == read_id))


def update_read_skill(db: Connection, number: int, read: Read) -> None:
    """Copy the skill and version of `read` to the stored read with the same id."""
    statement = update(reads).where(reads.c.episode == number, reads.c.id == read.id)
    db.execute(statement.values(skill=read.skill, version=read.version))


def delete_carried_reads(db: Connection, conversation: str | None, skill: str) -> None:
    numbers = select(episodes.c.number).where(episodes.c.conversation == conversation)
    is_carried = (reads.c.via == "carried") & (reads.c.skill == skill)
    db.execute(delete(reads).where(reads.c.episode.in_(numbers), is_carried))


def delete_offers(db: Connection, number: int, skills: Collection[str]) -> None:
    db.execute(delete(offers).where(offers.c.episode == number, offers.c.skill.in_(skills)))


def find_version_origin(db: Connection, version: str) -> str | None:
    origin: str | None = db.scalar(select(versions.c.origin).where(versions.c.version == version))
    return origin
