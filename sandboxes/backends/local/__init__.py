"""Run processes on the host, confined to a scratch directory."""
