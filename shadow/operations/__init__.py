"""Use cases that the CLI and the team server both call."""
