"""A server at a URL, by the SDK's Streamable HTTP transport, with what that transport lacks for a relay.

That is the routing headers, and a new session when the server has lost ours.
"""

from __future__ import annotations

import contextlib
import json
import queue
import re
from collections.abc import AsyncGenerator, Callable, Mapping
from http import HTTPStatus
from typing import Any

import anyio
import httpx2
import mcp_types as types
from anyio.to_thread import run_sync
from mcp.client.streamable_http import streamable_http_client
from mcp.shared import inbound
from mcp.shared.message import ClientMessageMetadata, SessionMessage

from ..._base.errors import UsageError
from .messages import JsonObject, MessageId, compact, id_of, member, parse, stated_version, to_line
from .sealing import SealingClient, sealed, unsealed, with_true_id

# The client decides how long a tool may take.
_TIMEOUT = httpx2.Timeout(30, read=None)
_GRACE_SECONDS = 3.0
_SESSION_HEADER = "mcp-session-id"
_HANDSHAKE = ("initialize", "notifications/initialized")
_NAMED_BY = {**inbound.NAME_BEARING_METHODS, **dict.fromkeys(("tasks/get", "tasks/update", "tasks/cancel"), "taskId")}
"""The parameter that `Mcp-Name` repeats. The SDK's table lacks the extension for tasks."""


class RemoteServer:
    """An `Upstream` at a URL. A network error fails the requests that meet it, and later ones try again."""

    def __init__(self, url: str, headers: Mapping[str, str]) -> None:
        """Raises `UsageError` unless `url` is an address on the web."""
        self._url = _checked_url(url)
        self._headers = headers
        self._outbox: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._routing = _Routing()

    def run(self, on_line: Callable[[bytes], None]) -> int:
        # Not uvloop: it drops the socket of a connection that is reset as it opens, and anyio then crashes.
        anyio.run(self._run, on_line)
        return 0

    def send(self, line: bytes) -> None:
        self._outbox.put(line)

    def hang_up(self) -> None:
        self._outbox.put(None)

    async def _run(self, on_line: Callable[[bytes], None]) -> None:
        async def receive() -> None:
            async for received in incoming:
                if isinstance(received, SessionMessage):
                    on_line(self._line_in(received.message.model_dump(by_alias=True, exclude_unset=True), session))

        session = _HttpSession()
        async with SealingClient(headers=self._headers, timeout=_TIMEOUT, auth=session) as client:
            # The SDK's own limit on an event is 1 MiB, and longer results are what we are for.
            transport = streamable_http_client(
                self._url, http_client=client, max_sse_event_size=None, keep_open_on_network_error=True
            )
            with anyio.CancelScope() as leaving:
                async with transport as (incoming, outgoing), anyio.create_task_group() as tasks:
                    tasks.start_soon(receive)
                    while line := await run_sync(self._outbox.get, abandon_on_cancel=True):
                        with contextlib.suppress(ValueError):  # What is no message cannot be posted.
                            await outgoing.send(self._routing.addressed(line))
                    leaving.deadline = anyio.current_time() + _GRACE_SECONDS
                    tasks.cancel_scope.cancel()

    def _line_in(self, envelope: JsonObject, session: _HttpSession) -> bytes:
        """The line for the relay: the server's own, or an error of the transport's."""
        if (line := unsealed(envelope)) is None:
            response = with_true_id(envelope, envelope)
            _drop_quotations(member(response, "error"))
            _add_http_status(response, session.refusals.pop(id_of(response), ""))
            return to_line(response)
        message = parse(line)
        if message and "method" not in message:
            response = with_true_id(message, envelope)
            session.refusals.pop(id_of(response), None)
            self._routing.learn_from(response)
            return line if response == message else to_line(response)
        return line


def _checked_url(url: str) -> str:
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


