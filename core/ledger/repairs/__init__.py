"""Data repairs that migration 0003 runs. Each uses only the columns of that schema."""
