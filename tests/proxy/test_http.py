"""What the proxy and the fallback bridge put on the wire for a server at a URL."""

import contextlib
import json
import os
import sys

import pytest
from mcp.shared.inbound import decode_header_value

from offcut.host._setup import bridge
from support.common import OFFCUT, REFERENCE
from support.wire import answering_http, connected

JSON, EVENTS = "application/json", "text/event-stream"
META = {"io.modelcontextprotocol/protocolVersion": "2026-07-28"}
PROGRAMS = {"proxy": [OFFCUT, "proxy"], "bridge": [sys.executable, "-I", bridge.__file__]}


@contextlib.contextmanager
def before(answer, program="proxy"):
    with answering_http(answer) as url:
        argv = [*PROGRAMS[program], "--url-variable=THE_URL"]
        with connected(argv, greets=False, env=os.environ | {"THE_URL": url}) as wire:
            yield wire


def response(body, status=200, **member):
    return status, JSON, json.dumps({"jsonrpc": "2.0", "id": json.loads(body)["id"]} | member).encode()


class Zoned:
    """A server whose tool is on the page after an empty cursor, and wants its argument in the header `header`."""

    def __init__(self):
        self.header, self.advertised, self.heard = "Zone", None, []

    def __call__(self, body, headers):
        method, params = (json.loads(body)[name] for name in ("method", "params"))
        self.heard.append(method)
        if method == "tools/list" and "cursor" not in params:
            return response(body, result={"tools": [], "nextCursor": ""})
        if method == "tools/list":
            place = {
                "type": "object",
                "properties": {"zone": {"type": "string", "x-mcp-header": self.advertised or self.header}},
            }
            schemas = {"inputSchema": {"type": "object", "properties": {"place": place}}, "outputSchema": {}}
            return response(body, result={"tools": [{"name": "it"} | schemas], "nextCursor": ""})
        if (zone := decode_header_value(headers[f"Mcp-Param-{self.header}"])) is None:
            return response(body, 400, error={"code": -32020, "message": "a header is missing"})
        return response(body, result={"content": [], "structuredContent": {"zone": zone}})


def call(wire, zone, name="it"):
    answer = wire.ask("tools/call", name=name, arguments={"place": {"zone": zone}}, _meta=META)
    return answer["error"]["code"] if "error" in answer else answer["structuredContent"]["zone"]


@pytest.mark.parametrize("program", PROGRAMS)
def test_messages_pass_byte_for_byte_even_with_half_a_surrogate_pair(program):
    value = rb'{"cut \ud83d": "\ude00 \ud83d\ude00 \\ud83d", "sum": 1.10, "deep": ' + b"[" * 300 + b"]" * 300 + b"}"
    request = rb'{"jsonrpc": "2.0", "id": "\ud83d", "method": "a/b", "params": %s}' % value
    first, second = rb'{"jsonrpc": "2.0", "id": "\ud83d",', b'"result": %s}' % value
    failure = rb'{"jsonrpc": "2.0", "id": "\ud83d", "error": {"code": 1, "message": "cut \ud83d"}}'
    forms = [
        (200, JSON, first + b"\r\n" + second),
        (200, EVENTS, b"id: 1\ndata:\n\n: a comment\ndata: " + first + second + b"\n\n"),
        (200, EVENTS, b"data:" + first + b"\r", b"\ndata:" + second + b"\r\n\r\n"),
    ]
    heard = []

    def answer(body, headers):
        heard.append(body)
        return [*forms, (400, JSON, failure)][len(heard) - 1]

    with before(answer, program) as wire:
        assert [wire.exchange(request) for _ in forms] == [first + second] * 3
        assert wire.exchange(request) == failure and heard == [request] * 4


def test_a_call_is_repeated_once_with_the_headers_that_its_tool_now_wants():
    with before(server := Zoned()) as wire:
        assert call(wire, "north") == "north" and server.heard == ["tools/call", *["tools/list"] * 2, "tools/call"]
        assert call(wire, "süd \ud83d") == "süd \ufffd" and len(server.heard) == 5
        server.header = "Area"
        assert call(wire, "west") == "west"
        server.header, server.advertised, server.heard = "Other", "Area", []
        assert call(wire, "east") == -32020 and server.heard.count("tools/call") == 2
        server.heard.clear()
        assert call(wire, "east", "unknown") == -32020 and server.heard == ["tools/call", *["tools/list"] * 2]
        assert all(isinstance(message["id"], int) for message in wire.heard)


@pytest.mark.parametrize("program", PROGRAMS)
def test_each_request_names_its_subject(program):
    subjects = {"tools/call": "name", "prompts/get": "name", "resources/read": "uri"}
    subjects |= dict.fromkeys(["tasks/get", "tasks/update", "tasks/cancel"], "taskId")

    def answer(body, headers):
        return response(body, result={"got": [headers["Mcp-Method"], decode_header_value(headers["Mcp-Name"])]})

    with before(answer, program) as wire:
        for method, field in subjects.items():
            for name in ("plain", " né\n"):
                assert wire.ask(method, **{field: name}, _meta=META)["got"] == [method, name]
        assert wire.ask("a/b", name="it", _meta=META)["got"] == ["a/b", None]


def test_the_bridge_passes_a_refusal_on_and_learns_from_the_clients_list():
    with before(Zoned(), "bridge") as wire:
        assert call(wire, "süd") == -32020
        wire.ask("tools/list", cursor="", _meta=META)
        assert call(wire, "süd") == "süd"


@pytest.mark.slow
def test_an_output_schema_is_found_after_an_empty_cursor_and_again_after_a_change():
    schemas = [{}, None]

    def answer(body, headers):
        request = json.loads(body)
        if request["method"] == "tools/call":
            return response(body, result={"content": [], "structuredContent": {"all": ["cut \ud83d"] * 9000}})
        if request["method"] == "ping":
            changed = b'{"jsonrpc": "2.0", "method": "notifications/tools/list_changed"}'
            return 200, EVENTS, b"data: [%s, %s]\n\n" % (changed, response(body, result={})[2])
        if "cursor" not in request["params"]:
            return response(body, result={"tools": [], "nextCursor": ""})
        return response(body, result={"tools": [{"name": "it", "outputSchema": schemas.pop(0)}]})

    with before(answer) as wire:
        assert REFERENCE.search(wire.call("it")["structuredContent"]["offcut"])
        assert wire.ask("ping") == {} and wire.told("notifications/tools/list_changed")
        assert list(wire.call("it")) == ["content"]
