"""Inspect the agent's environment: programs, dependencies, project files and MCP tools."""
