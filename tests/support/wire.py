"""An MCP client that is only a pipe, so that tests see every message as it was sent."""

import contextlib
import http.server
import itertools
import json
import socket
import subprocess
import sys
import threading

from support.common import OFFCUT, PROJECT, eventually, started
from support.ports import free_port

SAMPLE = [sys.executable, str(PROJECT / "tests/support/sample_server.py")]
CAPABILITIES = {"roots": {"listChanged": True}, "sampling": {}, "elicitation": {"form": {}}}
ANSWERS = {
    "sampling/createMessage": {"role": "assistant", "model": "m", "content": {"type": "text", "text": "sampled"}},
    "elicitation/create": {"action": "decline"},
    "ping": {},
}
# Each request's `say` is its response. It has no tools unless it is told to.
PARROT = """
import json, os, sys
print(os.getpid(), file=open("pid", "w"))
for line in sys.stdin:
    request = json.loads(line)
    params = request.get("params", {})
    if "die" in params:
        print("my last words", file=sys.stderr)
        os._exit(7)
    said = {"result": {"capabilities": {}}} if request["method"] == "initialize" else params.get("say")
    if "id" in request:
        said = said or {"error": {"code": -32601, "message": "unknown"}}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **said}), flush=True)
"""


def proxied(*argv, tokens=None):
    return [OFFCUT, "proxy", *(["--max-tokens", str(tokens)] if tokens else []), "--", *argv]


class Wire:
    def __init__(self, process, roots):
        self.process, self.heard, self._ids = process, [], itertools.count()
        self._answers = ANSWERS | {"roots/list": {"roots": [{"uri": root.as_uri()} for root in roots]}}

    def send(self, **message):
        self.write(json.dumps({"jsonrpc": "2.0", **message}).encode())

    def write(self, line):
        self.process.stdin.write(line + b"\n")
        self.process.stdin.flush()

    def exchange(self, line):
        """The next line that comes, as it is."""
        self.write(line)
        return self.process.stdout.readline().removesuffix(b"\n")

    def begin(self, method, **params):
        self.send(id=(number := next(self._ids)), method=method, params=params)
        return number

    def until(self, is_wanted):
        """The first such message. The server's requests are answered meanwhile."""
        while not (found := list(filter(is_wanted, self.heard))):
            self.heard.append(message := json.loads(self.process.stdout.readline()))
            if "method" in message and "id" in message:
                self.send(id=message["id"], result=self._answers[message["method"]])
        return found[0]

    def answer(self, number):
        response = self.until(lambda message: "method" not in message and message["id"] == number)
        return response.get("result", response)

    def ask(self, method, **params):
        return self.answer(self.begin(method, **params))

    def call(self, tool, /, **arguments):
        return self.ask("tools/call", name=tool, arguments=arguments)

    def text(self, tool, /, **arguments):
        return "\n".join(block["text"] for block in self.call(tool, **arguments)["content"] if "text" in block)

    def told(self, method):
        return [message.get("params") for message in self.heard if message.get("method") == method]

    def greet(self):
        client = {"name": "test", "version": "1"}
        self.greeting = self.ask(
            "initialize", protocolVersion="2025-11-25", capabilities=CAPABILITIES, clientInfo=client
        )
        self.send(method="notifications/initialized")


@contextlib.contextmanager
def connected(argv, roots=(), greets=True, **options):
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options) as process:
        try:
            wire = Wire(process, roots)
            if greets:
                wire.greet()
            yield wire
        finally:
            process.stdin.close()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(5)
            process.kill()


def parrot(*, then="", **options):
    return connected(proxied(sys.executable, "-c", PARROT + then), **options)


def echoed(wire, schema=None, **result):
    """What the client gets when the server's tool gives this result."""
    wire.ask("tools/list", say={"result": {"tools": [{"name": "it", "outputSchema": schema}]}})
    return wire.ask("tools/call", name="it", say={"result": result})


def text_block(text):
    return {"type": "text", "text": text}


@contextlib.contextmanager
def answering_http(answer):
    """The URL of a server whose `answer(body, headers)` gives the status, the content type and the chunks."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            status, kind, *chunks = answer(self.rfile.read(int(self.headers["Content-Length"])), self.headers)
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.end_headers()
            self.wfile.writelines(chunks)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()


@contextlib.contextmanager
def serving_http(port=0):
    port = port or free_port()
    with started(SAMPLE[1], port, program=SAMPLE[0], stdout=None, stderr=None) as process:

        def is_listening():
            with socket.socket() as connection:
                return connection.connect_ex(("127.0.0.1", port)) == 0

        eventually(is_listening, 60)
        yield process, f"http://127.0.0.1:{port}/mcp"
