"""Lift estimates and verdicts, computed from the episode log. See `docs/verdicts.md`."""
