"""The team server: MCP and a JSON API over HTTP."""
