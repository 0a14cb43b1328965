"""A real S3 server on loopback, and a gate before it. The benchmarks use them too."""

import contextlib
import http.client
import http.server
import os
import shutil
import subprocess
import threading
import time
from pathlib import Path
from typing import NamedTuple

from support.ports import free_port

PROGRAM = shutil.which("minio", path=f"{Path(__file__).parents[2]}/.tools/minio/bin:{os.environ.get('PATH', '')}")
BUCKET = "offcut"
KEY, SECRET = "made-up-key", "made-up-secret"


def variables(port):
    """With keys of its own, no client looks for a metadata service."""
    return {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }


class Server:
    def __init__(self, folder):
        self._folder = Path(folder)
        (self._folder / "data" / BUCKET).mkdir(parents=True)
        self.port = free_port()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()
        shutil.rmtree(self._folder / "data")

    def start(self):
        env = {"HOME": str(self._folder), "MINIO_ROOT_USER": KEY, "MINIO_ROOT_PASSWORD": SECRET}
        env |= {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off", "MINIO_CALLHOME_ENABLE": "off"}
        argv = [PROGRAM, "server", "--quiet", "--address", f"127.0.0.1:{self.port}", self._folder / "data"]
        with open(self._folder / "log", "ab") as log:
            self._process = subprocess.Popen(argv, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        until = time.monotonic() + 60
        while not self._is_ready():
            assert time.monotonic() < until and self._process.poll() is None, (self._folder / "log").read_text()
            time.sleep(0.05)

    def kill(self):
        self._process.kill()
        self._process.wait()

    def _is_ready(self):
        connection = http.client.HTTPConnection("127.0.0.1", self.port)
        with contextlib.suppress(OSError), contextlib.closing(connection):
            connection.request("GET", "/minio/health/cluster")
            return connection.getresponse().status == 200
        return False


class Exchange(NamedTuple):
    method: str
    path: str
    is_create_only: bool
    received: int


class Gate(http.server.ThreadingHTTPServer):
    """Passes requests on, and notes them."""

    request_queue_size = 128

    def __init__(self, server_port):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.port, self.upstream = self.server_address[1], server_port
        self.exchanges = []
        self.closing = threading.Event()
        self.heal()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def fail(self, how, where=""):
        """For each request whose method and path have `where` in them.

        `how` is "drop", "hang", "hold" (until it is healed), "dawdle" or "lose the answer".
        """
        self.fault = lambda request: how if where in request else None

    def heal(self):
        self.fail(None)

    @contextlib.contextmanager
    def counting(self):
        self.exchanges = counted = []
        yield counted
        self.exchanges = []

    def handle_error(self, request, client_address):
        """A client may be killed, or give up."""


class _Relay(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def relay(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        fault = self.server.fault(f"{self.command} {self.path}")
        if fault == "dawdle":
            time.sleep(2.5)
        while (
            fault == "hold" and self.server.fault(f"{self.command} {self.path}") and not self.server.closing.wait(0.01)
        ):
            continue
        fault = None if fault in ("dawdle", "hold") else fault
        self.close_connection = bool(fault)
        if fault == "hang":
            self.server.closing.wait()
        if fault in ("hang", "drop"):
            return
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.server.upstream)) as upstream:
            upstream.request(self.command, self.path, body or None, dict(self.headers))
            answer = upstream.getresponse()
            data = answer.read()
        self.server.exchanges.append(Exchange(self.command, self.path, "if-none-match" in self.headers, len(data)))
        if not fault:
            self.send_response_only(answer.status)
            for name, value in answer.getheaders():
                if name.lower() not in ("content-length", "transfer-encoding", "connection"):
                    self.send_header(name, value)
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)

    do_GET = do_PUT = do_DELETE = do_POST = relay

    def log_message(self, *_):
        pass
