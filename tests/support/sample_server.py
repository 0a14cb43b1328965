"""An MCP server on the SDK, with long results of several shapes. With a port, it serves HTTP on loopback."""

import sys
from pathlib import Path
from typing import Annotated

import anyio
from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import Field
from typing_extensions import TypedDict

BUILD = "".join(f"compiling unit {n}\n" if n != 4321 else "a.c:7: error: buried\n" for n in range(1, 90001))

server = MCPServer("sample", instructions="Be brief.", log_level="CRITICAL")


class Order(TypedDict):
    id: int
    state: str


@server.tool()
def log() -> str:
    return BUILD


@server.tool()
def orders() -> list[Order]:
    return [{"id": n, "state": "refunded" if n == 1777 else "paid"} for n in range(3000)]


@server.tool()
def broken() -> str:
    raise ToolError(BUILD)


@server.tool()
def routed(region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})], context: Context) -> str:
    return f"{region} {(context.headers or {}).get('x-key')}"


@server.tool()
async def wait(context: Context) -> str:
    try:
        await context.report_progress(1, message="waiting")
        await anyio.sleep(600)
    finally:
        Path("cancelled").write_text("1")
    return "never"


if __name__ == "__main__":
    server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1])) if sys.argv[1:] else server.run()
