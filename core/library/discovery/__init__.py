"""Finds the directories that hold skills."""
