import os
import subprocess
from pathlib import Path

import pytest

from offcut.catalog import RUNTIME, STORE, Module, Request, command
from offcut.commands import Tracker, builtin_modules
from offcut.delivery import Budget, Output
from offcut.host import BlockingHost
from offcut.scopes._runtimes.adapter import NativeRuntime
from support.common import (
    REFERENCE,
    assert_bounded,
    assert_one_line_error,
    bash,
    needs,
    numbers,
    offcut,
    raw,
    reference,
    sh,
    state,
    track,
)

pytestmark = needs("git")

TREE = r"""
seq 100 > text; printf 'a\r\n' > crlf; printf '\0\1' > binary; echo x > gone; seq 50 > old; echo y > script
ln -s text link; mkdir folder; echo z > folder/inner; echo w > becomes; echo '*.log' > .gitignore
echo '* text=auto eol=lf' > .gitattributes; chmod 600 text
"""
CODEMOD = r"""
sed s/^10$/ten/ text > t; cat t > text; rm t; printf 'b\r\n' > crlf; printf '\0\2' > binary; rm gone; mv old 'new name'
chmod +x script; ln -sfn crlf link; rm -r folder becomes; echo f > folder; mkdir -p becomes deep/er
echo n > becomes/inner; echo n > deep/er/é
"""


@pytest.mark.parametrize("in_repository", [False, True])
def test_every_kind_of_change_is_undone_and_redone(in_repository):
    bash(TREE + "git init -q; git add -A" * in_repository)
    before, repository = state(), state(".git")
    done = sh(CODEMOD + "echo ok; exit 3", "--track")
    assert (done.returncode, done.stdout) == (
        3,
        b"ok\n",
    ) and b"changed during this run (ignored files left out)" in done.stderr
    name, after = reference(done), state()
    diff = offcut("changes", "show", name).stdout
    assert b"-10\n+ten\n" in diff and b"rename to new name" in diff and b"-a\r\n+b\r\n" in diff and diff == raw(name)
    assert b"would revert" in offcut("changes", "revert", name, "--dry-run").stdout and state() == after
    for verb, wanted in (("revert", before), ("revert", before), ("apply", after)):
        assert offcut("changes", verb, name).returncode == 0 and state() == wanted
    assert state(".git") == repository and name in offcut("changes").stdout.decode()


def test_ignored_files_and_the_store_are_left_out():
    bash(TREE)
    inside = {"OFFCUT_HOME": "store", "GIT_INDEX_FILE": "theirs"}
    for script in ("echo x > a.log", "echo y > a.log; seq 9000"):
        assert b"no files changed during this run" in sh(script, "--track", env=inside).stderr
    bash("echo text >> .gitignore")
    assert b"no files changed" in sh("echo more >> text", "--track", env=inside).stderr
    assert not Path("theirs").exists()


def test_later_edits_are_kept_and_paths_narrow_the_change():
    bash(TREE)
    name = track("seq 9000; sed -i.log s/^10$/ten/ text; echo more >> folder/inner").partition(".")[0]
    bash("echo later >> text; echo new > unrelated")
    assert b"text" not in offcut("changes", "show", name, "inner", "--stat", cwd="folder").stdout
    assert offcut("changes", "revert", name, "text").returncode == 0
    assert Path("text").read_text() == numbers(100) + "later\n" and Path("folder/inner").read_text() == "z\nmore\n"
    assert_one_line_error(offcut("changes", "revert", name, "../outside"), 2, "changed nothing at")


@pytest.mark.parametrize(
    ("later", "path"),
    [
        ("sed -i.log s/ten/TEN/ text", "text"),
        (r"printf '\0\3' > binary", "binary"),
        ("echo again > gone", "gone"),
        ("echo mine > becomes/mine", "becomes"),
        ("rm crlf", "crlf"),
    ],
)
def test_a_conflict_is_named_and_nothing_at_all_changes(later, path):
    bash(TREE)
    name = track(CODEMOD)
    bash(later)
    before, done = state(), offcut("changes", "revert", name)
    assert done.returncode == 1 and f"conflict in {path}: " in done.stdout.decode() and state() == before


def test_nothing_is_written_through_a_symlink():
    bash("mkdir -p tree/folder outside; echo x > tree/folder/file; touch tree/folder/stays")
    name = track("rm folder/file", cwd="tree")
    bash("rm -r tree/folder; ln -s ../outside tree/folder")
    assert b"no longer a folder" in offcut("changes", "revert", name).stdout and not state("outside")


