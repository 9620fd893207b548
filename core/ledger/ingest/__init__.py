"""The paths by which episodes reach the ledger: servers, hooks and episode files."""
