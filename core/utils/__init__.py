"""Helpers for files, text, hashing and git."""
