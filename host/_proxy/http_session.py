"""Keeping up the session with a Streamable HTTP server, which may end it at any time."""

from __future__ import annotations

from collections.abc import AsyncGenerator
from http import HTTPStatus

import anyio
import httpx2

from .messages import MessageId, id_of, parse

_SESSION_HEADER = "mcp-session-id"
_HANDSHAKE = ("initialize", "notifications/initialized")


class HttpSession(httpx2.Auth):
    """Sees each request and its response, as a way of signing in would.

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
