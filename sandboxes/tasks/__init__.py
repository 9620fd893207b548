"""Load and generate tasks in the Harbor format."""
