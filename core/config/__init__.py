"""Settings, team membership and the paths of the home directory."""
