"""The stdio server. While it serves, the SDK points descriptors 0 and 1 away from the connection."""

from __future__ import annotations

import itertools
from collections.abc import Collection
from importlib.metadata import version
from typing import Any

import anyio
from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server

from ...delivery import Budget, clean_terminal, escape_controls, to_text
from .._core.tools import LONGEST_ERROR
from .host import ToolHost

_INSTRUCTIONS = (
    "Offcut keeps long command output under references such as oc_1a2b3c4d. When output ends with"
    " `offcut read REF --lines A-B`, call the read tool with that reference, and each flag as the field of its name;"
    " do not run the command again."
)
_UNCONFINED = " These tools run outside the client's sandbox: {}."
_PROGRESS_SECONDS = 0.5
_PROGRESS_BYTES = 400


def run_server(host: ToolHost, served: Collection[str], budget: Budget | None, timeout: float | None) -> None:
    tools = [tool for tool in host.tools(typed=True) if tool.name in served]

    async def list_tools(context: ServerRequestContext[Any], params: object) -> types.ListToolsResult:
        described = [
            types.Tool(
                name=tool.name,
                description=tool.description,
                input_schema=tool.input_schema,
                annotations=types.ToolAnnotations(read_only_hint=tool.read_only),
            )
            for tool in tools
        ]
        return types.ListToolsResult(tools=described)

    async def call_tool(
        context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        if params.name not in served:
            return _result(f"offcut: {params.name[:60]!r} is not served; `offcut mcp --allow NAME` adds a command\n", 2)
        progress = _ProgressReporter(context, quotes=not host.settings.mask_secrets)
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(progress.report)
            arguments = params.arguments or {}
            reply = await host.call_tool(params.name, arguments, budget=budget, timeout=timeout, progress=progress.hear)
            tasks.cancel_scope.cancel()
            return _result(reply.text, reply.exit_code)
        raise AssertionError("only a finished call cancels its own task group")

    async def serve() -> None:
        unconfined = [tool.name for tool in tools if not tool.read_only]
        instructions = _INSTRUCTIONS + (_UNCONFINED.format(", ".join(unconfined)) if unconfined else "")
        server: Server[Any] = Server(
            "offcut",
            version=version("offcut"),
            instructions=instructions,
            on_list_tools=list_tools,
            on_call_tool=call_tool,
        )
        async with stdio_server() as (requests, replies), host:
            await server.run(requests, replies, server.create_initialization_options())

    anyio.run(serve, backend_options={"use_uvloop": True})


def _result(text: str, exit_code: int) -> types.CallToolResult:
    # No structured content: with it, Claude Code and Codex drop the text.
    failed = exit_code != 0 and len(text) <= LONGEST_ERROR
    return types.CallToolResult(content=[types.TextContent(text=text or "(no output)")], is_error=failed)


class _ProgressReporter:
    """Reports the latest line at a steady pace, which also keeps a client's timeout from firing."""

    def __init__(self, context: ServerRequestContext[Any], quotes: bool) -> None:
        """Without `quotes` it gives no line, since what it hears has not been masked."""
        self._session = context.session
        self._quotes = quotes
        self._latest = b""

    def hear(self, data: bytes, stream: str) -> None:
        if self._quotes:
            self._latest = (self._latest + data[-_PROGRESS_BYTES:])[-_PROGRESS_BYTES:]

    async def report(self) -> None:
        for count in itertools.count(1):
            await anyio.sleep(_PROGRESS_SECONDS)
            line = clean_terminal(to_text(self._latest)).rstrip().rpartition("\n")[2]
            await self._session.report_progress(count * _PROGRESS_SECONDS, message=escape_controls(line) or None)
