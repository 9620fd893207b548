"""Discovery, loading, indexing and lookup of the installed skills."""
