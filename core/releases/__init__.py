"""Releases, lineages and rewrites, as they are served without the ledger."""
