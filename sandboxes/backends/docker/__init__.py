"""Sandboxes on a Docker-compatible container engine."""
