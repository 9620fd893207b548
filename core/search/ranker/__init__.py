"""The ranker that `skillcull learn` trains from the ledger."""
