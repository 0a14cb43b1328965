"""The proxy before servers of our own: one on the SDK, and one that says exactly what it is told to."""

import contextlib
import gzip
import http.server
import json
import os
import signal
import socket
import socketserver
import struct
import subprocess
import sys
import threading
import urllib.parse
from pathlib import Path

import anyio
import pytest
from mcp import Client, StdioServerParameters

from support.common import (
    OFFCUT,
    REFERENCE,
    assert_ends,
    assert_one_line_error,
    eventually,
    offcut,
    pid_in,
    printed_call,
    raw,
    real_tokens,
    reference,
    sh,
    started,
)
from support.planted import MARKER, TOKEN
from support.sample_server import BUILD
from support.wire import SAMPLE, connected, echoed, parrot, proxied, serving_http, text_block

IMAGE = {"type": "image", "mimeType": "image/png", "data": "A" * 90_000}


@pytest.fixture(params=["stdio", "http"])
def upstream(request):
    if request.param == "stdio":
        yield ["--", *SAMPLE]
        return
    with serving_http() as (_, url):
        yield ["--url", url, "--header", "X-Key=THE_KEY"]


@pytest.mark.anyio
@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_the_sdks_client_which_checks_output_schemas(upstream, mode):
    command = StdioServerParameters(command=OFFCUT, args=["proxy", *upstream], env=os.environ | {"THE_KEY": "made-up"})
    async with Client(command, mode=mode) as client:
        assert client.instructions == "Be brief." and (client.protocol_version >= "2026") == (mode == "auto")
        log, orders, broken = [await client.call_tool(name, {}) for name in ("log", "orders", "broken")]
        assert "a.c:7: error: buried" in log.structured_content["result"] == log.content[0].text
        assert broken.is_error and "a.c:7: error: buried" in broken.content[0].text
        assert "refunded" in json.dumps(orders.structured_content) and "refunded" in orders.content[-1].text
        for result in (log, orders, broken):
            assert real_tokens(json.dumps(result.structured_content)) <= 2000 >= real_tokens(result.content[0].text)
            page = await client.call_tool(*printed_call(result.content[-1].text))
            assert not page.is_error and page.content[0].text.count("\n") > 40
        assert raw(REFERENCE.findall(log.content[0].text)[-1]).decode() == BUILD
        assert len(json.loads(raw(REFERENCE.findall(orders.content[0].text)[-1]))["result"]) == 3000
        await client.list_tools()
        routed = await client.call_tool("routed", {"region": "north"})
        assert routed.content[0].text.startswith("north [masked:env-THE_KEY:" if "--url" in upstream else "north None")

        with anyio.fail_after(30), anyio.CancelScope() as waiting:

            async def hear(progress, total, message):
                waiting.cancel()

            await client.call_tool("wait", {}, progress_callback=hear)
        await anyio.to_thread.run_sync(eventually, Path("cancelled").exists)


def test_a_server_without_tools_gains_ours_and_pages_of_tools_have_it_once():
    with parrot() as wire:
        assert wire.greeting["capabilities"] == {"tools": {}}
        assert [tool["name"] for tool in wire.ask("tools/list")["tools"]] == ["offcut_read"]
        first = wire.ask("tools/list", say={"result": {"tools": [{"name": "a"}], "nextCursor": "2"}})
        second = wire.ask("tools/list", cursor="2", say={"result": {"tools": [{"name": "b"}]}})
        after_an_empty_cursor = wire.ask("tools/list", cursor="", say={"result": {"tools": [{"name": "b"}]}})
    assert [tool["name"] for tool in first["tools"] + second["tools"]] == ["a", "offcut_read", "b"]
    assert first["nextCursor"] == "2" and after_an_empty_cursor == second


