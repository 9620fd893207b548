"""Evaluate selectors on held-out examples."""
