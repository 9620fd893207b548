"""Upsert episodes into the ledger's tables, and load them back."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import cache, lru_cache
from typing import Any, get_args

from sqlalchemy import (
    ColumnElement,
    Connection,
    Executable,
    Table,
    bindparam,
    case,
    delete,
    func,
    select,
    true,
    update,
)

from skillcull.core.ledger.engines import get_insert_factory
from skillcull.core.ledger.retention import filter_storable_episodes, get_retention_policy
from skillcull.core.ledger.tables import episodes, offers, outcomes, reads
from skillcull.core.models.enums import OutcomeSource
from skillcull.core.models.episode import Episode, EpisodeMetadata, EpisodeModel, Offer, Outcome
from skillcull.core.utils.hashing import compute_digest
from skillcull.core.utils.text import replace_surrogates

BATCH_SIZE = 1000

_MAX_CACHED_OFFERS = 4096
_METADATA_FIELDS = tuple(EpisodeMetadata.model_fields)
# These change while an episode runs, so the latest value wins. Elsewhere the first value wins.
_MUTABLE_FIELDS = (
    *("turns", "tokens", "tool_errors"),
    *("end_commit", "branch", "changed_files", "ungraded_reason"),
)

# Ascending precedence: by the rank of the source, then by time.
_SOURCE_RANKS = {source: rank for rank, source in enumerate(get_args(OutcomeSource))}
_OUTCOME_ORDER = (
    case(_SOURCE_RANKS, value=outcomes.c.source),
    func.coalesce(outcomes.c.time, 0),
    outcomes.c.number,
)
_READ_ORDER = (func.coalesce(reads.c.time, 0), reads.c.number)
_UPDATE_EFFECTIVE_OUTCOME = (
    update(episodes)
    .where(episodes.c.number.in_(bindparam("numbers", expanding=True)))
    .values(
        {
            name: select(outcomes.c[name])
            .where(outcomes.c.episode == episodes.c.number)
            .order_by(*(key.desc() for key in _OUTCOME_ORDER))
            .limit(1)
            .scalar_subquery()
            for name in ("reward", "source")
        }
    )
)


def record_episodes(db: Connection, batch: Sequence[Episode]) -> None:
    """Merge each partial episode into the stored episode of the same id. Idempotent.

    The retention policy applies: forgotten and expired episodes are skipped.
    """
    # PostgreSQL lets one statement change a row only once, so a repeated id starts a new pass.
    passes: dict[int, dict[str, Episode]] = defaultdict(dict)
    occurrences = Counter[str]()
    for episode in filter_storable_episodes(db, batch):
        episode_id = replace_nul(episode.id)
        passes[occurrences[episode_id]][episode_id] = episode
        occurrences[episode_id] += 1
    for episodes_by_id in passes.values():
        _upsert_episodes(db, episodes_by_id)


def update_effective_outcomes(db: Connection, episode_numbers: Sequence[int]) -> None:
    """Copy the outcome of the highest precedence to each episode's `reward` and `source`."""
    db.execute(_UPDATE_EFFECTIVE_OUTCOME, {"numbers": episode_numbers})


def retract_inferred_outcomes(db: Connection, episode_numbers: Sequence[int]) -> None:
    """Delete the episodes' `inferred` outcomes, and update their effective outcomes."""
    is_inferred = outcomes.c.episode.in_(episode_numbers) & (outcomes.c.source == "inferred")
    db.execute(delete(outcomes).where(is_inferred))
    update_effective_outcomes(db, episode_numbers)


def delete_episodes(db: Connection, where: ColumnElement[bool]) -> int:
    """Delete the matching episodes with their offers, reads and outcomes. Return their count."""
    numbers = select(episodes.c.number).where(where)
    db.execute(numbers.with_for_update())  # the lock excludes a concurrent insert of a read
    for table in (offers, reads, outcomes):
        db.execute(delete(table).where(table.c.episode.in_(numbers)))
    return db.execute(delete(episodes).where(where)).rowcount


def has_episodes(db: Connection) -> bool:
    return db.scalar(select(episodes.c.number).limit(1)) is not None


def find_latest_episode_id(
    db: Connection, field: str, value: str, member: str | None = None
) -> str | None:
    """Return the id of the last episode whose `field` is `value`, among `member`'s if given."""
    query = select(episodes.c.id).where(episodes.c[field] == replace_nul(replace_surrogates(value)))
    if member:
        query = query.where(episodes.c.member == member)
    episode_id: str | None = db.scalar(query.order_by(episodes.c.number.desc()).limit(1))
    return episode_id


def load_episodes(
    db: Connection,
    where: ColumnElement[bool] | None = None,
    *,
    only_randomised_offers: bool = False,
) -> Iterator[Episode]:
    """Yield the matching episodes, complete and in insertion order.

    Code outside the ledger package uses the functions in `lookup`.

    Args:
        only_randomised_offers: Omit the offers without `p`, of which a listing has hundreds.
    """
    matching = select(episodes.c.number).where(true() if where is None else where)
    offer_filter = offers.c.p.is_not(None) if only_randomised_offers else None
    all_numbers = sorted(db.scalars(matching))
    for start in range(0, len(all_numbers), BATCH_SIZE):
        numbers = all_numbers[start : start + BATCH_SIZE]
        child_rows = {
            "offers": _load_child_rows(db, offers, numbers, offers.c.number, where=offer_filter),
            "reads": _load_child_rows(db, reads, numbers, *_READ_ORDER),
            "outcomes": _load_child_rows(db, outcomes, numbers, *_OUTCOME_ORDER),
        }
        query = select(episodes).where(episodes.c.number.in_(numbers)).order_by(episodes.c.number)
        for row in _fetch_dicts(db, query):
            children = {name: by_episode[row["number"]] for name, by_episode in child_rows.items()}
            yield Episode.model_validate(row | children | {"extra": row["extra"] or {}})


