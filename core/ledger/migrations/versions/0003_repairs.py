"""Add ungraded reasons, message keys, lineages and reason codes, and repair the stored data."""

import sqlalchemy as sa
from alembic import context, op

from skillcull.core.ledger.repairs import outcomes, reason_codes, secrets, timestamps, transcripts

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("episode", sa.Column("ungraded_reason", sa.String()))
    op.add_column("rewrite", sa.Column("gate", sa.String()))
    op.create_table(
        "message_key",
        sa.Column("key", sa.String(), primary_key=True),
        sa.Column("episode_id", sa.String(), nullable=False),
        sa.Column("is_copy", sa.Boolean(), nullable=False),
    )
    op.create_index("ix_message_key_episode_id", "message_key", ["episode_id"])
    op.create_table(
        "lineage",
        sa.Column("key", sa.String(), primary_key=True),
        sa.Column("record", sa.String(), nullable=False),
    )
    op.create_table(
        "reason_code",
        sa.Column("digest", sa.String(), primary_key=True),
        sa.Column("code", sa.String(), nullable=False),
    )
    db, home = op.get_bind(), context.config.attributes["home"]
    timestamps.repair_timestamps(db)
    transcripts.repair_imported_tasks(db)
    outcomes.downgrade_outcomes(db, home)
    secrets.redact_stored_secrets(db, home)
    reason_codes.add_reason_codes(db)
