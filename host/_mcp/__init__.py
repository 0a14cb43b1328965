"""`offcut mcp`: the catalog over MCP."""