def _add_http_status(response: JsonObject, refusal: str) -> None:
    """Add the status to the words that the SDK puts in place of a body that is no message."""
    if refusal and member(response, "error").get("code") == types.INTERNAL_ERROR:
        advice = (
            "; `offcut proxy` cannot sign in, and sends only its --header" if refusal.startswith("HTTP 401") else ""
        )
        response["error"]["message"] += f" ({refusal}{advice})"


class _Routing:
    """The headers that repeat parts of a message. The SDK adds them in a client session, which a relay lacks."""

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

    def addressed(self, line: bytes) -> SessionMessage:
        """Raises `ValueError` unless it is a JSON-RPC message."""
        message = parse(line)
        typed = types.jsonrpc_message_adapter.validate_python(sealed(message, line))
        if message.get("method") == "initialize":
            self._greeting, self._agreed_version = id_of(message), ""
        headers = {inbound.MCP_PROTOCOL_VERSION_HEADER: self._agreed_version} if self._agreed_version else {}
        if version := stated_version(message):
            headers = {inbound.MCP_PROTOCOL_VERSION_HEADER: version} | self._headers_for(message)
        return SessionMessage(typed, ClientMessageMetadata(headers=headers))

    def _headers_for(self, request: JsonObject) -> dict[str, str]:
        # A header is UTF-8, so half a surrogate pair becomes U+FFFD there. The SDK knows no `Decimal`.
        method, params = request["method"], json.loads(re.sub("[\ud800-\udfff]", "\ufffd", compact(request["params"])))
        headers = {inbound.MCP_METHOD_HEADER: method}
        if isinstance(name := params.get(_NAMED_BY.get(method, "")), str):
            headers[inbound.MCP_NAME_HEADER] = inbound.encode_header_value(name)
            schema = self._input_schemas.get(name) if method == "tools/call" else None
            if schema and not inbound.find_invalid_x_mcp_header(schema):
                headers |= inbound.mcp_param_headers(inbound.x_mcp_header_map(schema), member(params, "arguments"))
        return headers


class _HttpSession(httpx2.Auth):
    """Renews the session, which the server may end at any time. It is an `Auth`, to see each request and response.

    A client must start a new session when it gets a 404 for the old one. Ours is on stdio and never sees that status,
    so its handshake is repeated here, and then the request, which the server has not acted on.
    """

    def __init__(self) -> None:
        self.refusals: dict[MessageId, str] = {}
        """The status with which a request was refused, which the SDK's errors do not name."""
        self._handshake: dict[str, httpx2.Request] = {}
        self._session = ""
        self._renewing = anyio.Lock()

    async def async_auth_flow(self, request: httpx2.Request) -> AsyncGenerator[httpx2.Request, httpx2.Response]:
        if request.url.userinfo:  # The library does this only if it has no `Auth`.
            request = next(httpx2.BasicAuth(request.url.username, request.url.password).auth_flow(request))
        message = parse(await request.aread())
        method, session = message.get("method"), self._session
        if method in _HANDSHAKE:
            self._handshake[method] = request
        response = yield self._in_session(request)
        if method == "initialize":
            self._session = response.headers.get(_SESSION_HEADER, "")
        elif response.status_code == HTTPStatus.NOT_FOUND and session and method and "id" in message:
            async with self._renewing:
                if self._session == session:  # Otherwise another request has renewed it meanwhile.
                    greeted = yield self._handshake["initialize"]
                    await greeted.aread()
                    if greeted.is_success:
                        self._session = greeted.headers.get(_SESSION_HEADER, "")
                        if confirmation := self._handshake.get("notifications/initialized"):
                            yield self._in_session(confirmation)
            response = yield self._in_session(request)
        if response.is_error and method and "id" in message:
            self.refusals[id_of(message)] = f"HTTP {response.status_code} {response.reason_phrase}".rstrip()

    def _in_session(self, request: httpx2.Request) -> httpx2.Request:
        """The SDK goes on naming the first session."""
        if request.headers.pop(_SESSION_HEADER, None) and self._session:
            request.headers[_SESSION_HEADER] = self._session
        return request
