"""The full workflow on a small example, with a scripted agent."""
