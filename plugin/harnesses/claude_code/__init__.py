"""Integration with Claude Code."""