def test_a_long_diff_is_rendered_again_and_checked_not_stored():
    name = track("seq 9000 > a; seq 9000 > b")
    done = offcut("changes", "show", name)
    assert_bounded(done)
    assert b": b]\n" in done.stdout and raw(reference(done)).count(b"\n+") == 18002
    store = Path(os.environ["OFFCUT_HOME"])
    assert {path.name for path in store.glob("records/*/*")} == {"manifest.json", "answer.json"}
    next(store.glob("snapshots/*/info/attributes")).write_text("* -diff\n")
    assert_one_line_error(offcut("read", reference(done)), 1, "no longer renders")


def test_a_report_that_cannot_be_stored_is_delivered_whole():
    name = track("for n in $(seq 300); do echo > file$n; done")
    assert_bounded(offcut("changes", "revert", name, "--dry-run", "--max-tokens", 200), 200)
    drafts = Path(os.environ["OFFCUT_HOME"], "drafts")
    drafts.rmdir()
    drafts.touch()
    done = offcut("changes", "revert", name, "--max-tokens", 200)
    assert (done.returncode, done.stdout.count(b"delete file"), state()) == (
        0,
        300,
        {},
    ) and b"not stored" in done.stderr


@needs("bwrap")
def test_a_change_can_be_reverted_from_a_read_only_store():
    name, store = track("for n in $(seq 300); do echo > file$n; done"), os.environ["OFFCUT_HOME"]
    done = bash(f"bwrap --dev-bind / / --ro-bind {store} {store} offcut changes revert {name} --max-tokens 200")
    assert (done.returncode, done.stdout.count(b"delete file"), state()) == (0, 300, {})


def test_snapshots_keep_to_their_limit_and_never_stop_the_command():
    limit = {"OFFCUT_MAX_SNAPSHOT_BYTES": "100000"}
    names = [track(f"seq {n} 9000 > file", env=limit) for n in range(1, 8)]
    assert_one_line_error(offcut("changes", "show", names[0]), 1, "dropped")
    assert offcut("changes", "revert", names[-1]).returncode == 0
    done = sh("seq 90000 > big; echo ran", "--track", env=limit)
    assert (done.returncode, done.stdout) == (0, b"ran\n") and b"not tracked" in done.stderr
    offcut("forget", "--all")
    assert not list(Path(os.environ["OFFCUT_HOME"]).glob("snapshots/*"))


def test_a_file_that_a_run_only_stopped_ignoring_survives_a_revert():
    bash("echo .env > .gitignore; echo secret > .env; sleep 0.05")
    before, name = state(), track(": > .gitignore; echo > new")
    assert offcut("changes", "revert", name).returncode == 0 and state() == before


def test_a_folder_that_becomes_a_link_is_restored():
    bash(TREE + "cp -r folder other")
    before, name = state(), track("rm -r folder; ln -s other folder")
    assert offcut("changes", "revert", name).returncode == 0 and state() == before


def test_an_empty_git_folder_above_is_no_repository():
    bash("mkdir .git work")
    assert b"1 file changed" in sh("echo > mine; echo > ../other", "--track", cwd="work").stderr


def test_a_nested_repository_does_not_get_in_the_way():
    subprocess.run(["git", "init", "-q", "nested"], check=True)
    assert b"1 file changed" in sh("echo > file; echo > nested/file", "--track").stderr


def test_any_module_can_have_its_changes_tracked():
    class Maker:
        def __init__(self, store, runtime):
            self.store, self.tracker = store, Tracker(store, runtime)

        @command
        def make(self, request: Request) -> Output:
            """Make a file."""
            finish = self.tracker.start(request.cwd)
            Path("made").write_text("x\n")
            return self.store.capture(request.scope, request.budget).output(remarks=[finish()])

        def render(self, selection):
            return self.tracker.render(selection)

    maker = Module(
        "maker", service=Maker, requires=[STORE, RUNTIME], commands=[Maker.make], resolve_selection=Maker.render
    )
    with BlockingHost([maker, *builtin_modules("changes")]) as host:
        name = host.run(["make"]).references[0].id
        assert "+x\n" in host.run(["read", name]).stdout
        assert host.run(["changes", "show", name], budget=Budget(100)).exit_code == 0
        assert REFERENCE.findall(host.run(["changes"]).stdout) == [name]
        assert host.run(["changes", "revert", name]).exit_code == 0 and not Path("made").exists()


def test_a_long_show_is_not_listed_as_a_run():
    name = track("seq 9000 > made")
    assert reference(offcut("changes", "show", name)) != name
    assert REFERENCE.findall(offcut("changes").stdout.decode()) == [name]


@pytest.mark.parametrize(("name", "shares_workspace", "code"), [("ssh:like", True, 0), ("elsewhere", False, 1)])
def test_tracking_asks_what_a_runtime_can_do_and_not_its_name(name, shares_workspace, code):
    runtime = NativeRuntime()
    runtime.name, runtime.shares_workspace = name, shares_workspace
    with BlockingHost(runtime=runtime) as host:
        assert host.run(["run", "--track", "--", "true"]).exit_code == code
