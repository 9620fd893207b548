"""Renderers of the report. The terminal renderer is in `skillcull.cli`."""
