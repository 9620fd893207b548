"""Canaries: sandboxed runs of the same tasks with and without a skill."""
