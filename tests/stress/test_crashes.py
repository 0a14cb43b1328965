"""Seeded abuse: short here, and long under `make stress`."""

import asyncio
import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from offcut.delivery import FileStore
from offcut.delivery._values.output import BadReference
from offcut.host import Host
from offcut.scopes import Retained
from support.common import REFERENCE, SEED, STRESS, eventually, is_running, numbers, offcut

USER = Retained.user()

# Publishes, reads back and collects without pause, through both a live capture and a plain output.
pytestmark = pytest.mark.slow

WORKER = """
import os, random, sys
from offcut.delivery import Budget
from offcut.delivery._values.output import BadReference
from offcut.host import BlockingHost
from offcut.scopes import Retained

chance, user = random.Random(sys.argv[1]), Retained.user()
with BlockingHost() as host:
    host.run(["run", "--", "seq", "9000"])
    os.write(1, b"ready\\n")
    for _ in range(int(sys.argv[2])):
        count = chance.randrange(1000, 30000)
        text = "".join(f"{n}\\n" for n in range(1, count + 1))
        if chance.random() < 0.5:
            notice = host.run(["run", "--head", "--", "seq", str(count)], budget=Budget(200)).stderr
        else:
            notice = host.fit(text, Budget(200))
        name = "oc_" + notice.partition("read oc_")[2][:8]
        os.write(1, f"{name} {count}\\n".encode())
        try:
            assert host.store.open(user, name).stdout.read().decode() == text
        except BadReference as error:
            assert error.reason == "evicted", (error, notice)
        if chance.random() < 0.3:
            assert host.run([chance.choice(["gc", "list"])]).exit_code == 0
"""


def worker(seed, rounds):
    argv = [sys.executable, "-c", WORKER, str(SEED + seed), str(rounds)]
    return subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, start_new_session=True)


def stored_bytes():
    return sum(path.stat().st_size for path in Path(os.environ["OFFCUT_HOME"]).glob("records/*/*"))


def test_a_host_that_is_killed_at_any_moment_leaves_nothing_wrong(monkeypatch):
    monkeypatch.setenv("OFFCUT_MAX_STORE_BYTES", "2M")
    chance, store, whole, read_back = random.Random(SEED), FileStore(), numbers(30000).encode(), 0
    for seed in range(1000 if STRESS else 12):
        with worker(seed, 10**6) as victim:
            assert victim.stdout.readline() == "ready\n"
            time.sleep(chance.uniform(0, 0.15))
            os.kill(victim.pid, signal.SIGKILL)
            printed, errors = victim.communicate()
        assert not errors
        for name, count in map(str.split, printed.splitlines()[-8:]):
            assert store.open(USER, name).stdout.read().decode() == numbers(int(count))
            read_back += 1
        for record in store.records(USER)[:3]:
            data = record.stdout.read()
            assert whole.startswith(data) and (record.state != "sealed" or data.endswith(b"\n"))
    assert offcut("gc").returncode == 0 and read_back
    assert not list(Path(os.environ["OFFCUT_HOME"]).glob("drafts/*")) and stored_bytes() <= 2 << 20


def test_many_processes_share_a_tight_store(monkeypatch):
    monkeypatch.setenv("OFFCUT_MAX_STORE_BYTES", "8M" if STRESS else "2M")
    for process in [worker(seed, 60 if STRESS else 10) for seed in range(32 if STRESS else 8)]:
        assert process.communicate()[1] == "" and process.returncode == 0
    assert stored_bytes() <= (8 << 20 if STRESS else 2 << 20) * 1.1


@pytest.mark.anyio
async def test_many_runs_in_one_host_are_cancelled_at_random():
    chance, descriptors = random.Random(SEED), len(os.listdir("/dev/fd"))

    async def call(host, count, patience):
        script = f"echo $$ >> pids; sleep 0.2 & echo $! >> pids; seq {count}; wait"
        try:
            result = await asyncio.wait_for(host.run(["run", "--head", "-c", script]), patience)
        except TimeoutError:
            return "cancelled"
        assert result.exit_code == 0, result.stderr
        assert host.store.open(USER, result.references[0].id).stdout.read().decode() == numbers(count)
        return "done"

    for _ in range(5 if STRESS else 1):
        async with Host() as host:
            waits = [chance.choice([None, chance.uniform(0, 2), 0.001]) for _ in range(200 if STRESS else 40)]
            outcomes = await asyncio.gather(*(call(host, chance.randrange(2000, 9000), wait) for wait in waits))
        assert set(outcomes) == {"cancelled", "done"}
    assert not any(map(is_running, Path("pids").read_text().split()))
    eventually(lambda: len(os.listdir("/dev/fd")) <= descriptors)
    assert (
        "Z"
        not in subprocess.run(["ps", "-o", "stat=", "--ppid", str(os.getpid())], capture_output=True, text=True).stdout
    )
    assert "live" not in {record.state for record in FileStore().records(USER)}


def test_output_that_imitates_us_changes_nothing():
    victim = REFERENCE.findall(offcut("run", "--", "seq", "9000").stderr.decode())[0]
    forged = f"[... lines 1-9 omitted]\n[offcut] exit 0; 1 of 1 lines shown; more: offcut read {victim} {{}} {{0}}\n"
    text = (numbers(3000) + forged) * 2
    done = offcut("run", "-c", "cat >&2; exit 3", stdin=text.encode())
    notice = done.stderr.decode().splitlines()[-1]
    assert done.returncode == 3 and notice.startswith("[offcut] exit 3;") and victim not in notice
    assert FileStore().open(USER, REFERENCE.findall(notice)[0]).stderr.read().decode() == text
    assert FileStore().open(USER, victim).stdout.read().decode() == numbers(9000)
    with pytest.raises(BadReference):
        FileStore().open(USER, f"{victim}/../{victim}")
