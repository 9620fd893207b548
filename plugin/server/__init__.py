"""The MCP server. A call goes from `app` to `tool_service`, the ledger, then `results`."""
