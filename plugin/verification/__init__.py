"""Attribute the result of a project's verify command to an episode."""
