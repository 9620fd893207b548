"""Queries, documents, the inverted index and scoring."""
