"""Getting numbers through the SDK's HTTP transport as they were written.

It reads every message into floats and writes it anew, which would round an amount or turn `1.10` into `1.1`. So each
number that is no integer passes through it as a string with a mark of ours.
"""

from __future__ import annotations

import re
import secrets
from collections.abc import AsyncIterator
from typing import Any

import httpx2

_MARK = f"offcut-{secrets.token_hex(8)}:".encode()
_STRING_OR_NUMBER = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|(-?[0-9]++[.eE][-+0-9eE]++|-0\b)|[0-9]++')
_DISGUISED = re.compile(rb'"' + _MARK + rb'([-+0-9.eE]+)"')
_EVENTS = "text/event-stream"


def disguised(json: bytes) -> bytes:
    return _STRING_OR_NUMBER.sub(lambda token: b'"' + _MARK + token[1] + b'"' if token[1] else token[0], json)


def undisguised(json: bytes) -> bytes:
    return _DISGUISED.sub(rb"\1", json)


class DisguisingClient(httpx2.AsyncClient):
    """Its user sees numbers in disguise, and the server sees them as they are."""

    def build_request(self, *args: Any, **options: Any) -> httpx2.Request:
        request = super().build_request(*args, **options)
        if _MARK not in request.read():
            return request
        del request.headers["content-length"]
        content, extensions = undisguised(request.content), request.extensions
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
        body = _DisguisedBody(response, has_events=kind.startswith(_EVENTS))
        return httpx2.Response(
            response.status_code, headers=headers, stream=body, request=response.request, extensions=response.extensions
        )


class _DisguisedBody(httpx2.AsyncByteStream):
    def __init__(self, response: httpx2.Response, has_events: bool) -> None:
        self._response = response
        self._has_events = has_events

    async def __aiter__(self) -> AsyncIterator[bytes]:
        """Whole lines at a time. No string or number goes on past the end of one."""
        held = bytearray()
        async for chunk in self._response.aiter_bytes():
            end = max(chunk.rfind(b"\n"), chunk.rfind(b"\r")) + 1
            if end:
                yield self._disguised(bytes(held + chunk[:end]))
                held.clear()
            held += chunk[end:]
        yield self._disguised(bytes(held))

    async def aclose(self) -> None:
        await self._response.aclose()

    def _disguised(self, data: bytes) -> bytes:
        if not self._has_events:
            return disguised(data)
        return b"".join(disguised(line) if line.startswith(b"data:") else line for line in data.splitlines(True))
