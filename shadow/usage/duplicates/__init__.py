"""Finds the skills that do the same job, and chooses the one to keep."""
