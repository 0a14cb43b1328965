"""Copied by `offcut setup`. Joins an MCP client on stdio to a Streamable HTTP server, for when Offcut is gone.

It takes the proxy's arguments, changes no message, and needs only Python's own library.
"""

from __future__ import annotations

import base64
import contextlib
import json
import os
import re
import sys
import threading
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Iterable, Iterator
from typing import Any

_CONNECTION_CLOSED = -32000
_NAMED_BY = {
    "tools/call": "name",
    "prompts/get": "name",
    "resources/read": "uri",
    "tasks/get": "taskId",
    "tasks/update": "taskId",
    "tasks/cancel": "taskId",
}


class _SameOriginRedirects(urllib.request.HTTPRedirectHandler):
    """urllib follows none with a POST, and many servers redirect `/mcp` to `/mcp/`."""

    def redirect_request(
        self, req: urllib.request.Request, fp: object, code: int, msg: str, headers: object, newurl: str
    ) -> urllib.request.Request | None:
        if code not in (307, 308) or urllib.parse.urlsplit(newurl)[:2] != urllib.parse.urlsplit(req.full_url)[:2]:
            return None
        return urllib.request.Request(newurl, req.data, dict(req.header_items()))


class Bridge:
    def __init__(self, url: str, headers: dict[str, str]) -> None:
        parts = urllib.parse.urlsplit(url)
        login, _, host = parts.netloc.rpartition("@")
        if login:  # urllib would take it for a part of the host's name.
            encoded = base64.b64encode(urllib.parse.unquote_to_bytes(login)).decode()
            headers = {"Authorization": f"Basic {encoded}"} | headers
        self._url = parts._replace(netloc=host).geturl()
        self._opener = urllib.request.build_opener(_SameOriginRedirects)
        self._headers = headers | {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
        self._input_schemas: dict[str, Any] = {}
        self._writing = threading.Lock()

    def post(self, line: bytes) -> None:
        """Send one line of the client's, and pass on all that the server answers."""
        message = _message_in(line)
        request = urllib.request.Request(self._url, line.strip())
        for name, value in (self._headers | self._routing_headers(message)).items():
            request.add_unredirected_header(name, value)
        try:
            with self._opener.open(request) as response:
                if session := response.headers["Mcp-Session-Id"]:
                    self._headers["Mcp-Session-Id"] = session
                is_a_stream = response.headers.get_content_type() == "text/event-stream"
                for body in filter(bytes.strip, _events(response) if is_a_stream else [response.read()]):
                    self._pass_on(body, message.get("method"))
        except (OSError, ValueError) as error:
            if "id" in message and "method" in message:
                self._pass_on(json.dumps({"jsonrpc": "2.0", "id": message["id"], "error": _failure(error)}).encode())

    def _pass_on(self, body: bytes, method: str | None = None) -> None:
        result = _message_in(body).get("result", {})
        if method == "initialize" and "protocolVersion" in result:
            self._headers["MCP-Protocol-Version"] = result["protocolVersion"]
        elif method == "tools/list":
            self._input_schemas.update({tool["name"]: tool.get("inputSchema") for tool in result.get("tools", [])})
        with self._writing:
            sys.stdout.buffer.write(body.strip().translate(None, b"\r\n") + b"\n")
            sys.stdout.buffer.flush()

    def _routing_headers(self, message: dict[str, Any]) -> dict[str, str]:
        """From version 2026-07-28 on, headers repeat parts of each request."""
        params = message.get("params", {})
        if not (version := params.get("_meta", {}).get("io.modelcontextprotocol/protocolVersion")):
            return {}
        method = message["method"]
        values = {"MCP-Protocol-Version": version, "Mcp-Method": method, "Mcp-Name": params.get(_NAMED_BY.get(method))}
        if method == "tools/call":
            values.update(_marked_arguments(self._input_schemas.get(params.get("name", "")), params.get("arguments")))
        return {name: _header_value(value) for name, value in values.items() if isinstance(value, (str, int, float))}


def _message_in(line: bytes) -> dict[str, Any]:
    """Empty for a batch. Raises `ValueError` unless it is JSON."""
    message = json.loads(line)
    return {} if line.lstrip().startswith(b"[") else message


def _failure(error: Exception) -> dict[str, Any]:
    """The server's own error if it has sent one, since by its code a client knows to list the tools and try again."""
    if isinstance(error, urllib.error.HTTPError):
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
            if (response := json.loads(error.read()))["jsonrpc"]:
                return response["error"]
    return {"code": _CONNECTION_CLOSED, "message": str(error)}


def _marked_arguments(schema: Any, value: Any) -> Iterator[tuple[str, Any]]:
    """The header and the value of each argument that the schema marks, at any depth."""
    with contextlib.suppress(AttributeError):  # The schema or the value is no object.
        if name := schema.get("x-mcp-header"):
            yield f"Mcp-Param-{name}", value
        for key, each in schema.get("properties", {}).items():
            yield from _marked_arguments(each, value.get(key))


def _header_value(value: str | float) -> str:
    text = value if isinstance(value, str) else json.dumps(value)
    if text.isascii() and text.isprintable() and text == text.strip() and not text.startswith("=?base64?"):
        return text
    encoded = base64.b64encode(re.sub("[\ud800-\udfff]", "\ufffd", text).encode())
    return f"=?base64?{encoded.decode()}?="


def _events(lines: Iterable[bytes]) -> Iterator[bytes]:
    data = b""
    for line in lines:
        if line.startswith(b"data:"):
            data += line.removeprefix(b"data:")
        elif not line.strip():
            yield data
            data = b""


def _main(words: list[str]) -> None:
    options = [word.split("=") for word in words]
    [url] = (os.environ[option[1]] for option in options if option[0] == "--url-variable")
    bridge = Bridge(url, {option[1]: os.environ[option[2]] for option in options if option[0] == "--header"})
    for line in filter(bytes.strip, sys.stdin.buffer):
        message = _message_in(line)
        # The answer to a request or a batch may wait for another message of the client's.
        if not message or ("id" in message and "method" in message):
            threading.Thread(target=bridge.post, args=[line], daemon=True).start()
        else:
            bridge.post(line)


if __name__ == "__main__":
    _main(sys.argv[1:])
