"""Agents that attempt tasks in a sandbox."""