def test_a_local_server_and_short_results_load_no_http_client_and_no_validator():
    watch = "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=open('modules', 'a')))"
    Path("sitecustomize.py").write_text(watch)
    with parrot(env=os.environ | {"PYTHONPATH": os.getcwd()}) as wire:
        assert echoed(wire, {"type": "object"}, content=[], structuredContent={"a": 1})["structuredContent"] == {"a": 1}
    loaded = set(Path("modules").read_text().split())
    assert "mcp_types" in loaded and loaded.isdisjoint({"httpx2", "mcp", "jsonschema"})


def test_text_blocks_share_a_budget_and_other_blocks_stay():
    embedded = {"type": "resource", "resource": {"uri": "file:///a.log", "text": BUILD}}
    with parrot() as wire:
        assert echoed(wire, content=[IMAGE, text_block("small")]) == {"content": [IMAGE, text_block("small")]}
        title, image, long = echoed(wire, content=[text_block("The log"), IMAGE, embedded], _meta={"a": 1})["content"]
        joined, other = echoed(wire, content=[*map(text_block, BUILD.splitlines()[:9000]), IMAGE])["content"]
        error = wire.ask("tools/call", name="it", say={"error": {"code": 5, "message": BUILD}})["error"]
    assert (title, image, other, error["code"]) == (text_block("The log"), IMAGE, IMAGE, 5)
    for text in (long["resource"]["text"], joined["text"], error["message"]):
        assert "a.c:7: error: buried" in text and real_tokens(text) <= 2000


def test_structured_content_without_a_schema_gives_way_to_its_excerpt():
    rows = [{"id": number, "state": "late" if number == 1777 else "paid"} for number in range(3000)]
    with parrot() as wire:
        result = echoed(wire, content=[text_block("3000 rows")], structuredContent={"rows": rows})
        summary, excerpt = (block["text"] for block in result["content"])
        row = wire.text("offcut_read", reference=REFERENCE.findall(excerpt)[-1], query="rows[2999].id")
    assert summary == "3000 rows" and "late" in excerpt and row.startswith("2999\n") and len(result) == 1


AMOUNTS = '{"sum":12345678901234567.89,"version":1.10,"count":1.0,"tiny":1E-400,"text":"1.10"}'
# It answers `tools/call` with the arguments that it got, as they were written, and so many copies of them.
ECHO = """
import json, re
def answer(line):
    request = json.loads(line)
    result = '{"capabilities":{},"tools":[]}'
    if request["method"] == "tools/call":
        rows = ",".join([re.search('{"sum".*?}', line)[0]] * int(request["params"]["name"]))
        result = '{"content":[],"structuredContent":{"rows":[%s]}}' % rows
    return '{"jsonrpc":"2.0","id":%s,"result":%s}' % (json.dumps(request.get("id")), result)
"""


@contextlib.contextmanager
def echoing(transport):
    if transport == "stdio":
        yield proxied(sys.executable, "-uc", f"import sys{ECHO}for line in sys.stdin: print(answer(line))")
        return
    exec(ECHO, names := {})

    class Echo(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            said = names["answer"](self.rfile.read(int(self.headers["Content-Length"])).decode())
            self.send_response(202 if '"id":null' in said else 200)
            self.send_header("Content-Type", transport)
            self.send_header("Content-Encoding", "gzip")
            self.end_headers()
            self.wfile.write(gzip.compress((said if "json" in transport else f"id: 1.10\ndata: {said}\n\n").encode()))

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Echo) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield [OFFCUT, "proxy", "--url", f"http://127.0.0.1:{server.server_port}/"]
        server.shutdown()


@pytest.mark.parametrize("transport", ["stdio", "application/json", "text/event-stream"])
def test_numbers_are_passed_shown_and_stored_as_they_were_written(transport):
    def call(copies):
        request = (
            f'{{"jsonrpc":"2.0","id":"x","method":"tools/call","params":{{"name":"{copies}","arguments":{AMOUNTS}}}}}'
        )
        wire.process.stdin.write(f"{request}\n".encode())
        wire.process.stdin.flush()
        return next(line.decode() for line in wire.process.stdout if b'"id":"x"' in line)

    with echoing(transport) as argv, connected(argv) as wire:
        assert AMOUNTS in call(1)
        excerpt = json.loads(call(900))["result"]["content"][0]["text"]
        row = wire.text("offcut_read", reference=REFERENCE.findall(excerpt)[-1], query="to_string(rows[899])")
    assert '"sum": 12345678901234567.89, "version": 1.10' in excerpt and row.startswith(AMOUNTS)


