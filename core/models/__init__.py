"""Data models and file formats that every package shares."""
