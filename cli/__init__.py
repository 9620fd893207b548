"""The `skillcull` command."""