def replace_nul(text: str) -> str:
    """Replace NUL, which PostgreSQL cannot store in text, with U+FFFD."""
    return text.replace("\0", "\ufffd")


def _upsert_episodes(db: Connection, episodes_by_id: dict[str, Episode]) -> None:
    upserts = _build_upserts(db.dialect.name)
    unsent = 1 if get_retention_policy(db).is_team_member else None
    local_columns = {"recorded": time.time(), "unsent": unsent}
    episode_rows = [
        _to_row(episode, _METADATA_FIELDS) | local_columns | {"extra": episode.extra or None}
        for episode in episodes_by_id.values()
    ]
    numbers = dict(db.execute(upserts[episodes], episode_rows).all())
    child_rows: dict[Table, list[dict[str, Any]]] = defaultdict(list)
    for episode_id, episode in episodes_by_id.items():
        for table, row in _build_child_rows(episode):
            child_rows[table].append(row | {"episode": numbers[episode_id]})
    for table, rows in child_rows.items():
        db.execute(upserts[table], rows)
    if outcomes in child_rows:
        update_effective_outcomes(db, [row["episode"] for row in child_rows[outcomes]])


@cache
def _build_upserts(dialect: str) -> dict[Table, Any]:
    insert = get_insert_factory(dialect)
    insert_episode, insert_offer = insert(episodes), insert(offers)
    old, new = episodes.c, insert_episode.excluded
    merged: dict[str, Any] = {
        name: func.coalesce(new[name], old[name])
        if name in _MUTABLE_FIELDS
        else func.coalesce(old[name], new[name])
        for name in (*_METADATA_FIELDS, "extra")
        if name != "id"
    }
    merged["unsent"] = func.coalesce(old.unsent + 1, new.unsent)
    upsert_episode = insert_episode.on_conflict_do_update(index_elements=["id"], set_=merged)
    return {
        episodes: upsert_episode.returning(old.id, old.number),
        # The first offer of a skill is final, unless a failing contract excluded the skill.
        offers: insert_offer.on_conflict_do_update(
            index_elements=["episode", "skill"],
            set_={name: insert_offer.excluded[name] for name in Offer.model_fields},
            where=(offers.c.contract == "fails") & (insert_offer.excluded.contract != "fails"),
        ),
        reads: insert(reads).on_conflict_do_nothing(),
        outcomes: insert(outcomes).on_conflict_do_nothing(),
    }


def _load_child_rows(
    db: Connection,
    table: Table,
    episode_numbers: list[int],
    *order: ColumnElement[Any],
    where: ColumnElement[bool] | None = None,
) -> dict[int, list[dict[str, Any]]]:
    by_episode = defaultdict(list)
    query = select(table).where(table.c.episode.in_(episode_numbers)).order_by(*order)
    for row in _fetch_dicts(db, query if where is None else query.where(where)):
        by_episode[row["episode"]].append(row)
    return by_episode


def _fetch_dicts(db: Connection, query: Executable) -> list[dict[str, Any]]:
    """Several times faster than `Result.mappings`."""
    result = db.execute(query)
    names = [*map(str, result.keys())]
    return [dict(zip(names, row, strict=True)) for row in result.all()]


def _build_child_rows(episode: Episode) -> Iterator[tuple[Table, dict[str, Any]]]:
    for offer in episode.offers:
        yield offers, _to_offer_row(*vars(offer).items())
    counts_without_id = Counter[str]()
    for read in episode.reads:
        counts_without_id[read.skill] += read.id is None
        key = read.id or f"{read.skill}#{counts_without_id[read.skill]}"
        yield reads, _to_row(read) | {"key": replace_nul(key)}
    for outcome in episode.outcomes:
        yield outcomes, _to_row(outcome) | {"key": _compute_outcome_key(outcome)}


def _compute_outcome_key(outcome: Outcome) -> str:
    timestamp = _to_row(outcome)["time"]
    return compute_digest(outcome.source, float(outcome.reward), outcome.failure, timestamp)


@lru_cache(_MAX_CACHED_OFFERS)
def _to_offer_row(*fields: tuple[str, Any]) -> dict[str, Any]:
    """Cached, since each conversation lists the same skills. The caller must not modify it."""
    return _to_row(Offer.model_construct(**dict(fields)))


def _to_row(model: EpisodeModel, field_names: Sequence[str] = ()) -> dict[str, Any]:
    fields = vars(model)
    values = ((name, fields[name]) for name in field_names or fields)
    row = {name: replace_nul(v) or None if isinstance(v, str) else v for name, v in values}
    if isinstance(event_time := row.get("time"), datetime):
        row["time"] = event_time.timestamp()
    return row
