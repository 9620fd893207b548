"""Use cases that the CLI and the servers share."""
