"""Sandbox implementations."""
