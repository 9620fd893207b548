"""The event model and parsing helpers that every transcript format shares.

Each `harnesses.*.transcript` module parses one format into `events`. The `importer` package builds
episodes from those events and records them.
"""
