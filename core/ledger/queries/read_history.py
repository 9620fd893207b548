"""Recent prompts with their reads and offers, for judging when each skill is read."""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import Connection, exists, func, select

from skillcull.core.ledger.queries.episode_columns import (
    EPISODE_TIME,
    EpisodeScope,
    build_episode_condition,
)
from skillcull.core.ledger.tables import episodes, offers, reads, versions
from skillcull.core.models.enums import ReadChannel


class PromptRow(NamedTuple):
    number: int
    time: float
    conversation: str
    """The episode's id, if it has no conversation."""
    harness: str | None
    project: str | None
    prompt: str


class ReadEventRow(NamedTuple):
    episode: int
    skill: str
    via: ReadChannel | None
    file: str | None

    @property
    def is_chosen_by_agent(self) -> bool:
        """Whether the agent itself loaded `SKILL.md` in this episode."""
        return self.via in ("native", "served", None) and self.file is None


class ConversationOffers(NamedTuple):
    is_offered: dict[int, bool]
    """Whether one skill was shown, by the number of each episode that has an offer of it."""
    episodes_with_offers: set[int]
    """The episodes that have an offer of any skill."""


def load_prompts(
    db: Connection, scope: EpisodeScope, limit: int, prompt_length: int
) -> list[PromptRow]:
    """Return the latest `limit` live episodes, oldest first, with tasks cut to `prompt_length`."""
    row, time = episodes.c, EPISODE_TIME
    latest = select(row.number).where(row.canary.is_(None), build_episode_condition(scope))
    query = select(
        row.number,
        time,
        func.coalesce(row.conversation, row.id),
        row.harness,
        row.project,
        func.substr(func.coalesce(row.task, ""), 1, prompt_length),
    ).where(row.number.in_(latest.order_by(time.desc(), row.number.desc()).limit(limit)))
    return list(map(PromptRow._make, db.execute(query.order_by(time, row.number))))


def load_reads(db: Connection, numbers: Collection[int]) -> list[ReadEventRow]:
    query = select(*(reads.c[name] for name in ReadEventRow._fields))
    return list(map(ReadEventRow._make, db.execute(query.where(reads.c.episode.in_(numbers)))))


def load_offers(db: Connection, skill: str, numbers: Collection[int]) -> ConversationOffers:
    offer = select(offers.c.offered).where(offers.c.episode == episodes.c.number)
    query = select(episodes.c.number, offer.where(offers.c.skill == skill).scalar_subquery()).where(
        episodes.c.number.in_(numbers), exists(offer)
    )
    rows = db.execute(query).all()
    is_offered = {number: bool(offered) for number, offered in rows if offered is not None}
    return ConversationOffers(is_offered, {number for number, _ in rows})


def load_version_times(db: Connection, skill: str, origin: str) -> dict[str, float]:
    """Return the time at which each version of one installed skill was first seen, latest first."""
    query = select(versions.c.version, versions.c.first_seen).where(
        versions.c.skill == skill, versions.c.origin == origin
    )
    return dict(db.execute(query.order_by(versions.c.first_seen.desc())).all())
