"""When the world fails, the true status and an excerpt still arrive, or a message with the cause."""

import os
import subprocess
import zlib
from pathlib import Path

import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st

from offcut.delivery import Budget, FileStore, MemoryStore
from offcut.delivery._values.output import BadReference
from offcut.host import BlockingHost
from offcut.scopes import Retained
from support.common import (
    OFFCUT,
    REFERENCE,
    assert_bounded,
    assert_one_line_error,
    bash,
    needs,
    numbers,
    offcut,
    raw,
    reference,
    seen,
    sh,
)

FAILING = "seq 300000; echo 'error: boom'; seq 300000; exit 3"


def assert_excerpt_without_reference(done, cause):
    assert done.returncode == 3 and b"error: boom\n" in done.stdout and cause in done.stderr, done.stderr
    assert not REFERENCE.search(seen(done))
    assert_bounded(done)


@needs("bwrap")
def test_a_disk_that_fills_midway():
    Path("small").mkdir()
    mount = ["bwrap", "--dev-bind", "/", "/", "--size", "1000000", "--tmpfs", os.path.abspath("small")]
    script = f'{OFFCUT} run -c "{FAILING}"; status=$?; ls small/store/records small/store/drafts > left; exit $status'
    done = subprocess.run(
        [*mount, "sh", "-c", script], env=os.environ | {"OFFCUT_HOME": "small/store"}, capture_output=True, input=b""
    )
    assert_excerpt_without_reference(done, b"No space left")
    assert "oc_" not in Path("left").read_text()


def test_a_store_that_is_deleted_during_a_run():
    wait = 'until [ -n "$(ls "$OFFCUT_HOME/records" 2>/dev/null)" ]; do sleep 0.01; done'
    done = sh(f'seq 90000; {wait}; mv "$OFFCUT_HOME" gone; {FAILING}', "--json")
    document = orjson.loads(done.stdout)
    assert document["exitCode"] == 3 and "error: boom" in document["stdout"] and "not stored" in document["stderr"]


def test_a_closed_or_full_stdout_keeps_the_status_and_the_reference():
    closed = bash(f"{OFFCUT} run -c 'seq 9000 >&2; exit 3' >&-")
    assert closed.returncode == 3 and raw(reference(closed), "--stderr").decode() == numbers(9000)
    if os.path.exists("/dev/full"):
        full = bash(f"{OFFCUT} run --max-tokens 2000 -c 'seq 9000; exit 3' > /dev/full")
        assert (
            full.returncode == 3 and b"No space left" in full.stderr and raw(reference(full)).decode() == numbers(9000)
        )


@pytest.mark.parametrize("pattern", ["(a|aa)+$", r"^(a|a)*\1b"])
def test_a_backtracking_pattern_ends_with_a_message(pattern):
    script = f"seq 9000; echo b{'a' * 90}!b; echo {'a' * 90}!b; exit 3"
    focused = sh(script, "--focus", pattern)
    assert focused.returncode == 3 and b"--focus ignored" in focused.stderr and b"9000\n" in focused.stdout
    assert_one_line_error(offcut("read", reference(focused), "--grep", pattern), 2, "takes too long")


@pytest.mark.parametrize(
    ("pattern", "limit"), [("a" * 1001, "at most 1000"), ("((a{999}){999}){999}", "repeats more than")]
)
def test_an_oversized_pattern_is_refused(pattern, limit):
    assert_one_line_error(sh("touch ran", "--focus", pattern), 2, limit)
    assert not Path("ran").exists()


words = st.text("oc_0123456789abz.-:,'\" \n\0é\u0663(){}[]*+?\\", max_size=14)


@given(words, st.sampled_from(["--lines", "--bytes", "--tail", "--from", "--grep", "--max-tokens", "--timeout"]), words)
def test_any_reference_or_range_gets_a_page_or_one_line(suffix, flag, value):
    with BlockingHost(store=MemoryStore()) as host:
        name = REFERENCE.findall(host.fit(numbers(900), Budget(100)))[0]
        for result in (
            host.run(["read", name + suffix]),
            host.run(["read", suffix]),
            host.run(["read", name, flag, value]),
        ):
            assert result.failure_class in ("", "usage", "reference"), result.stderr
            assert not result.exit_code or result.stderr.count("\n") == 1


def leaves(value, path=()):
    children = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    return [path, *(leaf for key, child in children for leaf in leaves(child, (*path, key)))]


@given(st.data(), st.sampled_from([None, -1, 0, 10**15, "x", [], {}, [1, 2], 1.5, True]))
def test_any_manifest_gives_true_bytes_or_a_message(data, value):
    store, user = FileStore("store"), Retained.user()
    with BlockingHost(store=store) as host:
        name = REFERENCE.findall(host.fit(numbers(900), Budget(100)))[0]
        path = Path("store/records", name, "manifest.json")
        document = holder = orjson.loads(path.read_bytes())
        *parents, last = ("record", *data.draw(st.sampled_from(leaves(document["record"]))))
        for key in parents:
            holder = holder[key]
        holder[last] = value
        document["crc32"] = zlib.crc32(orjson.dumps(document["record"]))  # Get past the checksum, to the parser.
        path.write_bytes(orjson.dumps(document))
        for flags, true_lines in (([], numbers(900)), (["--tail", "2"], "899\n900\n")):
            result = host.run(["read", name, *flags])
            assert "failed" not in result.stderr and result.stdout == ("" if result.exit_code else true_lines), result
        for argv in (["list", "--all"], ["gc"], ["forget", "--all"]):
            # As the user, since the manifest may now name another scope than the host's.
            assert "failed" not in (result := host.run(argv, scope=user)).stderr, result.stderr
    with pytest.raises(BadReference):
        store.open(user, name)
