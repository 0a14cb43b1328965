"""An HTTP service whose workers share nothing but a bucket, so that a conversation's calls may land on any of them.

    export OFFCUT_ARCHIVE=s3://BUCKET/PREFIX SERVICE_KEY=$(openssl rand -hex 32)
    python service.py serve --port 8000 --workers 4
    python service.py token ann@example.com

Each request carries a scope's token as `Authorization: Bearer TOKEN`.

    POST /tools/NAME       calls a tool with the JSON arguments in the body
    POST /children/NAME    gives the token of a sub-agent
    POST /forks/NAME       gives the token of a fork

Whoever has a token can run any program as this user. So it listens on loopback only; a real service would also give its
host a runtime such as `sandbox`.
"""

import argparse
import json
import multiprocessing
import os
import signal
import socket
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from multiprocessing.connection import wait
from urllib.parse import unquote

from offcut.delivery import FileStore
from offcut.host import BlockingHost
from offcut.scopes import BadToken, Retained, UsageError

TOKEN_SECONDS = 86400
CALL_SECONDS = 120
LARGEST_BODY = 1 << 20


def key() -> bytes:
    return os.environb[b"SERVICE_KEY"]


class Handler(BaseHTTPRequestHandler):
    host: BlockingHost

    def do_POST(self) -> None:
        try:
            body = self.read_body()
            scope = Retained.from_token(self.headers.get("Authorization", "").removeprefix("Bearer "), key())
            self.answer(200, self.serve(scope, body))
        except BadToken as error:
            self.answer(401, {"error": str(error)})
        except (UsageError, ValueError) as error:
            self.answer(400, {"error": str(error)})

    def read_body(self) -> bytes:
        size = int(self.headers.get("Content-Length", 0))
        if not 0 <= size <= LARGEST_BODY:
            raise ValueError(f"a body has up to {LARGEST_BODY} bytes")
        return self.rfile.read(size)

    def serve(self, scope: Retained, body: bytes) -> dict[str, object]:
        match [unquote(part) for part in self.path.split("/")]:
            case ["", "children", name]:
                return {"token": scope.child(name).token(key(), TOKEN_SECONDS)}
            case ["", "forks", name]:
                return {"token": scope.fork(name).token(key(), TOKEN_SECONDS)}
            case ["", "tools", name]:
                if not isinstance(arguments := json.loads(body or "{}"), dict):
                    raise ValueError("the body must be a JSON object")
                # With the key or the bucket's credentials, a command could read every conversation.
                env = {"PATH": os.environ["PATH"]}
                reply = self.host.call_tool(name, arguments, scope=scope, env=env, timeout=CALL_SECONDS)
                references = [{"id": each.id, "shared": each.shared} for each in reply.references]
                return {"text": reply.text, "status": reply.exit_code, "references": references}
            case _:
                raise ValueError("the paths are /tools/NAME, /children/NAME and /forks/NAME")

    def answer(self, status: int, document: dict[str, object]) -> None:
        data = json.dumps(document | {"worker": os.getpid()}).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)


def work(listener: socket.socket, root: str) -> None:
    """One worker. Its root is its own, as it would be on a machine of its own."""
    server = ThreadingHTTPServer(listener.getsockname(), Handler, bind_and_activate=False)
    server.socket.close()
    server.socket = listener
    with BlockingHost(store=FileStore(root), archive=os.environ["OFFCUT_ARCHIVE"]) as Handler.host:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        if parent := multiprocessing.parent_process():
            wait([parent.sentinel])


def serve(port: int, count: int) -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    processes = multiprocessing.get_context("spawn")
    with socket.create_server(("127.0.0.1", port)) as listener, tempfile.TemporaryDirectory() as roots:
        workers = [processes.Process(target=work, args=(listener, f"{roots}/{n}"), daemon=True) for n in range(count)]
        for worker in workers:
            worker.start()
        print(f"http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
        for worker in workers:
            worker.join()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    verbs = parser.add_subparsers(dest="verb", required=True)
    verbs.add_parser("token", help="print the token of a conversation").add_argument("conversation")
    serving = verbs.add_parser("serve", help="start the workers, and print their address")
    serving.add_argument("--port", type=int, default=8000)
    serving.add_argument("--workers", type=int, default=4)
    options = parser.parse_args()
    if missing := [name for name in ("OFFCUT_ARCHIVE", "SERVICE_KEY") if not os.environ.get(name)]:
        parser.error(f"set {' and '.join(missing)}")
    if options.verb == "token":
        print(Retained(options.conversation).token(key(), TOKEN_SECONDS))
    else:
        serve(options.port, options.workers)


if __name__ == "__main__":
    main()
