"""The database of episodes, versions, proposals and releases. All SQL is in this package."""
