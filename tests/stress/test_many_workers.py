"""Eight workers and one bucket, while workers are killed and the server is restarted. Long under `make stress`."""

import hashlib
import os
import random
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from offcut.delivery import FileStore
from offcut.delivery._store.archive.s3 import S3Archive
from offcut.scopes import Retained
from support import s3_servers
from support.common import SEED, STRESS, eventually

WORKERS = 8
RECORDS = 2000 if STRESS else 120
URL = f"s3://{s3_servers.BUCKET}/stress"

# It notes each reference only once the host has given it, as a service would pass it on.
WORKER = """
import hashlib, os, random, sys, time
from offcut.delivery import Budget, Output
from offcut.host import BlockingHost
from offcut.scopes import Retained

chance, journal = random.Random(sys.argv[1]), os.open("journal", os.O_WRONLY | os.O_APPEND)
with BlockingHost() as host:
    while True:
        size = chance.choices([2_000, 200_000, 9_000_000], [70, 29, 1])[0]
        data = chance.randbytes(chance.randrange(size // 2, size) // 2).hex("\\n", 30).encode() + b"\\xff\\n"
        data += b"." * (size - len(data))
        conversation, status = f"user{chance.randrange(20)}@example.com", chance.randrange(3)
        reply = host.fit_output(Output(data, exit_code=status), Budget(200), scope=Retained(conversation).child("sub"))
        [stored] = reply.references
        assert reply.exit_code == status and ("local" in reply.text) != stored.shared, reply.text
        fields = os.environ["OFFCUT_HOME"], conversation, stored.id, stored.shared, hashlib.sha256(data).hexdigest()
        os.write(journal, " ".join(map(str, fields)).encode() + b"\\n")
        time.sleep(0.1 if stored.shared else 0.5)
"""


@pytest.mark.skipif(not s3_servers.PROGRAM, reason="not installed: minio; `.ci/run` installs it under .tools")
def test_every_shared_reference_reads_back_on_every_other_worker(monkeypatch):
    chance, roots = random.Random(SEED), [f"root{number}" for number in range(WORKERS)]
    Path("journal").touch()

    def journal():
        return [line.split() for line in Path("journal").read_text().splitlines()]

    def shared():
        return [entry for entry in journal() if entry[3] == "True"]

    def start(root):
        argv = [sys.executable, "-c", WORKER, str(chance.random())]
        return subprocess.Popen(argv, env=os.environ | {"OFFCUT_HOME": root}, stderr=subprocess.PIPE)

    def kill(worker):
        worker.kill()
        assert (worker.communicate()[1], worker.returncode) == (b"", -9)

    def work_until(count):
        kills, until = 0, time.monotonic() + count + 120
        while len(shared()) < count:
            assert time.monotonic() < until, "the workers make no headway"
            time.sleep(chance.uniform(0.1, 1))
            kill(workers[root := chance.choice(roots)])
            workers[root], kills = start(root), kills + 1
        return kills

    def wrong_on(root, entries):
        store, wrong = FileStore(root), []
        for maker, conversation, name, _, digest in entries:
            if (
                maker != root
                and hashlib.sha256(store.open(Retained(conversation), name).stdout.read()).hexdigest() != digest
            ):
                wrong.append(name)
        return wrong

    def assert_read_back(entries):
        with ThreadPoolExecutor(WORKERS) as threads:
            assert list(threads.map(wrong_on, roots, [entries] * WORKERS)) == [[]] * WORKERS

    with s3_servers.Server("server") as server:
        for name, value in (s3_servers.variables(server.port) | {"OFFCUT_ARCHIVE": URL}).items():
            monkeypatch.setenv(name, value)
        workers = {root: start(root) for root in roots}
        try:
            kills = work_until(RECORDS // 2)
            server.kill()
            eventually(lambda: len(journal()) - len(shared()) >= WORKERS, 120)
            server.start()
            kills += work_until(RECORDS)
        finally:
            for worker in workers.values():
                worker.kill()
        for worker in workers.values():
            kill(worker)
        assert_read_back(shared())
        for root in roots:
            FileStore(root).collect(Retained.user())
        assert_read_back([entry for entry in journal() if entry[3] == "False"])
        archive = S3Archive(URL)
        assert len(list(archive.list("manifests/"))) == len(list(archive.list("scopes/"))) >= len(journal())
    print(f"{len(shared())} shared and {len(journal()) - len(shared())} local references, {kills} workers killed")
