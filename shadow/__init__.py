"""Evaluation of skills. Its proposals change what agents see only once they are applied."""
