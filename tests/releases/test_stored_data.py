"""Whatever a release has stored opens whole."""

import json
import os
from pathlib import Path

import pytest

from offcut.delivery import FileStore, Limits, MemoryStore
from offcut.host import BlockingHost
from offcut.scopes import Retained
from support.archives import DictArchive
from support.common import assert_one_line_error, needs, numbers, offcut, raw, seen, sh
from support.releases import FIRST, SECOND, unpack, unpack_store

FOR_EVER = 1_000_000
pytestmark = pytest.mark.quick
each_release = pytest.mark.parametrize("release", [FIRST, SECOND])


@pytest.fixture(autouse=True)
def in_the_unpacked_store(tmp_path, monkeypatch):
    monkeypatch.setenv("OFFCUT_HOME", str(tmp_path / "store"))
    monkeypatch.setenv("OFFCUT_MAX_AGE_DAYS", str(FOR_EVER))


@pytest.fixture
def facts(release, tmp_path):
    found = unpack_store(release, tmp_path)
    os.chdir("tree")
    return found


def test_every_kind_of_record_of_format_1():
    """Version 0.1.0 wrote these."""
    names = json.loads((unpack("records-format-1", ".") / "names.json").read_text())
    assert raw(names["run"]).decode() == numbers(200_000) and raw(names["run"], "--stderr") == b"\xff\0error\n"
    assert offcut("read", names["run"], "--lines", 190_000).stdout == b"190000\n"
    assert offcut("read", names["slot"], "--lines", 800, "-n").stdout == b"800\t800\n"
    assert raw(names["interrupted"]).decode() == numbers(3000)
    cut = names["over its limit"]
    assert raw(cut).endswith(b"9000\n") and b"lost" in offcut("read", cut).stderr
    assert b"-old\n+new\n" in raw(names["change"])
    assert FileStore().open(Retained("agent"), names["scoped"]).stdout.read().decode() == numbers(900)
    assert_one_line_error(offcut("read", names["forgotten"]), 1, "deleted")


@each_release
def test_records_are_listed_and_outlast_a_collection(facts):
    assert b"removed 0 records" in offcut("gc").stdout
    listed = offcut("list").stdout.decode()
    assert all(facts[name] in listed for name in ("run", "session", "change"))
    assert raw(facts["run"]).decode() == numbers(9000) + "error: made up\n"


@pytest.mark.parametrize("release", [FIRST])
def test_a_record_from_before_answers_were_kept_says_so(facts):
    assert_one_line_error(offcut("show", facts["run"]), 1, "no answer is kept", "offcut read")
    assert {record["shownBytes"] for record in json.loads(offcut("list", "--json").stdout)["records"]} == {None}


@pytest.mark.parametrize("release", [SECOND])
def test_an_answer_is_shown_as_it_was_given(facts):
    assert seen(offcut("show", facts["run"])) == facts["answer"]


@pytest.mark.parametrize("release", [SECOND])
def test_the_account_gives_the_same_figures(facts):
    stats = json.loads(offcut("stats", "--all", "--json").stdout)
    unknown_then = {"failuresBehindFilters": 0, "failuresBeyondCuts": 0}
    assert stats["total"] == facts["stats"]["total"] | unknown_then
    assert all(stats[table] == [row | unknown_then for row in facts["stats"][table]] for table in ("commands", "kinds"))


@each_release
def test_a_session_has_its_name_output_and_status(facts):
    assert offcut("session", "list").stdout.split()[:2] == [facts["session"].encode(), b"greeter"]
    done = offcut("session", "wait", "greeter")
    assert (done.stdout, done.returncode) == (b"hello\n", 4) and raw("greeter") == b"hello\r\n"


@pytest.mark.parametrize("release", [FIRST])
@pytest.mark.parametrize(("flags", "heard"), [([], b"it\ngot it\n"), (["--no-pty"], b"got it\n")])
def test_a_running_session_is_served_with_only_the_fields_that_were_first_stored(facts, flags, heard):
    sessions = Path(os.environ["OFFCUT_HOME"], "sessions")
    [old] = sessions.glob("*/session.json")
    offcut("session", "start", "--name", "s", *flags, "-c", 'read -r line; echo "got $line"')
    try:
        [new] = set(sessions.glob("*/session.json")) - {old}
        fields = json.loads(new.read_text())
        new.write_text(json.dumps({name: fields[name] for name in json.loads(old.read_text())}))
        offcut("session", "send", "s", "it")
        assert offcut("session", "wait", "s", "--timeout", 60).stdout == heard
    finally:
        offcut("session", "stop", "s", "--force")


@needs("git")
@pytest.mark.parametrize(("release", "why"), [(FIRST, b"an earlier Offcut"), (SECOND, b"it existed before the run")])
def test_a_change_is_shown_and_reverted(facts, why):
    """Selections of versions 1 and 2. The run moved the ignored `.env` to `env`, whose only copy must stay."""
    assert offcut("changes", "show", facts["change"]).stdout.decode() == facts["patch"]
    assert b"1 file changed" in sh("echo > later", "--track").stderr
    done = offcut("changes", "revert", facts["change"])
    assert done.returncode == 0 and b"left env: " + why in done.stdout
    before = {".gitignore": ".env\n", "env": "key\n", "a": "old\n", "b": numbers(9), "gone": "x\n"}
    assert {path.name: path.read_text() for path in Path().iterdir()} == before | {"later": "\n"}


@pytest.mark.parametrize("release", [SECOND])
def test_an_archive_serves_its_records_and_keeps_its_deletions(facts, tmp_path):
    archive, folder, names = DictArchive(), tmp_path / "archive", facts["archived"]
    archive.update({str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()})
    store = MemoryStore(archive=archive, limits=Limits(max_age_days=FOR_EVER))
    with BlockingHost(store=store, scope=Retained("ann")) as ann:
        assert names["kept"] in ann.run(["list", "--all"]).stdout
        assert ann.run(["read", names["kept"], "--lines", "909000"]).stdout == "0123456789\n"
        record = store.open(Retained("ann"), names["kept"])
        assert record.stdout.read().decode() == numbers(9000) + "0123456789\n" * 900_000
        assert (record.stderr.read(), record.exit_code) == (b"warning\n", 3)
        assert "deleted" in ann.run(["read", names["forgotten"]]).stderr
    with BlockingHost(store=MemoryStore(archive=archive), scope=Retained("bob")) as bob:
        assert "deleted" in bob.run(["read", names["cleared"]]).stderr
        assert bob.run(["read", names["kept"]]).exit_code == 1
