"""One package per coding agent, and the logic that depends on an agent's settings."""
