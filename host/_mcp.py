"""`offcut mcp`: the catalog's commands as the tools of an MCP server, on stdio.

Import it only after `has_sdk()`, since the SDK is an extra. While it serves, the SDK points descriptors 0 and 1 away
from the connection.
"""

from __future__ import annotations

import itertools
import os
from collections.abc import Collection, Mapping
from typing import Any, Protocol

import anyio
from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server

from .. import __version__
from .._base.errors import OffcutError
from .._base.text import Listener, escape_controls, to_text
from ..catalog._module import Command
from ..delivery._values.budget import Budget
from ..delivery._values.channel import Channel
from ..delivery._values.terminal import clean_terminal
from ._core.tools import LONGEST_ERROR, Tool, ToolReply
from ._settings.masking import masker_for, masks
from ._settings.settings import Settings

_INSTRUCTIONS = (
    "Offcut keeps long command output under references such as oc_1a2b3c4d. When output ends with"
    " `offcut read REF --lines A-B`, call the read tool with that reference, and each flag as the field of its name;"
    " do not run the command again."
)
_UNCONFINED = " These tools run outside the client's sandbox: {}."
_PROGRESS_SECONDS = 0.5
_PROGRESS_CHARACTERS = 400
_TAIL_BYTES = 1 << 14
"""Enough to tell that the latest line is part of a private key."""


class ToolHost(Protocol):
    """What the server needs of a `Host`, which it cannot name, since no frontend imports another."""

    @property
    def commands(self) -> Mapping[str, Command]: ...

    @property
    def unavailable(self) -> Mapping[str, str]: ...

    @property
    def settings(self) -> Settings: ...

    def tools(self, *, typed: bool) -> list[Tool]: ...

    async def call_tool(
        self,
        name: str,
        arguments: Mapping[str, Any],
        *,
        budget: Budget | None,
        timeout: float | None,
        progress: Listener,
    ) -> ToolReply: ...

    async def __aenter__(self) -> object: ...

    async def __aexit__(self, *_: object) -> None: ...


def run_server(host: ToolHost, served: Collection[str], budget: Budget | None, timeout: float | None) -> None:
    """Serve the commands named in `served` until the client leaves."""
    tools = [tool for tool in host.tools(typed=True) if tool.name in served]
    masker = masker_for(host.settings, os.environ, None) if masks(host.settings, for_a_model=True) else None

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
        if params.name in served:
            reply = await call_with_progress(context, params.name, params.arguments or {})
        else:
            refusal = f"offcut: {params.name[:60]!r} is not served; `offcut mcp --allow NAME` adds a command\n"
            reply = ToolReply(refusal, 2)
        failed = reply.exit_code != 0 and len(reply.text) <= LONGEST_ERROR
        # No structured content: with it, Claude Code and Codex drop the text.
        return types.CallToolResult(content=[types.TextContent(text=reply.text or "(no output)")], is_error=failed)

    async def call_with_progress(context: ServerRequestContext[Any], name: str, arguments: dict[str, Any]) -> ToolReply:
        tail = _OutputTail(Channel(line_filter=masker, secrets=masker))

        async def report() -> None:
            """At a steady pace, which also keeps a client's timeout from firing."""
            for count in itertools.count(1):
                await anyio.sleep(_PROGRESS_SECONDS)
                await context.session.report_progress(count * _PROGRESS_SECONDS, message=tail.latest_line() or None)

        async with anyio.create_task_group() as tasks:
            tasks.start_soon(report)
            reply = await host.call_tool(name, arguments, budget=budget, timeout=timeout, progress=tail.add)
            tasks.cancel_scope.cancel()
            return reply
        raise AssertionError("only a finished call cancels its own task group")

    async def serve() -> None:
        unconfined = [tool.name for tool in tools if not tool.read_only]
        instructions = _INSTRUCTIONS + (_UNCONFINED.format(", ".join(unconfined)) if unconfined else "")
        server: Server[Any] = Server(
            "offcut", version=__version__, instructions=instructions, on_list_tools=list_tools, on_call_tool=call_tool
        )
        async with stdio_server() as (requests, replies), host:
            await server.run(requests, replies, server.create_initialization_options())

    anyio.run(serve, backend_options={"use_uvloop": True})


class _OutputTail:
    """The end of what a running command has printed, for progress reports."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._tails = {"stdout": b"", "stderr": b""}
        self._latest = b""

    def add(self, data: bytes, stream: str) -> None:
        self._latest = self._tails[stream] = (self._tails[stream] + data[-_TAIL_BYTES:])[-_TAIL_BYTES:]

    def latest_line(self) -> str:
        text = to_text(self._latest)
        whole_lines, _, unfinished = text.rpartition("\n")
        try:
            text = self._channel.filtered(whole_lines if self._channel.needs_whole_lines(unfinished) else text)
        except OffcutError:  # An owner's pattern has taken too long.
            return ""
        return escape_controls(clean_terminal(text).rstrip().rpartition("\n")[2][-_PROGRESS_CHARACTERS:])
