"""Run one agent on one task in one arm, and grade the result."""
