"""Copied by `offcut setup`. Joins an MCP client on stdio to a Streamable HTTP server, for when Offcut is gone.

It takes the proxy's arguments, changes no message, and needs only Python's own library.
"""

from __future__ import annotations

import base64
import json
import os
import sys
import threading
import urllib.parse
import urllib.request
from collections.abc import Iterable, Iterator
from typing import Any

_CONNECTION_CLOSED = -32000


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
        self._writing = threading.Lock()

    def post(self, message: dict[str, Any]) -> None:
        request = urllib.request.Request(self._url, json.dumps(message).encode())
        for name, value in (self._headers | _routing_headers(message)).items():
            request.add_unredirected_header(name, value)
        try:
            with self._opener.open(request) as response:
                if session := response.headers["Mcp-Session-Id"]:
                    self._headers["Mcp-Session-Id"] = session
                is_a_stream = response.headers.get_content_type() == "text/event-stream"
                for body in filter(bytes.strip, _events(response) if is_a_stream else [response.read()]):
                    self._pass_on(json.loads(body))
        except (OSError, ValueError) as error:
            if "id" in message and "method" in message:
                failure = {"code": _CONNECTION_CLOSED, "message": str(error)}
                self._pass_on({"jsonrpc": "2.0", "id": message["id"], "error": failure})

    def _pass_on(self, message: dict[str, Any]) -> None:
        if version := message.get("result", {}).get("protocolVersion"):
            self._headers["MCP-Protocol-Version"] = version
        with self._writing:
            print(json.dumps(message), flush=True)


def _routing_headers(message: dict[str, Any]) -> dict[str, str]:
    """From version 2026-07-28 on, headers repeat parts of each request."""
    params = message.get("params", {})
    if not (version := params.get("_meta", {}).get("io.modelcontextprotocol/protocolVersion")):
        return {}
    name = params.get("name") or params.get("uri") or params.get("taskId")
    return {"MCP-Protocol-Version": version, "Mcp-Method": message["method"]} | ({"Mcp-Name": name} if name else {})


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
    for message in map(json.loads, filter(bytes.strip, sys.stdin.buffer)):
        if "id" in message and "method" in message:  # Its answer may wait for another message of the client's.
            threading.Thread(target=bridge.post, args=[message], daemon=True).start()
        else:
            bridge.post(message)


if __name__ == "__main__":
    _main(sys.argv[1:])
