"""Build training examples from the ledger."""
