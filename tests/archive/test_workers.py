"""Workers with roots of their own, and nothing in common but a bucket on a real server."""

import json
import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from offcut.delivery import Budget, FileStore, Limits, Output, StoreError
from offcut.delivery._publication import publish
from offcut.delivery._store.archive.s3 import S3Archive
from offcut.delivery._values.output import BadReference
from offcut.scopes import Cancellation, Retained
from support.archives import Failing
from support.common import assert_bounded, assert_one_line_error, eventually, numbers, offcut, seen
from support.common import reference as reference_in

USER = Retained.user()
DAY, MIB = 86400, 1 << 20
LONG = numbers(9000)


@pytest.fixture(autouse=True)
def with_the_archive(archive_url, monkeypatch):
    monkeypatch.setenv("OFFCUT_ARCHIVE", archive_url)


def worker(name):
    """The command line of a machine."""
    return lambda *args, **env: offcut(*args, env={"OFFCUT_HOME": str(Path.home() / name), **env})


ann, bob, cy = worker("ann"), worker("bob"), worker("cy")


def put(store, text=LONG, scope=USER):
    return publish(Output(text), store, scope, Budget(200)).references[0]


def reason(store, name, scope=USER):
    with pytest.raises(BadReference) as caught:
        store.open(scope, name).stdout.read()
    return caught.value.reason


def keys(*folders):
    archive = S3Archive(os.environ["OFFCUT_ARCHIVE"])
    return [key for folder in folders or ("data/", "scopes/") for key in archive.list(folder)]


def size_of(root):
    return sum(path.stat().st_size for path in Path(root).rglob("*") if path.is_file())


def test_a_reference_reads_the_same_on_every_worker():
    done = ann("run", "--json", "-c", r"seq 9000; printf '\377\0e' >&2; exit 3")
    [stored] = json.loads(done.stdout)["references"]
    assert done.returncode == 3 and stored["shared"] is True and "local" not in seen(done)
    assert_bounded(done)
    for flags in (["--raw"], ["--raw", "--stderr"], ["--lines", "4000-4100"], ["--grep", "^77"], ["--tail", "3"]):
        there, here = bob("read", stored["id"], *flags), ann("read", stored["id"], *flags)
        assert (there.returncode, there.stdout, there.stderr) == (0, here.stdout, here.stderr)
    assert bob("read", stored["id"], "--raw").stdout.decode() == LONG and stored["id"] in seen(cy("list"))
    again = reference_in(bob("run", "-c", r"seq 9000; printf '\377\0e' >&2; exit 3"))
    assert "0 new, 0 gone" in seen(cy("diff", again))
    assert_one_line_error(bob("show", stored["id"]), 1, "local to the machine that gave it")


def test_output_that_fits_makes_no_request(gate):
    with gate.counting() as requests:
        assert ann("run", "--", "echo", "hi").stdout == ann("run", "--timeout", 9, "--", "echo", "hi").stdout == b"hi\n"
    assert requests == []


def test_the_manifest_goes_last_and_keys_tell_nothing(gate):
    with gate.counting() as requests:
        publish(Output(LONG * 400), FileStore("a"), Retained("ann@example.com"), Budget(), command="deploy --now")
    assert [(each.method, each.is_create_only) for each in requests] == [("PUT", False)] * 4 + [("PUT", True)]
    assert "manifests/" in requests[-1].path and not re.search("example|deploy", str(requests))


def test_a_page_fetches_only_its_blocks_and_only_once(gate):
    rows = "id,name,city\n" + "".join(f"{n},name {n},city {n % 7}\n" for n in range(900_000))
    name = put(FileStore("a"), rows).id
    straddling = rows.count("\n", 0, 16 * MIB) - 5  # Two blocks, and two parts.
    for lines, blocks in (("450000-450020", 1), ("600000-900001", 1), (f"{straddling}-{straddling + 20}", 2)):
        with gate.counting() as cold:
            page = bob("read", name, "--lines", lines).stdout.decode()
        with gate.counting() as warm:
            assert bob("read", name, "--lines", lines).stdout.decode() == page
        assert page.startswith("id,name,city\n") and page.partition("\n")[2] in rows
        assert (len(cold), len(warm)) == (1 + blocks, 1) and sum(each.received for each in cold) < (blocks + 0.1) * MIB


