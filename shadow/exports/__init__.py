"""JSON Lines records for other tools. `docs/report.md` describes every field."""
