"""The SQL of the packages above core, one module per topic."""
