"""Find episodes for a user to inspect."""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, exists, func, or_, select

from skillcull.core.errors import InvalidInputError, NotFoundError
from skillcull.core.ledger.episodes.storage import load_episodes, replace_nul
from skillcull.core.ledger.queries.skill_usage import FAILURE_THRESHOLD
from skillcull.core.ledger.tables import episodes, offers, reads
from skillcull.core.models.episode import Episode
from skillcull.core.utils.text import replace_surrogates, to_single_line

_row = episodes.c
_OUTCOME_CONDITIONS = {
    "passed": _row.reward >= FAILURE_THRESHOLD,
    "failed": _row.reward < FAILURE_THRESHOLD,
    "missing": _row.reward.is_(None),
}
_MAX_LISTED_IDS = 5


class EpisodePage(NamedTuple):
    episodes: list[Episode]
    """Newest first."""
    match_count: int


class CanaryArmRow(NamedTuple):
    canary: str
    version: str | None
    treated: bool
    harness: str | None
    model: str | None
    time: float
    run_count: int
    success: float


def search_episodes(
    db: Connection,
    *conditions: ColumnElement[bool],
    limit: int | None,
    outcome: str | None = None,
    canary_prefix: str | None = None,
) -> EpisodePage:
    """Return the latest `limit` live episodes that match, or canary runs given `canary_prefix`."""
    where = [
        *conditions,
        _row.canary.is_(None) if canary_prefix is None else _has_prefix(_row.canary, canary_prefix),
        *([_OUTCOME_CONDITIONS[outcome]] if outcome else []),
    ]
    order = (func.coalesce(_row.time, _row.recorded).desc(), _row.number.desc())
    query = select(_row.id).where(*where).order_by(*order).limit(limit)
    ids = list(db.scalars(query))
    by_id = {episode.id: episode for episode in load_episodes(db, _row.id.in_(query))}
    match_count = db.scalar(select(func.count()).select_from(episodes).where(*where)) or 0
    return EpisodePage([by_id[episode_id] for episode_id in ids], match_count)


def build_read_condition(name: str) -> ColumnElement[bool]:
    """Match the episodes that count toward the reads of the skill `name`."""
    is_direct = func.coalesce(reads.c.via, "").not_in(("carried", "fetched"))
    reading = select(reads.c.episode).where(reads.c.skill == _to_storable(name), is_direct)
    return _row.number.in_(reading)


def is_skill_logged(db: Connection, name: str) -> bool:
    """Return whether any episode read or offered a skill called `name`."""
    conditions = (exists().where(table.c.skill == _to_storable(name)) for table in (reads, offers))
    return bool(db.scalar(select(or_(*conditions))))


def find_episode(db: Connection, prefix: str) -> Episode:
    """Return the episode whose id is `prefix`, or else the only one whose id starts with it.

    Raises:
        NotFoundError: No id starts with `prefix`.
        InvalidInputError: Several ids do.
    """
    query = select(_row.id).where(_has_prefix(_row.id, prefix))
    ids = list(db.scalars(query.order_by(func.length(_row.id), _row.id).limit(_MAX_LISTED_IDS + 1)))
    if not ids:
        raise NotFoundError(f"There is no episode {prefix}. `skillcull episodes` lists them.")
    if len(ids) > 1 and ids[0] != prefix:
        examples = ", ".join(ids[:_MAX_LISTED_IDS]) + ", ..." * (len(ids) > _MAX_LISTED_IDS)
        raise InvalidInputError(to_single_line(f"Several ids start with {prefix!r}: {examples}"))
    return next(load_episodes(db, _row.id == ids[0]))


def load_canary_arms(db: Connection, name: str, versions: Collection[str]) -> list[CanaryArmRow]:
    """Summarise the graded runs in each arm of the canaries of the skill `name` or `versions`."""
    query = (
        select(
            _row.canary,
            func.max(offers.c.version),
            offers.c.offered,
            func.max(_row.harness),
            func.max(_row.model),
            func.max(func.coalesce(_row.time, _row.recorded)),
            func.count(),
            func.avg(_row.reward),
        )
        .join(offers, offers.c.episode == _row.number)
        .where((offers.c.skill == _to_storable(name)) | offers.c.version.in_(versions))
        .where(_row.canary.is_not(None), _row.reward.is_not(None))
        .group_by(_row.canary, offers.c.offered)
    )
    return [CanaryArmRow(*row) for row in db.execute(query)]


def _has_prefix(column: ColumnElement[str], prefix: str) -> ColumnElement[bool]:
    # SQLite's LIKE ignores case.
    return func.substr(column, 1, len(prefix)) == _to_storable(prefix)


def _to_storable(text: str) -> str:
    return replace_nul(replace_surrogates(text))
