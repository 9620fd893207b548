"""Loads skills into a persistent, incrementally updated index."""
