"""Run by Alembic, inside the transaction that `Ledger` opened."""

from alembic import context

from skillcull.core.ledger.tables import LedgerRow

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=LedgerRow.metadata,
    render_as_batch=True,
)
with context.begin_transaction():
    context.run_migrations()
