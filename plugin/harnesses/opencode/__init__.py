"""Integration with OpenCode."""
