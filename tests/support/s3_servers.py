"""A real S3 server on loopback and a gate before it, which the benchmarks use too, and a mock of the rest of AWS."""

import contextlib
import http.client
import http.server
import json
import os
import re
import shutil
import subprocess
import threading
import time
import urllib.parse
from datetime import UTC, datetime, timedelta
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

        `how` is "drop", "hang", "hold" (until it is healed), "dawdle", "lose the answer" or "hide absence",
        which turns 404 into 403.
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
        hides_absence = fault == "hide absence"
        fault = None if fault in ("dawdle", "hold", "hide absence") else fault
        self.close_connection = bool(fault)
        if fault == "hang":
            self.server.closing.wait()
        if fault in ("hang", "drop"):
            return
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.server.upstream)) as upstream:
            upstream.request(self.command, self.path, body or None, dict(self.headers))
            answer = upstream.getresponse()
            status, data = answer.status, answer.read()
        if hides_absence and status == 404:
            status, data = 403, b"<Error><Code>AccessDenied</Code></Error>"
        self.server.exchanges.append(Exchange(self.command, self.path, "if-none-match" in self.headers, len(data)))
        if not fault:
            self.send_response_only(status)
            for name, value in answer.getheaders():
                if name.lower() not in ("content-length", "transfer-encoding", "connection"):
                    self.send_header(name, value)
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)

    do_GET = do_PUT = do_DELETE = do_POST = relay

    def log_message(self, *_):
        pass


class Signature(NamedTuple):
    key: str
    token: str | None
    region: str


class MockAws(http.server.ThreadingHTTPServer):
    """Each service that hands out credentials, and a bucket that stores nothing. It checks no signature.

    A key is named for its source and counted, as in `AssumeRole-1`, and its token is `token-of-` and that name.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Services)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.paths, self.issued, self.signatures = [], [], []
        self.lifetime = timedelta(hours=1)
        self.region, self.refusal = None, None
        """If it has a region, the bucket refuses other requests with this status, body and headers."""

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def issue(self, source):
        self.issued.append(source)
        key, expiry = f"{source}-{self.issued.count(source)}", datetime.now(UTC) + self.lifetime
        return {
            "AccessKeyId": key,
            "SecretAccessKey": SECRET,
            "SessionToken": f"token-of-{key}",
            "Expiration": f"{expiry:%FT%TZ}",
        }


class _Services(http.server.BaseHTTPRequestHandler):
    def serve(self):
        self.server.paths.append(self.path)
        self.body = self.rfile.read(int(self.headers.get("content-length", 0))).decode()
        services = {"": self.sts, "latest": self.instance, "container": self.container, "federation": self.sso}
        services |= {"v1": self.sign_in, BUCKET: self.bucket}
        services[re.split("[/?]", self.path)[1]]()

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = serve

    def sts(self):
        action = dict(urllib.parse.parse_qsl(self.body))["Action"]
        fields = "".join(f"<{name}>{value}</{name}>" for name, value in self.server.issue(action).items())
        self.reply(200, f"<Response><{action}Result><Credentials>{fields}</Credentials></{action}Result></Response>")

    def instance(self):
        texts = {"token": "made-up", "security-credentials": "worker", "availability-zone": "cn-north-1a"}
        self.reply(200, texts.get(self.path.rstrip("/").rpartition("/")[2]) or self.metadata("instance"))

    def container(self):
        is_allowed = self.headers["Authorization"] == "made-up-token"
        self.reply(*((200, self.metadata("container")) if is_allowed else (401, "wrong token")))

    def metadata(self, source):
        keys = self.server.issue(source)
        return json.dumps(keys | {"Token": keys["SessionToken"]})

    def sso(self):
        self.reply(
            200,
            json.dumps({"roleCredentials": self.camel_case("sso") | {"expiration": int(time.time() + 3600) * 1000}}),
        )

    def sign_in(self):
        answer = {"accessToken": self.camel_case("login"), "expiresIn": 900, "refreshToken": "made-up"}
        self.reply(*((200, json.dumps(answer)) if self.headers["DPoP"] else (400, "{}")))

    def camel_case(self, source):
        return {name[0].lower() + name[1:]: value for name, value in self.server.issue(source).items()}

    def bucket(self):
        key, region = re.search(r"Credential=([^/]+)/\d+/([^/]+)|$", self.headers["Authorization"] or "").groups()
        if self.server.region not in (None, region):
            self.reply(*self.server.refusal)
            return
        self.server.signatures.append(Signature(key, self.headers["X-Amz-Security-Token"], region))
        self.reply(200, "<ListBucketResult></ListBucketResult>" if self.command == "GET" else "", {"ETag": '"1"'})

    def reply(self, status, text, headers=()):
        self.send_response(status)
        for name, value in {"Content-Length": len(text), **dict(headers)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else text.encode())

    def log_message(self, *_):
        pass
