import json
import os
import stat
import tempfile
import zlib
from pathlib import Path

import orjson
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.stateful import Bundle, RuleBasedStateMachine, invariant, rule

from offcut.delivery import Budget, FileStore, Limits, MemoryStore, StoredStream
from offcut.delivery._store.files import FileBackend
from offcut.delivery._store.manifest import checked_fields, compact_json
from offcut.delivery._values.output import BadReference
from offcut.host import BlockingHost
from offcut.scopes import Retained
from support.common import REFERENCE, STRESS, numbers

USER = Retained.user()
DAY = 86400
scopes = st.sampled_from([USER, Retained("ann"), Retained("bob")])


def put(store, data, scope=USER):
    with BlockingHost([], store=store) as host:
        return REFERENCE.findall(host.fit(data, Budget(100), scope=scope))[-1]


def outcome(store, name, scope=USER):
    try:
        record = store.open(scope, name)
        return record.state, record.stdout.read(), record.stdout.lost, record.stdout.last_line
    except BadReference as error:
        return error.reason


class StoresAgree(RuleBasedStateMachine):
    names = Bundle("names")
    captures = Bundle("captures")
    limits = Limits(capture_bytes=20_000, root_bytes=100_000, max_age_days=2)

    def __init__(self):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        self.now = 1e9
        self.memory = MemoryStore(limits=self.limits, clock=lambda: self.now)
        self.open_captures = []
        self.reopen()

    @rule()
    def reopen(self):
        self.stores = [FileStore(self.folder.name, limits=self.limits, clock=lambda: self.now), self.memory]

    @rule(seconds=st.sampled_from([1, DAY]))
    def wait(self, seconds):
        self.now += seconds

    @rule(target=names, count=st.integers(300, 9000), scope=scopes)
    def publish(self, count, scope):
        self.collect()
        return [put(store, numbers(count), scope) for store in self.stores]

    @rule(target=names, scope=scopes, interrupted=st.booleans())
    def capture(self, scope, interrupted):
        self.collect()
        captures = [store.capture(scope, Budget(100)) for store in self.stores]
        for capture in captures:
            capture.write(numbers(400))
            if interrupted:
                capture.close()
        self.open_captures += captures
        return [capture.name for capture in captures]

    @rule(names=names, scope=scopes)
    def read(self, names, scope):
        in_files, in_memory = (outcome(store, name, scope) for store, name in zip(self.stores, names, strict=True))
        assert in_files == in_memory

    @rule(scope=scopes)
    def forget_all(self, scope):
        assert self.stores[0].forget(scope) == self.stores[1].forget(scope)

    @rule()
    def collect(self):
        # When a collection starts by itself depends on each backend's rounding, so one is forced with room to spare.
        self.now += 1
        for store in self.stores:
            store.roots.limits = self.limits._replace(root_bytes=70_000)
        assert self.stores[0].collect(USER) == self.stores[1].collect(USER)
        for store in self.stores:
            store.roots.limits = self.limits

    @invariant()
    def listings_agree(self):
        in_files, in_memory = ([(r.scope, r.state, r.size) for r in store.records(USER)] for store in self.stores)
        assert in_files == in_memory

    def teardown(self):
        for capture in self.open_captures:
            capture.close()
        self.folder.cleanup()


TestStoresAgree = StoresAgree.TestCase
TestStoresAgree.settings = settings(max_examples=150 if STRESS else 20, stateful_step_count=25)


@given(st.lists(st.integers(0, 700_000), max_size=8), st.booleans(), st.integers(0, 8))
def test_the_line_index_agrees_with_splitting(lengths, last_newline, index):
    data = b"\n".join(b"x" * length for length in lengths) + b"\n" * last_newline
    stream, lines = StoredStream.of(data), data.splitlines(keepends=True)
    assert stream.last_line == len(lines)
    assert stream.read(stream.line_start(index + 1), stream.line_start(index + 2)) == b"".join(lines[index : index + 1])