def test_the_cache_keeps_within_the_limit_and_displaces_no_record():
    text = LONG * 300
    name = put(FileStore("a"), text).id
    reader = FileStore("b", limits=Limits(root_bytes=4 * MIB))
    own = put(reader.local, LONG * 50).id
    for chunk in reader.open(USER, name).stdout.chunks():
        assert text.startswith(chunk.data.decode(), chunk.offset) and size_of("b") <= 4 * MIB
    assert size_of("b/cache") and reader.local.open(USER, own).size == len(LONG) * 50
    put(reader.local, LONG * 35)
    assert size_of("b") <= 4 * MIB and reader.local.open(USER, own)


def test_a_worker_that_can_write_nothing_still_reads():
    name = put(FileStore("a")).id
    assert FileStore("/dev/null/none").open(USER, name).stdout.read().decode() == LONG


def test_a_spoiled_cache_is_passed_over():
    name = put(FileStore("a")).id
    FileStore("b").open(USER, name).stdout.read()
    [block] = Path("b/cache").iterdir()
    block.write_bytes(b"x" * len(LONG))
    assert FileStore("b").open(USER, name).stdout.read().decode() == LONG


@pytest.mark.parametrize("folder", ["data/", "manifests/"])
@pytest.mark.parametrize("harm", [lambda data: data.replace(b"9", b"8"), lambda data: data[:30], lambda data: b""])
def test_damage_in_the_bucket_is_reported_and_can_be_forgotten(archive_url, folder, harm):
    name, archive = put(FileStore("a")).id, S3Archive(archive_url)
    [key] = keys(folder)
    archive.put(key, harm(archive.get(key)))
    assert reason(FileStore("b"), name) == "damaged" and not size_of("b/cache")
    assert FileStore("b").forget(USER, name) == 1 and keys() == []


def test_unreachable_expired_and_unknown_are_told_apart(gate):
    name = reference_in(ann("run", "--", "seq", 9000))
    assert bob("read", name).returncode == 0
    said = {"expired": bob("read", name, OFFCUT_MAX_AGE_DAYS="0"), "unknown": bob("read", "oc_00000000")}
    assert bob("read", name).returncode == 0
    gate.fail("drop")
    said["unreachable"] = bob("read", name)
    for word, done in said.items():
        assert_one_line_error(done, 1)
        assert [each for each in said if each in seen(done)] == [word]
    assert ann("read", name, "--raw").stdout.decode() == LONG
    assert name in seen(listed := ann("list")) and "only local records are shown" in seen(listed)


@pytest.mark.parametrize(("fault", "state"), [("drop", "unreachable"), ("hang", "slow")])
@pytest.mark.parametrize("later", [("run", "--", "echo", "hi"), ("run", "--", "seq", 5000), ("list",), ("gc",)])
def test_an_outage_leaves_a_local_reference_and_a_later_call_shares_it(gate, fault, state, later):
    gate.fail(fault)
    done = ann("run", "-c", "seq 9000; exit 3", OFFCUT_ARCHIVE_SECONDS="0.5" if fault == "hang" else "")
    name = reference_in(done)
    assert done.returncode == 3 and done.stdout.endswith(b"9000\n")
    assert f"[offcut] exit 3; the reference is local for now, since the archive is {state}; " in seen(done)
    assert_bounded(done)
    gate.heal()
    assert_one_line_error(bob("read", name), 1, "unknown", "local")
    assert ann(*later).returncode == 0
    assert bob("read", name, "--raw").stdout.decode() == LONG and not os.listdir(Path.home() / "ann/outbox")


