"""The MCP server, hooks and harness integrations that coding agents use."""
