"""Integration with Codex."""