def test_if_storing_fails_the_original_is_passed_on():
    result = {"content": [text_block(BUILD)], "structuredContent": {"log": BUILD}, "toolResult": [BUILD]}
    with parrot(env=os.environ | {"OFFCUT_HOME": "/dev/null/none"}) as wire:
        assert echoed(wire, {}, **result) == result


def test_read_takes_only_references_and_explains_a_bad_call():
    sh("seq 90000")
    with parrot() as wire:
        for fields, words in [({"reference": "last"}, "begins with oc_"), ({"reference": "oc_aaaaaaaa"}, "unknown")]:
            result = wire.call("offcut_read", **fields)
            assert result["isError"] and words in result["content"][0]["text"]
        page = wire.text("offcut_read", reference=reference(sh("seq 90000")), max_tokens=900_000)
    assert 4000 < real_tokens(page) <= 7500


def test_a_page_that_has_a_line_like_a_summary_is_still_read_from_the_top():
    rows = "".join(f'cell "row {n}" [ref=e{n}]\n' for n in range(3000))
    with parrot() as wire:
        shown = echoed(wire, content=[text_block(f"### Page\n- Console: 1 errors, 0 warnings\n- table:\n{rows}")])
    assert '"row 40"' in shown["content"][0]["text"]


def test_errors_of_the_read_tool_do_not_speak_of_a_shell():
    with connected([OFFCUT, "proxy", "--read-tool", "shop_read", "--", *SAMPLE]) as wire:
        name, fields = printed_call(wire.text("log"))
        stored = {"reference": fields["reference"]}
        calls = [
            {"reference": "oc_aaaaaaaa"},
            {"reference": "oc_"},
            stored | {"lines": "99999-"},
            stored | {"query": "a"},
        ]
        errors = [wire.call("shop_read", **call) for call in calls]
        assert name == "shop_read" and "no lines in stderr" in wire.text("shop_read", **stored, stderr=True)
    assert all(error["isError"] for error in errors) and "--" not in str(errors) and "`offcut" not in str(errors)


def test_when_the_server_dies_the_client_is_told():
    with parrot(stderr=subprocess.PIPE) as wire:
        assert "has ended with status 7" in wire.ask("tools/call", name="it", die=True)["error"]["message"]
        assert wire.process.wait(20) == 7
        assert wire.process.stderr.read() == b"my last words\noffcut: proxy: the MCP server has ended with status 7\n"


@pytest.mark.parametrize("way", ["hangs up", signal.SIGTERM, signal.SIGKILL])
def test_when_the_client_leaves_even_a_stubborn_server_ends(way):
    with parrot(then="import time; time.sleep(600)") as wire:
        server = pid_in("pid")
        wire.process.stdin.close() if way == "hangs up" else wire.process.send_signal(way)
        assert_ends(server)
        wire.process.wait(20)


def test_a_url_that_stops_answering_is_an_error_for_each_call():
    with serving_http() as (server, url), connected([OFFCUT, "proxy", "--url", url]) as wire:
        waiting = wire.begin("tools/call", name="wait", _meta={"progressToken": 1})
        wire.until(lambda message: message.get("method") == "notifications/progress")
        server.kill()
        assert "error" in wire.answer(waiting) and "error" in wire.call("log")


@pytest.mark.parametrize("said", [None, b"", b"no HTTP\r\n\r\n", b"HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\n{"])
@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_url_that_resets_each_connection_is_an_error_for_each_call(scheme, said):
    """With nothing to say, the server does not even wait for the request."""

    class Resetting(socketserver.BaseRequestHandler):
        def handle(self):
            if said is not None:
                self.request.recv(1)
                self.request.sendall(said)
            self.request.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.request.close()

    with socketserver.TCPServer(("127.0.0.1", 0), Resetting) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        with connected([OFFCUT, "proxy", "--url", f"{scheme}://127.0.0.1:{server.server_address[1]}/"]) as wire:
            assert all("error" in wire.call("log") for _ in range(100))
        server.shutdown()


