"""Compute the reward of a run, and detect tampering."""
