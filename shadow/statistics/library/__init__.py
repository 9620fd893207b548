"""Plan and analyse one experiment on a whole library. See `docs/library-method.md`."""
