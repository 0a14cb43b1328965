"""The example service, as it is and as it was released, with real workers and a real bucket."""

import contextlib
import http.client
import json
import subprocess
import sys
from urllib.parse import urlsplit

import pytest

from support.common import PROJECT, assert_ends, end, eventually, started
from support.releases import SECOND, unpack


@pytest.fixture(params=["today", SECOND])
def program(request, tmp_path):
    folder = PROJECT if request.param == "today" else unpack(f"{request.param}-guides", tmp_path / "guides")
    return folder / "examples/service/service.py"


@pytest.fixture
def post(program, archive_url, monkeypatch, tmp_path):
    for name, value in {"OFFCUT_ARCHIVE": archive_url, "SERVICE_KEY": "made-up", "TMPDIR": str(tmp_path)}.items():
        monkeypatch.setenv(name, value)
    workers = set()
    with started(program, "serve", "--port", 0, "--workers", 3, program=sys.executable, stderr=None) as service:
        address = urlsplit(service.stdout.readline().decode().strip()).netloc

        def post(token, path, arguments=None):
            with contextlib.closing(http.client.HTTPConnection(address, timeout=60)) as connection:
                connection.request("POST", path, json.dumps(arguments or {}), {"Authorization": f"Bearer {token}"})
                response = connection.getresponse()
                answer = json.load(response) | {"http": response.status}
            workers.add(answer["worker"])
            return answer

        yield post
    for worker in workers:
        assert_ends(worker)


def token_of(program, conversation):
    return subprocess.check_output([sys.executable, program, "token", conversation], text=True).strip()


def test_a_conversation_outlives_the_worker_that_began_it(program, post):
    ann = token_of(program, "ann@example.com")
    made = post(ann, "/tools/run", {"shell": "seq 9000; echo $SERVICE_KEY$AWS_SECRET_ACCESS_KEY; exit 3"})
    [stored] = made["references"]
    assert (made["status"], stored["shared"]) == (3, True) and "made-up" not in made["text"]
    end(made["worker"])
    assert_ends(made["worker"])
    readers = set()

    def read():
        page = post(ann, "/tools/read", {"reference": stored["id"], "lines": "77"})
        assert page["text"].startswith("77\n")
        readers.add(page["worker"])
        return len(readers) == 2

    eventually(read, 60)


def test_tokens_carry_the_rights_of_children_and_forks(program, post):
    def make(token):
        return post(token, "/tools/run", {"argv": ["seq", "9000"]})["references"][0]["id"]

    def reads(token):
        return [post(token, "/tools/read", {"reference": name})["status"] == 0 for name in names]

    ann = token_of(program, "ann@example.com")
    first, second = (post(ann, f"/children/{name}")["token"] for name in ("review", "tests"))
    names = [make(ann), make(first)]
    fork = post(ann, "/forks/retry")["token"]
    names += [make(ann), make(fork)]
    assert [reads(token) for token in (ann, second, fork, token_of(program, "bob"))] == [
        [True, True, True, False],
        [True, False, True, False],
        [True, True, False, True],
        [False] * 4,
    ]
    assert [post(ann[:-1], "/tools/list")["http"], post(ann, "/nothing")["http"]] == [401, 400]
