"""Turn the commits of a repository into tasks."""
