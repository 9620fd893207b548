"""Train on complete tasks in sandboxes while the skill library evolves."""
