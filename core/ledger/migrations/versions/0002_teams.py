"""Tokens, members, shared objects and forgetting."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("episode", sa.Column("author", sa.String()))
    op.add_column("episode", sa.Column("member", sa.String()))
    op.add_column("episode", sa.Column("unsent", sa.Integer()))
    op.create_index("ix_episode_unsent", "episode", ["unsent"])
    op.create_index("episode_by_time", "episode", ["time", "recorded"])
    op.create_index("read_by_time", "read", ["time"])
    op.create_table(
        "object",
        sa.Column("key", sa.String(), primary_key=True),
        sa.Column("content", sa.LargeBinary(), nullable=False),
    )
    op.create_table(
        "token",
        sa.Column("digest", sa.String(), primary_key=True),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("role", sa.String(), nullable=False),
        sa.Column("issued", sa.Double(), nullable=False),
        sa.Column("revoked", sa.Double()),
    )
    op.create_table(
        "forgotten",
        sa.Column("key", sa.String(), primary_key=True),
        sa.Column("time", sa.Double(), nullable=False),
    )
