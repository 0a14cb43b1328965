"""A server at a URL, by the SDK's Streamable HTTP transport."""

from __future__ import annotations

import contextlib
import queue
import re
from collections.abc import Callable, Mapping
from typing import Any

import anyio
import httpx2
import mcp_types as types
from anyio.to_thread import run_sync
from mcp.client.streamable_http import streamable_http_client
from mcp.shared import inbound
from mcp.shared.message import ClientMessageMetadata, SessionMessage

from ...scopes import UsageError
from .exact_numbers import DisguisingClient, disguised, undisguised
from .http_session import HttpSession
from .messages import JsonObject, id_of, member, parse, to_line
from .own_messages import stated_version

# The client decides how long a tool may take.
_TIMEOUT = httpx2.Timeout(30, read=None)
_GRACE_SECONDS = 3.0


class RemoteServer:
    """A network error fails the requests that meet it, and later ones try again."""

    def __init__(self, url: str, headers: Mapping[str, str]) -> None:
        """Raises `UsageError` unless `url` is an address on the web."""
        self._url = _checked(url)
        self._headers = headers
        self._outbox: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._routing = _Routing()

    def run(self, on_line: Callable[[bytes], None]) -> int:
        anyio.run(self._run, on_line, backend_options={"use_uvloop": True})
        return 0

    def send(self, line: bytes) -> None:
        self._outbox.put(line)

    def hang_up(self) -> None:
        self._outbox.put(None)

    async def _run(self, on_line: Callable[[bytes], None]) -> None:
        async def receive() -> None:
            async for received in incoming:
                if isinstance(received, SessionMessage):
                    message = received.message.model_dump(by_alias=True, exclude_unset=True)
                    self._routing.learn_from(message)
                    if "method" not in message:
                        _drop_quotations(member(message, "error"))
                        _explain(message, session.refusals.pop(id_of(message), ""))
                    on_line(undisguised(to_line(message)))

        session = HttpSession()
        async with DisguisingClient(headers=self._headers, timeout=_TIMEOUT, auth=session) as client:
            # The SDK's own limit on an event is 1 MiB, and longer results are what we are for.
            transport = streamable_http_client(
                self._url, http_client=client, max_sse_event_size=None, keep_open_on_network_error=True
            )
            with anyio.CancelScope() as leaving:
                async with transport as (incoming, outgoing), anyio.create_task_group() as tasks:
                    tasks.start_soon(receive)
                    while line := await run_sync(self._outbox.get, abandon_on_cancel=True):
                        with contextlib.suppress(ValueError):  # What is no message cannot be posted.
                            await outgoing.send(self._routing.addressed(parse(disguised(line))))
                    leaving.deadline = anyio.current_time() + _GRACE_SECONDS
                    tasks.cancel_scope.cancel()


def _checked(url: str) -> str:
    try:
        parsed = httpx2.URL(url)
    except httpx2.InvalidURL as error:
        raise UsageError(f"proxy: --url is no valid address: {error}") from None
    if parsed.scheme not in ("http", "https") or not parsed.host or not 0 <= (parsed.port or 0) < 65536:
        raise UsageError(f"proxy: --url takes an http:// or https:// address, not one like {url[:12]!r}")
    return url


def _drop_quotations(error: JsonObject) -> None:
    """The SDK's own errors quote a redirect's URL, which may hold a key, and texts that it has cut inside a secret."""
    text = str(error.get("message"))
    if error.get("code") == types.PARSE_ERROR:
        error["message"] = text.partition("\n")[0]
    elif text.startswith("Redirect to "):
        error["message"] = re.sub(r"(https?://[^/?\s]+)\S*", r"\1/...", text)


def _explain(response: JsonObject, refusal: str) -> None:
    """Add the status to the words that the SDK puts in place of a body that is no message."""
    if refusal and member(response, "error").get("code") == types.INTERNAL_ERROR:
        advice = (
            "; `offcut proxy` cannot sign in, and sends only its --header" if refusal.startswith("HTTP 401") else ""
        )
        response["error"]["message"] += f" ({refusal}{advice})"


class _Routing:
    """The headers that repeat parts of a message. In the SDK they are the work of a session, which a relay has not."""

    def __init__(self) -> None:
        self._greeting: object = None
        self._agreed_version = ""
        self._input_schemas: dict[str, Any] = {}

    def learn_from(self, response: JsonObject) -> None:
        result = member(response, "result")
        if result and id_of(response) == self._greeting:
            self._agreed_version, self._greeting = str(result.get("protocolVersion", "")), None
        with contextlib.suppress(KeyError, TypeError):  # It is no list of tools.
            self._input_schemas |= {tool["name"]: tool["inputSchema"] for tool in result["tools"]}

    def addressed(self, message: JsonObject) -> SessionMessage:
        """Raises `ValueError` unless it is a JSON-RPC message."""
        typed = types.jsonrpc_message_adapter.validate_python(message)
        if message.get("method") == "initialize":
            self._greeting, self._agreed_version = id_of(message), ""
        headers = {inbound.MCP_PROTOCOL_VERSION_HEADER: self._agreed_version} if self._agreed_version else {}
        if version := stated_version(message):
            headers = {inbound.MCP_PROTOCOL_VERSION_HEADER: version} | self._repeated(message)
        return SessionMessage(typed, ClientMessageMetadata(headers=headers))

    def _repeated(self, request: JsonObject) -> dict[str, str]:
        method, params = request["method"], member(request, "params")
        headers = {inbound.MCP_METHOD_HEADER: method}
        if isinstance(name := params.get(inbound.NAME_BEARING_METHODS.get(method, "")), str):
            headers[inbound.MCP_NAME_HEADER] = inbound.encode_header_value(name)
            if method == "tools/call" and name in self._input_schemas:
                wanted = inbound.x_mcp_header_map(self._input_schemas[name])
                headers |= inbound.mcp_param_headers(wanted, member(params, "arguments"))
        return headers