@pytest.mark.parametrize("fault", ["drop", "lose the answer"])
@pytest.mark.parametrize("step", [".0.0.1", "/scopes/", "/manifests/"])
def test_an_upload_that_breaks_at_any_step_is_finished_without_sending_all_again(gate, fault, step):
    text, store = LONG * 400, FileStore("a")
    gate.fail(fault, step)
    stored = put(store, text)
    gate.heal()
    is_there = (fault, step) == ("lose the answer", "/manifests/")
    assert not stored.shared and [r.reference for r in FileStore("b").records(USER)] == [stored.id] * is_there
    with gate.counting() as requests:
        store.collect(USER)
    assert len([each for each in requests if each.method == "PUT" and "/data/" in each.path]) <= 1
    assert FileStore("b").open(USER, stored.id).stdout.read().decode() == text


def test_an_upload_that_takes_longer_than_a_call_waits_is_finished_all_the_same(gate):
    gate.fail("drop")
    name = reference_in(ann("run", "--", "seq", 9000))
    gate.fail("dawdle", "/data/")
    assert ann("run", "--", "echo", "hi").stdout == b"hi\n"
    eventually(lambda: not os.listdir(Path.home() / "ann/outbox"))
    assert bob("read", name, "--raw").stdout.decode() == LONG


def test_last_is_this_workers_and_needs_no_archive(gate):
    earlier, later = (reference_in(ann("run", "--", "seq", 9000)) for _ in range(2))
    bob("run", "--", "seq", 8000)
    assert reference_in(ann("read", "last")) == later
    assert_one_line_error(cy("read", "last"), 1)
    gate.fail("drop")
    assert earlier in seen(ann("diff", later)) and reference_in(ann("read", "last")) == later


