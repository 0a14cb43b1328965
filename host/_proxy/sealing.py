"""Getting messages through the SDK's HTTP transport byte for byte.

The transport parses each message and writes it anew. That would round an amount, turn `1.10` into `1.1`, and refuse a
batch or half a surrogate pair. So it sees only an envelope, with the ID and method that it goes by and the true message
as one string. The envelope is put on and taken off at both its ends: here for the relay, and in the HTTP client.
"""

from __future__ import annotations

import codecs
import json
import re
from collections.abc import AsyncIterator
from typing import Any

import httpx2
import mcp_types as types

from ...delivery._analysis.json import dump_exact_json, load_exact_json
from .messages import JsonObject, id_of, member, parse, parse_batch

_SEAL = "offcut/sealed"
_EVENTS = "text/event-stream"
_DATA = b"data:"


def sealed(message: JsonObject, line: bytes) -> JsonObject | None:
    """The envelope for `line`, which is or holds `message`; `None` if that is no JSON-RPC message."""
    if message.get("jsonrpc") != types.JSONRPC_VERSION:
        return None
    envelope: JsonObject = {"jsonrpc": types.JSONRPC_VERSION}
    if id_of(message) is not None:
        envelope["id"] = dump_exact_json(id_of(message))
    contents = {_SEAL: line.decode("latin-1")}
    if isinstance(method := message.get("method"), str):
        if method == "notifications/cancelled":  # The transport closes that request's stream.
            contents["requestId"] = dump_exact_json(id_of(member(message, "params"), "requestId"))
        return envelope | {"method": method.encode(errors="replace").decode(), "params": contents}
    if isinstance(message.get("result"), dict):
        return envelope | {"result": contents}
    if member(message, "error"):
        return {"id": None} | envelope | {"error": {"code": 0, "message": "", "data": contents}}
    return None


def unsealed(envelope: JsonObject) -> bytes | None:
    """The line in an envelope; `None` if this is a message of the transport's own."""
    contents = member(envelope, "params") or member(envelope, "result") or member(member(envelope, "error"), "data")
    return contents[_SEAL].encode("latin-1") if _SEAL in contents else None


def with_true_id(response: JsonObject, envelope: JsonObject) -> JsonObject:
    """The transport knows which request an error answers, even if the server has not said so."""
    return response | {"id": load_exact_json(envelope.get("id") or "null")}


class SealingClient(httpx2.AsyncClient):
    """Takes each message out of its envelope on the way to the server, and puts each of the server's into one."""

    def build_request(self, *args: Any, **options: Any) -> httpx2.Request:
        if line := unsealed(options.get("json") or {}):
            options |= {"json": None, "content": line.strip()}
        return super().build_request(*args, **options)

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        response = await super().send(request, **options)
        kind = response.headers.get("content-type", "").lower()
        if response.is_closed or response.is_redirect or not kind.startswith(("application/json", _EVENTS)):
            return response
        headers = response.headers.copy()
        for name in ("content-length", "content-encoding"):
            headers.pop(name, None)
        body = _SealedBody(response, has_events=kind.startswith(_EVENTS))
        return httpx2.Response(
            response.status_code, headers=headers, stream=body, request=response.request, extensions=response.extensions
        )


class _SealedBody(httpx2.AsyncByteStream):
    def __init__(self, response: httpx2.Response, has_events: bool) -> None:
        self._response = response
        self._has_events = has_events

    async def __aiter__(self) -> AsyncIterator[bytes]:
        if not self._has_events:
            yield _sealed_payload(await self._response.aread())
            return
        data: list[bytes] = []
        async for line in _lines(self._response.aiter_bytes()):
            if line.startswith(_DATA):
                data.append(line.removeprefix(_DATA))
            elif line or not data:
                yield line + b"\n"
            else:
                yield _DATA + _sealed_payload(b"".join(data)) + b"\n\n"
                data.clear()

    async def aclose(self) -> None:
        await self._response.aclose()


async def _lines(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """The finished lines of an event stream, where CR, LF and CRLF each end one."""
    held, is_after_cr = bytearray(), False
    async for chunk in chunks:
        *ends, rest = re.split(rb"\r\n?|\n", chunk.removeprefix(b"\n") if is_after_cr else chunk)
        is_after_cr = chunk.endswith(b"\r")
        for end in ends:
            yield bytes(held + end).removeprefix(codecs.BOM_UTF8)
            held.clear()
        held += rest


def _sealed_payload(payload: bytes) -> bytes:
    """What is no message stays as it is, for the transport to report."""
    line = payload.strip().translate(None, b"\r\n") + b"\n"  # JSON has line breaks only between its tokens.
    batch = parse_batch(line) or [parse(line)]
    # The transport waits for a response, so a batch that has one goes by that.
    envelope = sealed(next((each for each in batch if "method" not in each), batch[0]), line)
    return json.dumps(envelope).encode() if envelope else payload
