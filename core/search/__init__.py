"""Ranks skills for a task by BM25, embeddings and a ranker trained on past tasks."""
