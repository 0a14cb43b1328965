"""`offcut proxy`: another MCP server, with its long results fitted."""
