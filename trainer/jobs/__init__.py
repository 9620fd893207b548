"""Training recipes, run directories and worker processes."""
