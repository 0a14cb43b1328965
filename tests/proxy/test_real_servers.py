"""Servers from npm, each asked the same things with and without the proxy."""

import base64
import functools
import json
import os
import re
import shutil
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import jsonschema
import pytest

from support.common import REFERENCE, needs, printed_call, raw, real_tokens
from support.real_clients import CLIENTS
from support.wire import connected, proxied

pytestmark = [
    needs("node"),
    pytest.mark.skipif(not (CLIENTS / "playwright-mcp").exists(), reason="`.ci/run` installs the servers under .tools"),
]

EVERYTHING, FILESYSTEM = str(CLIENTS / "mcp-server-everything"), str(CLIENTS / "mcp-server-filesystem")
BUILD = "".join(f"compiling unit {n}\n" if n != 4321 else "a.c:7: error: buried\n" for n in range(1, 9001))
PIXEL = base64.b64decode("iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg==")
CALLS_OF_EVERYTHING = {
    "echo": {"message": "é \0 \ud83d"},
    "get-annotated-message": {"messageType": "error", "includeImage": True},
    "get-resource-links": {"count": 4},
    "get-resource-reference": {"resourceType": "Text", "resourceId": 3},
    "get-structured-content": {"location": "Chicago"},
    "get-sum": {"a": 1, "b": "not a number"},
    "get-tiny-image": {},
    "get-roots-list": {},
    "gzip-file-as-resource": {"name": "a.gz", "data": "data:text/plain,hello", "outputType": "resource"},
    "trigger-elicitation-request": {},
    "trigger-sampling-request": {"prompt": "Say something"},
    "no-such-tool": {},
}


def both_ways(talk, *argv, tokens=None, **options):
    """What `talk` gives for a direct connection, and for one through the proxy."""

    def over(command):
        with connected(command, [Path.cwd()], **options) as wire:
            return talk(wire)

    return over(list(argv)), over(proxied(*argv, tokens=tokens))


def without_our_tool(listed):
    *own, ours = listed["tools"]
    assert ours["name"] == "offcut_read" and ours["annotations"]["readOnlyHint"]
    assert ours["inputSchema"]["properties"]["tail"]["type"] == "integer"
    return listed | {"tools": own}


def assert_stands_for(fitted, original, tokens=2000):
    """It is within the budget, and what it stands for is stored exactly."""
    text = "\n".join(block["text"] for block in fitted["content"])
    assert real_tokens(text) <= tokens and "offcut read" not in text and printed_call(text)[0] == "offcut_read"
    assert raw(REFERENCE.findall(text)[-1]).decode() == original["content"][0]["text"]
    assert fitted.get("isError") == original.get("isError")
    return text


def test_every_answer_and_request_of_the_everything_server_is_the_same():
    def talk(wire):
        wire.until(lambda message: "Roots updated" in str(message))  # It has added its conditional tools by then.
        answers = {"greeting": wire.greeting, "tools": wire.ask("tools/list"), "ping": wire.ask("ping")}
        answers |= {name: wire.call(name, **arguments) for name, arguments in CALLS_OF_EVERYTHING.items()}
        for method in ("resources/list", "resources/templates/list", "prompts/list", "no/such"):
            answers[method] = wire.ask(method)
        for resource in answers["resources/list"]["resources"]:
            answers[resource["uri"]] = wire.ask("resources/read", uri=resource["uri"])
        answers["prompt"] = wire.ask("prompts/get", name="args-prompt", arguments={"city": "Oslo"})
        prompt = {"type": "ref/prompt", "name": "completable-prompt"}
        answers["completion"] = wire.ask(
            "completion/complete", ref=prompt, argument={"name": "department", "value": "E"}
        )
        answers["level"] = wire.ask("logging/setLevel", level="debug")
        slow = {"name": "trigger-long-running-operation", "arguments": {"duration": 0.3, "steps": 3}}
        answers["slow"] = wire.ask("tools/call", **slow, _meta={"progressToken": "p"})
        wire.send(method="notifications/roots/list_changed")
        wire.until(lambda _: len(wire.told("notifications/message")) == 2)
        methods = sorted({message["method"] for message in wire.heard if "method" in message})
        answers |= {method: wire.told(method) for method in methods}
        return json.loads(re.sub(r"\d+:\d\d:\d\d", "TIME", json.dumps(answers)))

    direct, through = both_ways(talk, EVERYTHING, tokens=7000)
    assert through | {"tools": without_our_tool(through["tools"])} == direct
    assert len(direct["notifications/progress"]) == 3 and "sampled" in str(direct["trigger-sampling-request"])
    assert {"elicitation/create", "roots/list", "notifications/resources/list_changed"} <= direct.keys()
    assert "notifications/tools/list_changed" in direct and direct["greeting"]["instructions"]


