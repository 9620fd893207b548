"""Identifiers, state files and model-facing text shared by the hooks and the server."""