def test_a_forked_child_is_told_why_and_its_parent_is_unharmed():
    program = """
import os
from offcut.delivery import FileStore, StoreError
from offcut.scopes import Retained
FileStore().records(Retained.user())
if not os.fork():
    try:
        FileStore().records(Retained.user())
    except StoreError as error:
        print(error, flush=True)
    os._exit(0)
os.wait()
FileStore().records(Retained.user())
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 0 and "does not survive a fork" in done.stdout


def test_what_is_owed_to_one_archive_does_not_go_to_another(archive_url, gate):
    gate.fail("drop")
    name = put(FileStore("a")).id
    gate.heal()
    FileStore("a", archive=f"{archive_url}/other").collect(USER)
    assert reason(FileStore("b", archive=f"{archive_url}/other"), name) == "unknown"


def test_a_name_that_another_record_has_stays_local_and_harms_neither(monkeypatch):
    monkeypatch.setattr("offcut.delivery._store.writer.new_record_name", lambda: "oc_sameuuid")
    first, second = put(FileStore("a")), put(FileStore("b"), numbers(7000))
    assert (first.shared, second.shared) == (True, False) and not os.listdir("b/outbox")
    assert FileStore("b").open(USER, second.id).stdout.read().decode() == numbers(7000)
    FileStore("b").forget(USER, second.id)
    assert FileStore("c").open(USER, first.id).stdout.read().decode() == LONG and len(keys()) == 2


@pytest.mark.parametrize("deleter", ["ann", "cy"])
@pytest.mark.parametrize("everything", [False, True])
def test_a_forgotten_record_is_served_by_nobody(deleter, everything):
    name = reference_in(ann("run", "--", "seq", 9000))
    assert bob("read", name).returncode == 0
    done = worker(deleter)("forget", *(["--all", "--every-worker"] if everything else [name]))
    assert done.stdout == b"deleted 1 record\n"
    assert keys() == []
    for machine in (bob, ann, cy):
        assert name not in seen(machine("list", "--all"))
        assert_one_line_error(machine("read", name), 1, "was deleted")
    assert not [path for path in Path.home().rglob("*") if path.is_file() and b"\n4567\n" in path.read_bytes()]


def test_forgetting_all_deletes_this_workers_records_everywhere_and_no_others():
    store = FileStore(Path.home() / "ann", limits=Limits(root_bytes=150_000))
    evicted, *_ = anns = [put(store).id for _ in range(5)]
    bobs = reference_in(bob("run", "--", "seq", 9000))
    assert reason(store.local, evicted) == "evicted" and ann("read", bobs).returncode == 0
    assert ann("forget", "--all").stdout.startswith(b"deleted 5 records; other workers keep theirs")
    assert all("was deleted" in seen(cy("read", name)) for name in anns)
    assert bob("read", bobs).returncode == cy("read", bobs).returncode == 0


@pytest.mark.parametrize("everything", [False, True])
def test_forgetting_without_the_archive_is_no_success_and_is_finished_later(everything):
    name = reference_in(ann("run", "--", "seq", 9000))
    for _ in ("with the local copy", "without it"):
        forgetting = ann("forget", "--all" if everything else name, OFFCUT_ARCHIVE="")
        assert_one_line_error(forgetting, 1, name, "other workers")
    assert_one_line_error(ann("forget", "--all", "--every-worker", OFFCUT_ARCHIVE=""), 2, "OFFCUT_ARCHIVE")
    assert ann("gc").returncode == 0 and "was deleted" in seen(bob("read", name))


def test_gc_drops_the_copies_of_what_was_forgotten_elsewhere():
    name = put(FileStore("a")).id
    FileStore("b").open(USER, name).stdout.read()
    FileStore("c").forget(USER, name)
    assert [FileStore(root).collect(USER).records for root in "ab"] == [1, 0]
    assert size_of("a/records") == size_of("b/cache") == 0


def test_a_deletion_that_misses_the_archive_says_so_and_is_finished_later(gate):
    name = reference_in(ann("run", "--", "seq", 9000))
    gate.fail("drop")
    assert_one_line_error(ann("forget", name), 1, "for other workers", "unreachable")
    assert_one_line_error(ann("read", name), 1, "was deleted")
    gate.heal()
    ann("run", "--", "true")
    assert keys() == [] and "was deleted" in seen(bob("read", name))


def test_a_late_upload_does_not_undo_forgetting_everything(gate):
    chat, store = Retained("chat"), FileStore("a")
    gate.fail("drop")
    child, fork = (put(store, scope=scope).id for scope in (chat.child("sub"), chat.fork("retry")))
    gate.heal()
    FileStore("b").forget(chat, every_worker=True)
    store.collect(USER)
    assert [record.reference for record in FileStore("b").records(USER)] == [fork]
    assert reason(store.local, child) == "forgotten"


def test_an_overdue_upload_does_not_undo_forgetting_everything(archive_url, gate):
    gate.fail("hold", "/data/")
    stored = put(FileStore("a").with_archive(archive_url, seconds=1), LONG * 50)
    assert not stored.shared and FileStore("b").forget(USER, every_worker=True) == 0
    gate.heal()
    eventually(lambda: not os.listdir("a/outbox"))
    assert keys() == [] and reason(FileStore("b"), stored.id) == reason(FileStore("a"), stored.id) == "forgotten"


def test_forgetting_everything_reaches_what_is_still_local_to_another_worker(gate):
    session = ann("session", "start", "--no-pty", "-c", "read -r line").stdout.decode().strip()
    gate.fail("drop")
    owed = put(FileStore("a")).id
    gate.heal()
    bob("forget", "--all", "--every-worker")
    assert reason(FileStore("a"), owed) == "forgotten"
    ann("session", "stop", session)
    eventually(lambda: "was deleted" in seen(bob("read", session)))
    assert keys() == []


def test_forgetting_during_an_upload_leaves_no_part(archive_url, gate):
    gate.fail("hold", "PUT /offcut/" + archive_url.split("/", 3)[3].replace(" ", "%20") + "/data/")
    store = FileStore("a").with_archive(archive_url, seconds=1)
    store.forget(USER, put(store, LONG * 1800).id)
    gate.heal()
    eventually(lambda: not os.listdir("a/outbox"))
    assert keys() == []


def test_what_shows_a_deletion_outlasts_every_copy(gate):
    now = 1.8e9
    maker, other = (FileStore(root, clock=lambda: now, limits=Limits(max_age_days=90)) for root in "ab")
    other.forget(USER, every_worker=True)
    other.forget(USER, shared := put(maker).id)
    now += 89 * DAY
    other.collect(USER)
    assert reason(maker, shared) == "forgotten"
    gate.fail("drop")
    owed = put(maker).id
    gate.heal()
    other.forget(USER, every_worker=True)
    now += 2 * DAY
    other.collect(USER)
    assert reason(maker, owed) == "forgotten"


def test_only_the_users_gc_for_every_worker_cuts_short_what_others_keep():
    name = put(FileStore("a")).id
    hasty = FileStore("b", limits=Limits(max_age_days=0))
    assert hasty.collect(Retained("agent"), every_worker=True).records == hasty.collect(USER).records == 0
    assert FileStore("a").open(USER, name)
    assert hasty.collect(USER, every_worker=True).records == 1 and reason(FileStore("a"), name) == "expired"


def test_expiry_empties_the_bucket_of_all_that_is_ours(archive_url, gate):
    now, archive = 1.8e9, S3Archive(archive_url)
    store, other = (FileStore(root, clock=lambda: now) for root in "ab")
    for key in (theirs := ["data/0.csv", "notes/todo.txt"]):
        archive.put(key, b"not ours")
    old = put(store).id
    gate.fail("drop", "/manifests/")
    put(FileStore("lost", clock=lambda: now))  # Its machine never comes back.
    gate.heal()
    now += 10 * DAY
    young = put(store).id
    now += 5 * DAY
    assert other.collect(USER).records == 1 and all(young in key for key in keys() if key not in theirs)
    patient = FileStore("c", clock=lambda: now, limits=Limits(max_age_days=99))
    assert reason(patient, old) == "expired" and patient.open(USER, young)
    for _ in range(2):
        now += 31 * DAY
        other.collect(USER)
    assert keys("data/", "scopes/", "manifests/", "notes/", "live/", "cleared/") == theirs


def test_a_worker_that_writes_also_expires_but_not_what_its_writer_would_keep():
    now = 1.8e9
    brief, lasting = (FileStore(f"{days}", clock=lambda: now, limits=Limits(max_age_days=days)) for days in (1, 14))
    names = [put(store).id for store in (brief, lasting)]
    now += 2 * DAY
    put(brief)
    brief.shared.uploader.catch_up(Cancellation())
    eventually(lambda: names[0] not in str(keys()))
    assert names[1] in str(keys())


def test_a_task_that_keeps_failing_does_not_hold_up_expiry():
    now, archive = 1.8e9, Failing()
    store = FileStore("a", clock=lambda: now, limits=Limits(max_age_days=1), archive=archive)
    old = put(store).id
    now += 2 * DAY
    archive.error = PermissionError()
    archive.where = refused = put(store).id
    assert put(store).shared
    store.shared.uploader.catch_up(Cancellation())
    eventually(lambda: old not in str(archive.list("data/")))
    assert not archive.list(f"manifests/{refused}")


def test_a_record_that_was_evicted_is_read_from_the_archive():
    store = FileStore("a", limits=Limits(root_bytes=150_000))
    first, *_ = (put(store).id for _ in range(5))
    assert reason(store.local, first) == "evicted" and store.open(USER, first).stdout.read().decode() == LONG


def test_listing_reads_the_index_and_only_the_manifests_that_it_shows(gate):
    store, chat = FileStore("a"), Retained("chat")
    mine = [put(store, scope=chat.child("one")).id for _ in range(3)]
    for number in range(60):
        put(store, scope=chat.child("two") if number % 2 else Retained(f"other {number}"))
    with gate.counting() as requests:
        assert [record.reference for record in FileStore("b").records(chat.child("one"))] == mine[::-1]
    assert len(requests) == 1 + 3
    with gate.counting() as requests:
        listed = bob("list", "--all", "--max-tokens", 300)
    assert 3 < listed.stdout.count(b"\n") < len(requests) <= 20 and b"older records not shown" in listed.stderr
    with gate.counting() as requests:
        next(FileStore("b").latest(chat))
    assert len(requests) == 2


def test_listing_a_project_does_not_read_the_manifests_of_others(gate, tmp_path_factory):
    mine, elsewhere = reference_in(ann("run", "--", "seq", 9000)), tmp_path_factory.mktemp("project")
    for _ in range(20):
        publish(Output(LONG), FileStore("a"), USER, Budget(200), cwd=elsewhere)
    with gate.counting() as requests:
        assert bob("list").stdout.decode().startswith(mine)
    assert len(requests) == 3


def test_a_tracked_change_says_that_it_is_local():
    subprocess.run(["git", "init", "-q"], check=True)
    done = ann("run", "--track", "--json", "-c", "seq 9000; echo x > made")
    output, change = json.loads(done.stdout)["references"]
    assert "the change is local to this machine" in seen(done) and (output["shared"], "shared" in change) == (
        True,
        False,
    )
    assert bob("read", output["id"], "--raw").stdout.decode() == LONG
    for args in (["read", change["id"]], ["changes", "revert", output["id"]], ["changes", "show", change["id"]]):
        assert_one_line_error(bob(*args), 1, "tracked change", "only its own machine", socket.gethostname())
    assert Path("made").exists() and output["id"] not in seen(bob("changes", "list"))
    assert ann("changes", "revert", change["id"]).returncode == 0 and not Path("made").exists()


def test_a_session_is_local_until_it_has_ended():
    done = ann("session", "start", "--no-pty", "-c", "read -r line; echo got $line")
    name = done.stdout.decode().strip()
    try:
        assert b"local to this machine" in done.stderr
        assert_one_line_error(bob("read", name), 1, "live session", "only its own machine", socket.gethostname())
        assert_one_line_error(bob("session", "wait", name), 1, "local to the machine that started it")
        assert reason(FileStore("b"), name, Retained("stranger")) == "foreign"
        ann("session", "send", name, "it")
        eventually(lambda: bob("read", name, "--raw").stdout == b"got it\n")
    finally:
        ann("session", "stop", name)


def test_a_slow_commands_live_reference_is_called_local():
    done = ann("run", "-c", "seq 9000; printf 'go? ' >&2; sleep 5")
    assert "follow (local): offcut read" in seen(done) and "local" not in seen(done).splitlines()[-1]
    assert bob("read", reference_in(done), "--raw").stdout.decode() == LONG


def test_the_bucket_holds_raw_output_and_each_reader_masks_it(archive_url):
    name = reference_in(ann("run", "-c", "echo password=hunter22; seq 9000", OFFCUT_MASK_SECRETS="1"))
    assert S3Archive(archive_url).get(keys("data/")[0]).startswith(b"password=hunter22\n")
    assert bob("read", name, OFFCUT_MASK_SECRETS="1").stdout.startswith(b"password=[masked:")


def test_a_worker_without_the_variable_masks_its_value_on_every_page():
    name = reference_in(ann("run", "-c", "seq 900000; echo is $DB_PASSWORD; seq 9", DB_PASSWORD="webshop"))
    for flags in (["--tail", 10], ["--grep", "^is"]):
        shown = seen(bob("read", name, *flags, AI_AGENT="any"))
        assert "is [masked:env-DB_PASSWORD:" in shown and "webshop" not in shown


def test_a_read_gives_up_on_an_archive_that_hangs(gate):
    name = put(FileStore("a")).id
    record = (reader := FileStore("b").with_archive(os.environ["OFFCUT_ARCHIVE"], seconds=1)).open(USER, name)
    gate.fail("hang")
    for read in (lambda: reader.open(USER, name), record.stdout.read):
        with pytest.raises(StoreError, match=r"unreachable \(no answer in 1 s\)"):
            read()