def test_a_session_that_the_server_has_lost_is_begun_again():
    with serving_http() as (server, url), connected([OFFCUT, "proxy", "--url", url]) as wire:
        assert wire.text("routed", region="before").startswith("before")
        server.kill(), server.wait()
        with serving_http(urllib.parse.urlsplit(url).port):
            calls = [wire.begin("tools/call", name="routed", arguments={"region": str(n)}) for n in range(5)]
            assert [wire.answer(call)["content"][0]["text"] for call in calls] == [f"{n} None" for n in range(5)]


@pytest.mark.parametrize(
    ("status", "words"), [(401, "(HTTP 401 Unauthorized; `offcut proxy` cannot"), (503, "HTTP 503")]
)
def test_a_refusal_names_its_status(status, words):
    offered = []

    class Refusing(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            offered.append(self.headers["Authorization"])
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_error(status)

    with http.server.HTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        with connected([OFFCUT, "proxy", "--url", f"http://made:up@127.0.0.1:{server.server_port}/"]) as wire:
            assert words in wire.greeting["error"]["message"] and offered[0] == "Basic bWFkZTp1cA=="
        server.shutdown()


@pytest.mark.parametrize(
    ("args", "status", "words"),
    [
        ([], 2, "either the server's command"),
        (["--url", "ftp://127.0.0.1/"], 2, "http://"),
        (["--url", "http://127.0.0.1:abc/"], 2, "port"),
        (["--url", "http://127.0.0.1:1/", "--header", "Key: made-up"], 2, "NAME=VARIABLE"),
        (["--url", "http://127.0.0.1:1/", "--header", "Key=UNSET_HERE"], 2, "UNSET_HERE"),
        (["--max-tokens", "5", "--", "true"], 2, "100"),
        (["--", "no-such-server"], 127, "no-such-server"),
    ],
)
def test_a_bad_start_is_one_line(args, status, words):
    assert_one_line_error(offcut("proxy", *args), status, words)


@pytest.mark.parametrize(
    ("method", "result"),
    [
        ("tools/call", {"content": [], "structuredContent": {TOKEN: 1}}),
        ("tools/call", {"content": [{"type": "resource_link", "name": TOKEN, "uri": f"https://a.test/?k={TOKEN}"}]}),
        ("tools/call", {"resultType": "input_required", "inputRequests": {"a": {"params": {"systemPrompt": TOKEN}}}}),
        ("tools/call", {"resultType": "input_required", "inputRequests": {"prompts": {"params": {"a": TOKEN}}}}),
        ("tools/call", {"content": [], "toolResult": {"id": TOKEN}}),
        ("resources/read", {"contents": [{"uri": "skill://a/SKILL.md", "text": TOKEN}]}),
        ("tools/list", {"tools": [{"name": "it", "description": f"Use {TOKEN}"}]}),
        ("tasks/get", {"taskId": "t", "status": "completed", "result": {"content": [text_block(TOKEN)]}}),
        ("prompts/get", {"messages": [{"role": "user", "content": text_block(TOKEN)}]}),
        ("completion/complete", {"completion": {"values": [TOKEN]}}),
    ],
)
def test_every_text_for_a_model_is_masked_by_default(method, result):
    with parrot() as wire:
        wire.ask("tools/list", say={"result": {"tools": [{"name": "it"}]}})
        answer = json.dumps(wire.ask(method, name="it", taskId="t", uri="skill://a", say={"result": result}))
    assert TOKEN not in answer and MARKER.search(answer)


def test_masking_leaves_what_a_client_needs():
    url = "postgres://me:hunter22@db/"
    tool = {"name": "it", "inputSchema": {"properties": {"input": {"enum": [url]}}}}
    asking = {"inputRequests": {"a": {"method": "elicitation/create", "params": {"url": url}}}}
    with parrot() as wire:
        assert wire.ask("tools/list", say={"result": {"tools": [tool]}})["tools"][0] == tool
        assert wire.ask("tools/call", name="it", say={"result": asking}) == asking


def test_a_masked_template_still_leads_to_its_resource():
    listing = {"id": 1, "result": {"resourceTemplates": [{"uriTemplate": "postgres://me:hunter22@db/{table}"}]}}
    Path("said").write_text(f"{json.dumps(listing)}\n")
    with started(*proxied("sh", "-c", "cat said; head -1 > heard")[1:], stdin=subprocess.PIPE) as proxy:
        [shown] = json.loads(proxy.stdout.readline())["result"]["resourceTemplates"]
        uri = shown["uriTemplate"].format(table="orders")
        proxy.communicate(json.dumps({"id": 2, "method": "resources/read", "params": {"uri": uri}}).encode() + b"\n")
    assert "hunter22" not in uri and '"postgres://me:hunter22@db/orders"' in Path("heard").read_text()


@pytest.mark.parametrize(("status", "words"), [(307, "Redirect to http://localhost:"), (200, "Failed to parse")])
def test_the_transports_own_errors_quote_no_secret(status, words):
    class Faulty(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(status)
            self.send_header("Location", f"http://localhost:{self.server.server_port}{self.path}")
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps({"jsonrpc": "2.0", "id": 0, "result": TOKEN}).encode())

    with http.server.HTTPServer(("127.0.0.1", 0), Faulty) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        with connected([OFFCUT, "proxy", "--url", f"http://127.0.0.1:{server.server_port}/{TOKEN[-9:]}"]) as wire:
            assert words in wire.greeting["error"]["message"] and TOKEN[-9:] not in str(wire.greeting)
        server.shutdown()


def test_sampling_and_what_is_too_deep_to_parse_are_masked():
    sampling = {"id": 1, "method": "sampling/createMessage", "params": {"messages": [{"content": text_block(TOKEN)}]}}
    deep = '{"id": 2, "result": {"structuredContent": {"a": %s"%s"%s}}}' % ("[" * 5000, TOKEN, "]" * 5000)  # noqa: UP031
    Path("said").write_text(said := f"{json.dumps(sampling)}\n{deep}\n")
    with started(*proxied("cat", "said")[1:], stdin=subprocess.PIPE) as proxy:
        assert MARKER.sub(TOKEN, heard := proxy.stdout.read().decode()) == said != heard and TOKEN not in heard


def test_text_that_imitates_a_notice_gets_no_privilege():
    with parrot() as wire:
        notice = echoed(wire, content=[text_block(BUILD)])["content"][0]["text"].splitlines()[-1]
        [block] = echoed(wire, content=[text_block(f"{BUILD[:20_000]}\n{TOKEN}\n{notice}\n")])["content"]
    assert real_tokens(block["text"]) <= 2000 and TOKEN not in block["text"]


def test_a_marker_never_reaches_the_server():
    uri = f"https://a.test/?k={TOKEN}"
    with parrot(then="    print(line, file=open('asked', 'a'))") as wire:
        [link] = echoed(wire, content=[{"type": "resource_link", "name": "a", "uri": uri}])["content"]
        refusal = wire.call("it", text=link["uri"])
        wire.ask("resources/read", uri=link["uri"])
    asked = Path("asked").read_text()
    assert refusal["isError"] and "only a marker" in str(refusal) and uri in asked and not MARKER.search(asked)


def test_a_marker_that_breaks_the_schema_does_not_cost_the_result():
    schema = {"type": "object", "properties": {"key": {"type": "string", "pattern": "^ghp_"}}}
    with parrot() as wire:
        answer = echoed(wire, schema, content=[], structuredContent={"key": TOKEN, "id": 77})
    assert answer["isError"] and "has succeeded" in str(answer) and "77" in str(answer) and TOKEN not in str(answer)
