"""The first tables."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

SERIAL = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def upgrade() -> None:
    op.create_table(
        "episode",
        sa.Column("number", SERIAL, nullable=False),
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("recorded", sa.Double(), nullable=False),
        sa.Column("time", sa.Double()),
        sa.Column("conversation", sa.String()),
        sa.Column("task_id", sa.String()),
        sa.Column("task_type", sa.String()),
        sa.Column("harness", sa.String()),
        sa.Column("model", sa.String()),
        sa.Column("canary", sa.String()),
        sa.Column("turns", sa.BigInteger()),
        sa.Column("tokens", sa.BigInteger()),
        sa.Column("tool_errors", sa.BigInteger()),
        sa.Column("reward", sa.Double()),
        sa.Column("source", sa.String()),
        sa.Column("project", sa.String()),
        sa.Column("commit", sa.String()),
        sa.Column("end_commit", sa.String()),
        sa.Column("branch", sa.String()),
        sa.Column("changed_files", sa.Boolean()),
        sa.Column("task", sa.String()),
        sa.Column("extra", sa.JSON(none_as_null=True)),
        sa.PrimaryKeyConstraint("number"),
        sa.UniqueConstraint("id"),
    )
    op.create_index(op.f("ix_episode_canary"), "episode", ["canary"])
    op.create_index(
        op.f("ix_episode_conversation"), "episode", ["conversation"], postgresql_using="hash"
    )
    op.create_table(
        "proposal",
        sa.Column("number", SERIAL, nullable=False),
        sa.Column("skill", sa.String(), nullable=False),
        sa.Column("version", sa.String()),
        sa.Column("action", sa.String(), nullable=False),
        sa.Column("open", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("number"),
    )
    op.create_table(
        "release",
        sa.Column("number", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("snapshot", sa.String(), nullable=False),
        sa.PrimaryKeyConstraint("number"),
    )
    op.create_table(
        "rewrite",
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("time", sa.Double(), nullable=False),
        sa.Column("skill", sa.String(), nullable=False),
        sa.Column("parent", sa.String(), nullable=False),
        sa.Column("teacher", sa.String(), nullable=False),
        sa.Column("status", sa.String(), nullable=False),
        sa.Column("reason", sa.String(), nullable=False),
        sa.Column("child", sa.String()),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "selector",
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("time", sa.Double(), nullable=False),
        sa.Column("rival", sa.String()),
        sa.Column("wins", sa.Boolean(), nullable=False),
        sa.Column("reason", sa.String(), nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "transcript",
        sa.Column("path", sa.String(), nullable=False),
        sa.Column("stamp", sa.String(), nullable=False),
        sa.PrimaryKeyConstraint("path"),
    )
    op.create_table(
        "version",
        sa.Column("version", sa.String(), nullable=False),
        sa.Column("skill", sa.String(), nullable=False),
        sa.Column("origin", sa.String(), nullable=False),
        sa.Column("first_seen", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("version"),
    )
    op.create_table(
        "offer",
        sa.Column("number", SERIAL, nullable=False),
        sa.Column("episode", SERIAL, nullable=False),
        sa.Column("skill", sa.String(), nullable=False),
        sa.Column("version", sa.String()),
        sa.Column("offered", sa.Boolean(), nullable=False),
        sa.Column("p", sa.Double()),
        sa.Column("contract", sa.String()),
        sa.Column("excluded", sa.String()),
        sa.ForeignKeyConstraint(
            ["episode"],
            ["episode.number"],
        ),
        sa.PrimaryKeyConstraint("number"),
        sa.UniqueConstraint("episode", "skill"),
    )
    op.create_index(
        "offer_by_skill", "offer", ["skill", "version", "p", "offered", "contract", "episode"]
    )
    op.create_table(
        "outcome",
        sa.Column("number", SERIAL, nullable=False),
        sa.Column("episode", SERIAL, nullable=False),
        sa.Column("key", sa.String(), nullable=False),
        sa.Column("reward", sa.Double(), nullable=False),
        sa.Column("source", sa.String(), nullable=False),
        sa.Column("failure", sa.String()),
        sa.Column("time", sa.Double()),
        sa.Column("note", sa.String()),
        sa.ForeignKeyConstraint(
            ["episode"],
            ["episode.number"],
        ),
        sa.PrimaryKeyConstraint("number"),
        sa.UniqueConstraint("episode", "key"),
    )
    op.create_index("outcome_by_failure", "outcome", ["failure"])
    op.create_table(
        "read",
        sa.Column("number", SERIAL, nullable=False),
        sa.Column("episode", SERIAL, nullable=False),
        sa.Column("key", sa.String(), nullable=False),
        sa.Column("id", sa.String()),
        sa.Column("skill", sa.String(), nullable=False),
        sa.Column("version", sa.String()),
        sa.Column("via", sa.String()),
        sa.Column("contract", sa.String()),
        sa.Column("file", sa.String()),
        sa.Column("size", sa.BigInteger()),
        sa.Column("time", sa.Double()),
        sa.ForeignKeyConstraint(
            ["episode"],
            ["episode.number"],
        ),
        sa.PrimaryKeyConstraint("number"),
        sa.UniqueConstraint("episode", "key"),
    )
    op.create_index("read_by_skill", "read", ["skill", "version", "via", "episode"])
