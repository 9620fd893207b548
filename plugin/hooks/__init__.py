"""Hook entry points. Every import here adds latency to each agent event."""