@pytest.mark.slow
@given(st.integers(4096, 30_000), st.integers(1000, 40_000), st.integers(1, 9000))
def test_a_capture_keeps_both_ends_within_its_limit_and_declares_the_rest(limit, count, chunk):
    data, store = numbers(count).encode(), MemoryStore(limits=Limits(capture_bytes=limit))
    capture = store.capture(USER, Budget(100))
    for start in range(0, len(data), chunk):
        capture.write(data[start : start + chunk])
    stream = store.open(USER, capture.name).stdout
    kept = list(stream.chunks())
    assert (stream.size, stream.last_line, bool(stream.lost)) == (len(data), count, len(data) > limit)
    assert len(data) - stream.lost == len(stream.read()) <= limit
    assert all(data.startswith(c.data, c.offset) and c.line == data.count(b"\n", 0, c.offset) + 1 for c in kept)
    assert stream.read(0, limit // 4) == data[: limit // 4]
    assert stream.read(max(0, len(data) - limit // 4)) == data[-(limit // 4) :]


def test_expired_evicted_forgotten_and_unknown_are_told_apart():
    now = 1e9
    store = FileStore(limits=Limits(root_bytes=200_000), clock=lambda: now)
    old, forgotten = put(store, numbers(9000)), put(store, numbers(9000))
    store.forget(USER, forgotten)
    now += 13 * DAY
    assert outcome(store, old)[0] == "sealed"
    now += 2 * DAY
    assert outcome(store, old) == "expired"
    evicted = put(store, numbers(9000))
    for _ in range(5):
        now += 1
        put(store, numbers(9000))
    reasons = [outcome(store, name) for name in (old, evicted, forgotten, "oc_00000000", "oc_0")]
    assert reasons == ["expired", "evicted", "forgotten", "unknown", "malformed"]


def test_collection_takes_from_the_largest_scope_and_spares_live_captures():
    store = FileStore(limits=Limits(root_bytes=300_000))
    modest = put(store, numbers(2000), Retained("modest"))
    live = store.capture(Retained("greedy"), Budget(100))
    live.write(numbers(9000))
    greedy = [put(store, numbers(9000), Retained("greedy")) for _ in range(12)]
    states = [outcome(store, name) for name in (modest, live.name, greedy[-1])]
    assert [state[0] for state in states] == ["sealed", "live", "sealed"] and outcome(store, greedy[0]) == "evicted"
    live.close()


@pytest.mark.slow
@pytest.mark.parametrize(
    "left_behind, busy",
    [
        ([Retained.unnamed() for _ in range(9)], Retained.unnamed()),
        ([Retained.unnamed() for _ in range(9)], USER),
        ([Retained.unnamed().child("review") for _ in range(9)], Retained.unnamed().child("review")),
    ],
)
def test_what_unnamed_scopes_left_is_evicted_before_a_busy_callers_newer_records(left_behind, busy):
    now = 1e9
    store = FileStore(limits=Limits(root_bytes=500_000), clock=lambda: now)
    names = []
    for scope in [*left_behind, *[busy] * 6]:
        now += 1
        names.append(put(store, numbers(9000), scope))
    assert outcome(store, names[0]) == "evicted"
    assert [outcome(store, name)[0] for name in names[-6:]] == ["sealed"] * 6


def test_live_captures_count_towards_the_root():
    store = FileStore("store", limits=Limits(root_bytes=1_000_000))
    captures = [store.capture(USER, Budget(100)) for _ in range(4)]
    for _ in range(100):
        for capture in captures:
            capture.write(b"x" * 9999 + b"\n")
    assert sum(path.stat().st_size for path in Path("store/records").glob("*/*")) < 1_100_000
    for capture in captures:
        assert store.open(USER, capture.name).stdout.size == 1_000_000
        capture.close()


def flip(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


@pytest.mark.parametrize("file", ["manifest.json", "0.stdout.0.0"])
@pytest.mark.parametrize("harm", [flip, Path.unlink, lambda path: os.truncate(path, 30)])
def test_damage_is_reported_and_never_served(file, harm):
    store = FileStore("store")
    name = put(store, numbers(9000))
    harm(Path("store/records", name, file))
    assert outcome(store, name) == "damaged"
    assert store.forget(USER, name) == 1 and not list(Path("store/records").iterdir())


@pytest.mark.parametrize("number", [14.0, 1e-5, 1e16])
def test_a_manifest_verifies_however_its_writer_spelled_a_number(number):
    record = {"scope": "\u00e9\x7f\x1b", "created": 1.5, "max_age_days": number}
    for body in (orjson.dumps(record), compact_json(record)):
        assert checked_fields("oc_a", b'{"format":1,"crc32":%d,"record":%s}' % (zlib.crc32(body), body)) == record


def test_a_newer_format_asks_for_an_upgrade_and_is_left_alone():
    store = FileStore("store")
    name = put(store, numbers(9000))
    Path("store/records", name, "manifest.json").write_text(json.dumps({"format": 2}))
    assert store.collect(USER).records == 0
    with pytest.raises(BadReference, match="upgrade offcut"):
        store.open(USER, name)


def test_files_are_private():
    put(FileStore("store"), numbers(9000))
    modes = {(path.is_dir(), stat.S_IMODE(path.stat().st_mode)) for path in [Path("store"), *Path("store").rglob("*")]}
    assert modes == {(True, 0o700), (False, 0o600)}


def two_roots():
    store = FileStore()
    store.roots.backends = [FileBackend("home/state"), FileBackend("shared", shared_parent=True)]
    return store


def test_the_second_root_takes_over_and_both_are_read():
    Path("home").touch()
    in_second = put(two_roots(), numbers(900))
    Path("home").unlink()
    in_first = put(two_roots(), numbers(900))
    assert Path("shared/records", in_second).is_dir() and Path("home/state/records", in_first).is_dir()
    assert [record.reference for record in two_roots().records(USER)] == [in_first, in_second]


@pytest.mark.parametrize("trap", ["symlink", "another user"])
def test_a_root_that_is_not_ours_is_refused(trap, monkeypatch):
    Path("home").touch()
    Path("target").mkdir()
    if trap == "symlink":
        Path("shared").symlink_to("target")
    else:
        monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    with BlockingHost([], store=two_roots()) as host:
        assert trap in host.fit(numbers(9000))
    assert not list(Path("shared").iterdir())
