"""The skill library, search, the ledger and releases."""
