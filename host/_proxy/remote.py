"""A server at a URL, by the SDK's Streamable HTTP transport, with what that transport lacks for a relay.

That is the routing headers, a new session when the server has lost ours, and numbers that stay as they were written.
"""

from __future__ import annotations

import contextlib
import queue
import re
import secrets
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Mapping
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
from .messages import JsonObject, MessageId, id_of, member, parse, stated_version, to_line

# The client decides how long a tool may take.
_TIMEOUT = httpx2.Timeout(30, read=None)
_GRACE_SECONDS = 3.0
_SESSION_HEADER = "mcp-session-id"
_HANDSHAKE = ("initialize", "notifications/initialized")

_MARK = f"offcut-{secrets.token_hex(8)}:".encode()
_STRING_OR_NUMBER = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|(-?[0-9]++[.eE][-+0-9eE]++|-0\b)|[0-9]++')
_QUOTED_NUMBER = re.compile(rb'"' + _MARK + rb'([-+0-9.eE]+)"')
_EVENTS = "text/event-stream"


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
                    message = received.message.model_dump(by_alias=True, exclude_unset=True)
                    self._routing.learn_from(message)
                    if "method" not in message:
                        _drop_quotations(member(message, "error"))
                        _add_http_status(message, session.refusals.pop(id_of(message), ""))
                    on_line(_unquote_numbers(to_line(message)))

        session = _HttpSession()
        async with _ExactNumbersClient(headers=self._headers, timeout=_TIMEOUT, auth=session) as client:
            # The SDK's own limit on an event is 1 MiB, and longer results are what we are for.
            transport = streamable_http_client(
                self._url, http_client=client, max_sse_event_size=None, keep_open_on_network_error=True
            )
            with anyio.CancelScope() as leaving:
                async with transport as (incoming, outgoing), anyio.create_task_group() as tasks:
                    tasks.start_soon(receive)
                    while line := await run_sync(self._outbox.get, abandon_on_cancel=True):
                        with contextlib.suppress(ValueError):  # What is no message cannot be posted.
                            await outgoing.send(self._routing.addressed(parse(_quote_numbers(line))))
                    leaving.deadline = anyio.current_time() + _GRACE_SECONDS
                    tasks.cancel_scope.cancel()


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

    def addressed(self, message: JsonObject) -> SessionMessage:
        """Raises `ValueError` unless it is a JSON-RPC message."""
        typed = types.jsonrpc_message_adapter.validate_python(message)
        if message.get("method") == "initialize":
            self._greeting, self._agreed_version = id_of(message), ""
        headers = {inbound.MCP_PROTOCOL_VERSION_HEADER: self._agreed_version} if self._agreed_version else {}
        if version := stated_version(message):
            headers = {inbound.MCP_PROTOCOL_VERSION_HEADER: version} | self._headers_for(message)
        return SessionMessage(typed, ClientMessageMetadata(headers=headers))

    def _headers_for(self, request: JsonObject) -> dict[str, str]:
        method, params = request["method"], member(request, "params")
        headers = {inbound.MCP_METHOD_HEADER: method}
        if isinstance(name := params.get(inbound.NAME_BEARING_METHODS.get(method, "")), str):
            headers[inbound.MCP_NAME_HEADER] = inbound.encode_header_value(name)
            if method == "tools/call" and name in self._input_schemas:
                wanted = inbound.x_mcp_header_map(self._input_schemas[name])
                headers |= inbound.mcp_param_headers(wanted, member(params, "arguments"))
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


class _ExactNumbersClient(httpx2.AsyncClient):
    """Gets numbers through the SDK's transport as they were written.

    The transport reads every message into floats and writes it anew, which would round an amount or turn `1.10` into
    `1.1`. So it sees each number that is no integer as a string with a mark of ours, and the server sees the number.
    """

    def build_request(self, *args: Any, **options: Any) -> httpx2.Request:
        request = super().build_request(*args, **options)
        if _MARK not in request.read():
            return request
        del request.headers["content-length"]
        content, extensions = _unquote_numbers(request.content), request.extensions
        return httpx2.Request(
            request.method, request.url, headers=request.headers, content=content, extensions=extensions
        )

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        response = await super().send(request, **options)
        kind = response.headers.get("content-type", "").lower()
        if response.is_closed or response.is_redirect or not kind.startswith(("application/json", _EVENTS)):
            return response
        headers = response.headers.copy()
        for name in ("content-length", "content-encoding"):
            headers.pop(name, None)
        body = _QuotedBody(response, has_events=kind.startswith(_EVENTS))
        return httpx2.Response(
            response.status_code, headers=headers, stream=body, request=response.request, extensions=response.extensions
        )


class _QuotedBody(httpx2.AsyncByteStream):
    def __init__(self, response: httpx2.Response, has_events: bool) -> None:
        self._response = response
        self._has_events = has_events

    async def __aiter__(self) -> AsyncIterator[bytes]:
        """Whole lines at a time. No string or number goes on past the end of one."""
        held = bytearray()
        async for chunk in self._response.aiter_bytes():
            end = max(chunk.rfind(b"\n"), chunk.rfind(b"\r")) + 1
            if end:
                yield self._quoted(bytes(held + chunk[:end]))
                held.clear()
            held += chunk[end:]
        yield self._quoted(bytes(held))

    async def aclose(self) -> None:
        await self._response.aclose()

    def _quoted(self, data: bytes) -> bytes:
        if not self._has_events:
            return _quote_numbers(data)
        return b"".join(_quote_numbers(line) if line.startswith(b"data:") else line for line in data.splitlines(True))


def _quote_numbers(json: bytes) -> bytes:
    return _STRING_OR_NUMBER.sub(lambda token: b'"' + _MARK + token[1] + b'"' if token[1] else token[0], json)


def _unquote_numbers(json: bytes) -> bytes:
    return _QUOTED_NUMBER.sub(rb"\1", json)
