"""Bulk reads of episodes, offers and reads, for the statistics' column arrays."""

import os
import re
from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray
from pydantic_core import from_json
from sqlalchemy import ColumnElement, Connection, String, cast, exists, func, or_, select, true

from skillcull.core.ledger.engines import DIALECTS
from skillcull.core.ledger.tables import episodes, offers, reads
from skillcull.core.models.enums import ContractStatus, ReadChannel

NUMERIC_COLUMNS = ("number", "time", "reward", "tokens", "turns")
LABEL_COLUMNS = (
    "conversation",
    "task_id",
    "task_type",
    "model",
    "harness",
    "source",
    "canary",
    "project",
)

EPISODE_TIME = func.coalesce(episodes.c.time, episodes.c.recorded)

_CHUNK_SIZE = 50_000


class EpisodeScope(Protocol):
    @property
    def since(self) -> float | None: ...
    @property
    def model(self) -> str | None: ...
    @property
    def project(self) -> str | None: ...


class ColumnChunk(NamedTuple):
    """One list of values for each of `NUMERIC_COLUMNS` and `LABEL_COLUMNS`."""

    numeric: list[list[float | None]]
    labels: list[list[Any]]


class OfferGroupRow(NamedTuple):
    skill: str
    version: str | None
    p: float | None
    offered: bool
    contract: ContractStatus | None
    episode_numbers: NDArray[np.intp]


class ReadGroupRow(NamedTuple):
    skill: str
    version: str | None
    via: ReadChannel | None
    episode_numbers: NDArray[np.intp]


def build_episode_condition(scope: EpisodeScope) -> ColumnElement[bool]:
    """Return the condition on `episodes` that selects those in `scope`."""
    condition: ColumnElement[bool] = true()
    if scope.since is not None:
        condition &= scope.since <= EPISODE_TIME
    if scope.model:
        condition &= _match_model(scope.model)
    if scope.project:
        condition &= _match_project(scope.project)
    return condition


def _match_model(name: str) -> ColumnElement[bool]:
    """Match part of a name, unless it is a whole one: `gpt-5` then excludes `gpt-5-mini`."""

    def normalize_column(column: ColumnElement[str]) -> ColumnElement[str]:
        return func.replace(func.replace(func.lower(column), ".", "-"), "_", "-", type_=String)

    key, model = re.sub(r"[._ ]", "-", name.lower()), normalize_column(episodes.c.model)

    def match_whole_name(column: ColumnElement[str]) -> ColumnElement[bool]:
        # A provider's prefix, a snapshot's date or a context size names the same model.
        padded = "/" + column + "$"
        suffixes = ("$", "-20", "@", "[", "-latest")
        return or_(*(padded.contains(f"/{key}{suffix}", autoescape=True) for suffix in suffixes))

    names = select(episodes.alias().c.model).distinct().subquery()
    has_whole_name = exists().where(match_whole_name(normalize_column(names.c.model)))
    return model.contains(key, autoescape=True) & (~has_whole_name | match_whole_name(model))


def _match_project(project: str) -> ColumnElement[bool]:
    """Match an absolute path and those below it, or the last components of a path."""
    path = (episodes.c.project + "/").self_group()
    directory = project.rstrip("/") + "/"
    if os.path.isabs(project):
        return func.substr(path, 1, len(directory)) == directory
    return ("/" + path).endswith(f"/{directory}", autoescape=True)


def load_episode_numbers(db: Connection, scope: EpisodeScope) -> list[int]:
    return list(db.scalars(select(episodes.c.number).where(build_episode_condition(scope))))


def iter_column_chunks(db: Connection) -> Iterator[ColumnChunk]:
    """Yield the episodes, in chunks. A missing `time` is replaced by the time of recording.

    A canary run with no offer or read is left out: it faulted, or it tested no skill's lift.
    """
    names = (*NUMERIC_COLUMNS, *LABEL_COLUMNS)
    columns = [EPISODE_TIME if name == "time" else episodes.c[name] for name in names]
    # Fetching a column as one JSON array is several times faster than fetching its rows.
    json_array = getattr(func, DIALECTS[db.dialect.name].json_array_function)
    query = select(*(cast(json_array(column), String) for column in columns)).where(
        episodes.c.canary.is_(None)
        | exists().where(offers.c.episode == episodes.c.number)
        | exists().where(reads.c.episode == episodes.c.number)
    )
    for first in range(0, (db.scalar(select(func.max(episodes.c.number))) or 0) + 1, _CHUNK_SIZE):
        in_chunk = episodes.c.number.between(first, first + _CHUNK_SIZE - 1)
        values = [from_json(text or "[]") for text in db.execute(query.where(in_chunk)).one()]
        yield ColumnChunk(values[: len(NUMERIC_COLUMNS)], values[len(NUMERIC_COLUMNS) :])


def load_model_written_numbers(db: Connection) -> list[int]:
    """Return the numbers of the canary runs whose case was written by a model."""
    # PostgreSQL's JSON operators reject a document with an escaped NUL, which output can have.
    query = select(episodes.c.number, episodes.c.extra).where(
        episodes.c.canary > "", cast(episodes.c.extra, String).contains('"model-written"')
    )
    rows = db.execute(query)
    return [number for number, extra in rows if extra.get("case_origin") == "model-written"]


def iter_offer_groups(db: Connection) -> Iterator[OfferGroupRow]:
    keys = (offers.c[name] for name in OfferGroupRow._fields[:-1])
    return map(OfferGroupRow._make, _group_episode_numbers(db, offers.c.episode, *keys))


def iter_read_groups(db: Connection) -> Iterator[ReadGroupRow]:
    keys = (reads.c[name] for name in ReadGroupRow._fields[:-1])
    return map(ReadGroupRow._make, _group_episode_numbers(db, reads.c.episode, *keys))


def _group_episode_numbers(
    db: Connection, episode: ColumnElement[int], *keys: ColumnElement[Any]
) -> Iterator[tuple[Any, ...]]:
    # Fetching one comma-separated string per group is many times faster than one row per episode.
    aggregate = func.aggregate_strings(cast(episode, String), ",")
    for *key, numbers in db.execute(select(*keys, aggregate).group_by(*keys)):
        yield *key, np.fromstring(numbers, np.intp, sep=",")