def test_long_text_and_resources_of_the_everything_server_are_fitted():
    uri = "demo://resource/static/document/structure.md"

    def talk(wire):
        return wire.call("echo", message=BUILD), wire.ask("resources/read", uri=uri)["contents"]

    (echo, [document]), (fitted, [excerpt]) = both_ways(talk, EVERYTHING, tokens=500)
    assert "a.c:7: error: buried" in assert_stands_for(fitted, echo, 500)
    assert excerpt["uri"] == uri and real_tokens(excerpt["text"]) <= 500
    assert raw(REFERENCE.findall(excerpt["text"])[-1]).decode() == document["text"]


def test_the_filesystem_server_whose_tools_have_output_schemas():
    Path("build.log").write_text(BUILD)
    Path("small.txt").write_text("small\r\n")
    Path("large.png").write_bytes(PIXEL + os.urandom(90_000))
    for number in range(900):
        Path(f"src/part{number % 30}").mkdir(parents=True, exist_ok=True)
        Path(f"src/part{number % 30}/module_{number}.py").touch()
    short = [
        ("read_text_file", {"path": "small.txt"}),
        ("read_text_file", {"path": "build.log", "tail": 3}),
        ("read_text_file", {"path": "missing"}),
        ("read_media_file", {"path": "large.png"}),
        ("list_directory", {"path": "src"}),
        ("list_allowed_directories", {}),
        ("edit_file", {"path": "small.txt", "edits": [{"oldText": "small", "newText": "tiny"}], "dryRun": True}),
    ]
    long = [
        ("read_text_file", {"path": "build.log"}),
        ("read_multiple_files", {"paths": ["small.txt", "build.log"]}),
        ("directory_tree", {"path": "src"}),
        ("search_files", {"path": "src", "pattern": "**/*.py"}),
    ]

    def talk(wire):  # It lists the tools last, as a client may that checks a result afterwards.
        return [[wire.call(name, **fields) for name, fields in calls] for calls in (short, long)], wire.ask(
            "tools/list"
        )

    ((plain, whole), tools), ((passed, fitted), our_tools) = both_ways(talk, FILESYSTEM, os.getcwd())
    assert passed == plain and without_our_tool(our_tools) == tools
    schemas = {tool["name"]: tool["outputSchema"] for tool in tools["tools"]}
    for (name, _), result, original in zip(long, fitted, whole, strict=True):
        assert result["structuredContent"] == {"content": assert_stands_for(result, original)}
        jsonschema.validate(result["structuredContent"], schemas[name])
    assert "a.c:7: error: buried" in str(fitted[0]) and "query=" in str(fitted[2])


@pytest.fixture
def page():
    rows = "".join(f"<li><a href='/item/{n}'>Article number {n}</a> is in stock</li>" for n in range(1500))
    Path("index.html").write_text(f"<!doctype html><title>Shop</title><link rel=icon href=data:,><h1>Shop</h1>{rows}")
    handler = functools.partial(SimpleHTTPRequestHandler, directory=os.getcwd())
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@needs("chromium")
def test_playwright_on_a_long_page(page):
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
    only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    launch = {"executablePath": shutil.which("chromium"), "headless": True, "args": [*quiet, only_loopback]}
    launch["chromiumSandbox"] = os.geteuid() != 0
    Path("browser.json").write_text(json.dumps({"browser": {"isolated": True, "launchOptions": launch}}))

    def talk(wire):
        answers = {"tools": wire.ask("tools/list"), "navigate": wire.call("browser_navigate", url=page)}
        answers["title"] = wire.call("browser_evaluate", function="() => document.title")
        answers["picture"] = wire.call("browser_take_screenshot", type="png", scale="css")
        answers["snapshot"] = wire.call("browser_snapshot")
        if references := REFERENCE.findall(str(answers["snapshot"])):
            answers["found"] = wire.text("offcut_read", reference=references[-1], grep="number 777")
        wire.call("browser_close")
        return json.loads(re.sub(r"\d{4}-\d\d-\d\dT[\d-]+Z", "TIME", json.dumps(answers)))

    direct, through = both_ways(talk, str(CLIENTS / "playwright-mcp"), "--config", "browser.json")
    assert "Page Title: Shop" in assert_stands_for(through.pop("snapshot"), direct.pop("snapshot"))
    assert re.search(r'link "Article number 777" \[ref=\w+\]', through.pop("found"))
    assert through | {"tools": without_our_tool(through["tools"])} == direct
    assert direct["picture"]["content"][-1]["type"] == "image"
