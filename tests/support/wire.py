"""An MCP client that is only a pipe, so that tests see every message as it was sent."""

import contextlib
import itertools
import json
import socket
import subprocess
import sys

from support.common import OFFCUT, PROJECT, eventually, started
from support.ports import free_port

SAMPLE = [sys.executable, str(PROJECT / "tests/support/sample_server.py")]
CAPABILITIES = {"roots": {"listChanged": True}, "sampling": {}, "elicitation": {"form": {}}}
ANSWERS = {
    "sampling/createMessage": {"role": "assistant", "model": "m", "content": {"type": "text", "text": "sampled"}},
    "elicitation/create": {"action": "decline"},
    "ping": {},
}


def proxied(*argv, tokens=None):
    return [OFFCUT, "proxy", *(["--max-tokens", str(tokens)] if tokens else []), "--", *argv]


class Wire:
    def __init__(self, process, roots):
        self.process, self.heard, self._ids = process, [], itertools.count()
        self._answers = ANSWERS | {"roots/list": {"roots": [{"uri": root.as_uri()} for root in roots]}}

    def send(self, **message):
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.process.stdin.flush()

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
def connected(argv, roots=(), **options):
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options) as process:
        try:
            wire = Wire(process, roots)
            wire.greet()
            yield wire
        finally:
            process.stdin.close()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(5)
            process.kill()


@contextlib.contextmanager
def serving_http(port=0):
    port = port or free_port()
    with started(SAMPLE[1], port, program=SAMPLE[0], stdout=None, stderr=None) as process:

        def is_listening():
            with socket.socket() as connection:
                return connection.connect_ex(("127.0.0.1", port)) == 0

        eventually(is_listening, 60)
        yield process, f"http://127.0.0.1:{port}/mcp"
