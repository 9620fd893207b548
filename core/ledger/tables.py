"""The schema. A change here needs a migration. Times are Unix timestamps."""

from typing import Any

from sqlalchemy import JSON, BigInteger, Double, Index, Integer, Table, UniqueConstraint
from sqlalchemy.orm import registry
from sqlmodel import Field, SQLModel

# PostgreSQL consumes a sequence value on every upsert. SQLite autoincrements only INTEGER.
Serial: Any = BigInteger().with_variant(Integer, "sqlite")


class LedgerRow(SQLModel, registry=registry()):
    """Uses a separate registry, to avoid conflicts with a host program's SQLModel tables."""


class EpisodeRow(LedgerRow, table=True):
    __tablename__ = "episode"
    __table_args__ = (
        Index("ix_episode_conversation", "conversation", postgresql_using="hash"),
        Index("ix_episode_canary", "canary"),
        Index("episode_by_time", "time", "recorded"),
    )

    number: int | None = Field(None, primary_key=True, sa_type=Serial)
    id: str = Field(unique=True)
    recorded: float = Field(sa_type=Double)
    time: float | None = Field(sa_type=Double)
    conversation: str | None
    task_id: str | None
    task_type: str | None
    harness: str | None
    model: str | None
    canary: str | None
    turns: int | None = Field(sa_type=BigInteger)
    tokens: int | None = Field(sa_type=BigInteger)
    tool_errors: int | None = Field(sa_type=BigInteger)
    # The effective outcome, copied from the `outcome` table.
    reward: float | None = Field(sa_type=Double)
    source: str | None
    project: str | None
    commit: str | None
    end_commit: str | None
    branch: str | None
    changed_files: bool | None
    task: str | None
    extra: Any = Field(sa_type=JSON(none_as_null=True), nullable=True)
    author: str | None
    member: str | None
    unsent: int | None = Field(index=True)
    """The number of changes since the last upload to a team server."""
    ungraded_reason: str | None


class OfferRow(LedgerRow, table=True):
    __tablename__ = "offer"
    __table_args__ = (
        UniqueConstraint("episode", "skill"),
        Index("offer_by_skill", "skill", "version", "p", "offered", "contract", "episode"),
    )

    number: int | None = Field(None, primary_key=True, sa_type=Serial)
    episode: int = Field(foreign_key="episode.number", sa_type=Serial)
    skill: str
    version: str | None
    offered: bool
    p: float | None = Field(sa_type=Double)
    contract: str | None
    excluded: str | None


class ReadRow(LedgerRow, table=True):
    __tablename__ = "read"
    __table_args__ = (
        UniqueConstraint("episode", "key"),
        Index("read_by_skill", "skill", "version", "via", "episode"),
        Index("read_by_time", "time"),
    )

    number: int | None = Field(None, primary_key=True, sa_type=Serial)
    episode: int = Field(foreign_key="episode.number", sa_type=Serial)
    key: str
    id: str | None
    skill: str
    version: str | None
    via: str | None
    contract: str | None
    file: str | None
    size: int | None = Field(sa_type=BigInteger)
    time: float | None = Field(sa_type=Double)


class OutcomeRow(LedgerRow, table=True):
    __tablename__ = "outcome"
    __table_args__ = (UniqueConstraint("episode", "key"), Index("outcome_by_failure", "failure"))

    number: int | None = Field(None, primary_key=True, sa_type=Serial)
    episode: int = Field(foreign_key="episode.number", sa_type=Serial)
    key: str
    reward: float = Field(sa_type=Double)
    source: str
    failure: str | None
    time: float | None = Field(sa_type=Double)
    note: str | None


class TranscriptRow(LedgerRow, table=True):
    """The stamp of a transcript at its last import."""

    __tablename__ = "transcript"

    path: str = Field(primary_key=True)
    stamp: str


class MessageKeyRow(LedgerRow, table=True):
    """Maps the digest of a prompt's id, which a fork preserves, to its episode.

    It has no foreign key: the row outlives `data forget`, so that a fork's copy stays forgotten.
    """

    __tablename__ = "message_key"

    key: str = Field(primary_key=True)
    episode_id: str = Field(index=True)
    is_copy: bool


class VersionRow(LedgerRow, table=True):
    __tablename__ = "version"

    version: str = Field(primary_key=True)
    skill: str
    origin: str
    first_seen: float = Field(sa_type=Double)


class LineageRow(LedgerRow, table=True):
    """The known descendants of a blocked or retired skill."""

    __tablename__ = "lineage"

    key: str = Field(primary_key=True)
    record: str


class ProposalRow(LedgerRow, table=True):
    __tablename__ = "proposal"

    number: int | None = Field(None, primary_key=True, sa_type=Serial)
    skill: str
    version: str | None
    action: str
    open: bool
    """Whether the latest report includes the proposal."""


class RewriteRow(LedgerRow, table=True):
    __tablename__ = "rewrite"

    id: str = Field(primary_key=True)
    time: float = Field(sa_type=Double)
    skill: str
    parent: str
    teacher: str
    status: str
    reason: str
    child: str | None
    gate: str | None
    """The gate that rejected the rewrite."""


class ReasonCodeRow(LedgerRow, table=True):
    """Maps the digest of a `SkillStatus.reason` to a code, so that no reason text is parsed."""

    __tablename__ = "reason_code"

    digest: str = Field(primary_key=True)
    code: str


class SelectorRow(LedgerRow, table=True):
    __tablename__ = "selector"

    name: str = Field(primary_key=True)
    time: float = Field(sa_type=Double)
    rival: str | None
    wins: bool
    reason: str


class ReleaseRow(LedgerRow, table=True):
    __tablename__ = "release"

    number: int = Field(primary_key=True, sa_column_kwargs={"autoincrement": False})
    snapshot: str


class ObjectRow(LedgerRow, table=True):
    __tablename__ = "object"

    key: str = Field(primary_key=True)
    content: bytes


class TokenRow(LedgerRow, table=True):
    __tablename__ = "token"

    digest: str = Field(primary_key=True)
    name: str
    role: str
    issued: float = Field(sa_type=Double)
    revoked: float | None = Field(sa_type=Double)


class ForgottenRow(LedgerRow, table=True):
    """A tombstone, which stops a transcript import from restoring forgotten data."""

    __tablename__ = "forgotten"

    key: str = Field(primary_key=True)
    time: float = Field(sa_type=Double)


def _get_table(name: str) -> Table:
    return LedgerRow.metadata.tables[name]


# Statements are built on the tables: the ORM's objects would slow every read and import.
episodes = _get_table("episode")
offers = _get_table("offer")
reads = _get_table("read")
outcomes = _get_table("outcome")
transcripts = _get_table("transcript")
message_keys = _get_table("message_key")
versions = _get_table("version")
lineages = _get_table("lineage")
proposals = _get_table("proposal")
releases = _get_table("release")
rewrites = _get_table("rewrite")
reason_codes = _get_table("reason_code")
selectors = _get_table("selector")
objects = _get_table("object")
tokens = _get_table("token")
forgotten = _get_table("forgotten")
