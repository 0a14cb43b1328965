"""What `--track` sees, and what `changes revert` must never cost."""

import gzip
import os
import re
import shlex
import signal
import subprocess
import sys
import zlib
from pathlib import Path

import orjson
import pytest

from offcut.host import BlockingHost
from support.common import (
    OFFCUT,
    WITHOUT_PRIVILEGES,
    bash,
    eventually,
    linux_only,
    needs,
    offcut,
    peak_megabytes,
    reference,
    sh,
    started,
    state,
    track,
)

pytestmark = needs("git")
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")

COMMIT = "git -c user.name=a -c user.email=a@example.invalid commit -qm x"
TREE = """
git init -q; printf '.env\\nbuild/\\n' > .gitignore; echo old > tracked; git add -A
echo precious-env > .env; mkdir -p build/deep data; echo precious-build > build/deep/out
echo '*' > data/.gitignore; echo precious-data > data/db
git init -q nested; echo precious-nested > nested/work; echo precious-outside > ../outside
"""


def revert(name, *paths):
    done = offcut("changes", "revert", name, *paths)
    assert done.returncode == 0, done
    return done.stdout.decode()


def precious():
    files = [path for path in Path().rglob("*") if path.is_file()]
    texts = [gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes() for path in files]
    return set(re.findall(rb"precious-\w+", b"\n".join(texts)))


@pytest.fixture
def tree(monkeypatch):
    os.mkdir("tree")
    monkeypatch.chdir("tree")
    bash(TREE)


@pytest.mark.parametrize(
    ("script", "named"),
    [
        ("mv .env env.bak", "env.bak"),
        ("mv .env env.bak; sed -i.x s/^/a:/ env.bak; rm env.bak.x", "env.bak"),
        ("mv .env tracked; echo more >> tracked", "tracked"),
        ("cat .env > tracked; rm .env", "tracked"),
        ("cat .env >> tracked; : > .env", "tracked"),
        ("mv .env tracked; sed -i.x s/^/a:/ tracked; rm tracked.x", "tracked"),
        ("cp build/deep/out copy; echo fresh > build/deep/out", "copy"),
        ("gzip .env", ".env.gz"),
        ("gzip .env; echo fresh > .env", ".env.gz"),
        ("gzip < build/deep/out > packed.gz; rm -r build", "packed.gz"),
        (": > .gitignore; echo more >> .env", ".env"),
        ("mv build out", "out/deep/out"),
        ("rm data/.gitignore", "data/db"),
        ("rm -rf nested/.git", "nested/work"),
        ("mv ../outside inside", "inside"),
        ("mv .git old.git", "old.git/refs/tags/"),
    ],
)
def test_what_was_there_before_the_run_is_left_and_named(tree, script, named):
    name, wanted = track(script), precious()
    assert f"\nleft {named}: " in revert(name) and precious() == wanted
    assert Path(".gitignore").read_text() == ".env\nbuild/\n"


@pytest.mark.parametrize(
    "beside",
    ["rm -r build", "echo x > build/new", "echo x > build/deep/out", "mv build/deep build/moved", "echo x >> .env"],
)
def test_ordinary_work_on_ignored_files_does_not_hinder_a_revert(tree, beside):
    assert "left" not in revert(track(f"{beside}; echo new > tracked; echo new > made; cp -p ../outside copy"))
    assert Path("tracked").read_text() == "old\n" and not {"made", "copy"} & set(os.listdir())


def test_a_move_out_of_a_folder_too_large_to_list_is_still_known(tree):
    bash("mkdir build/many; cd build/many; seq 6000 | xargs touch; echo precious-many > 1")
    assert "left one: it existed before" in revert(track("mv build/many/1 one; echo new > made"))
    assert Path("one").exists() and not Path("made").exists()


def test_half_of_a_rename_is_not_reverted_at_the_cost_of_its_content(tree):
    name = track("mv tracked renamed")
    assert "left renamed: it holds what was in tracked" in revert(name, "renamed")
    revert(name, "tracked")
    assert "delete renamed" in revert(name, "renamed") and Path("tracked").read_text() == "old\n"


@pytest.mark.parametrize(
    ("prepare", "path", "is_tracked"),
    [
        (f"echo '*.json' > .gitignore; echo > a.json; git add -f a.json; {COMMIT}", "a.json", True),
        ("echo skip > .git/info/exclude", "skip", False),
        ("echo skip > ../ignore; git config core.excludesFile $PWD/../ignore", "skip", False),
        ("echo skip > ../ignore; git config --global core.excludesFile $PWD/../ignore", "skip", False),
        ("echo skip > .gitignore; git config core.ignorecase true", "SKIP", False),
        ("echo skip > .gitignore", "SKIP", True),
        (f"{COMMIT}; mv ../tree ../main; git -C ../main worktree add -q ../tree", "skip", True),
        (f"{COMMIT}; echo skip > .git/info/exclude; mv ../tree ../a; git -C ../a worktree add ../tree", "skip", False),
    ],
)
def test_it_tracks_what_git_tracks(tree, tmp_path, prepare, path, is_tracked):
    assert bash(f"set -e; git config core.fsmonitor false; {prepare}").returncode == 0
    os.chdir(tmp_path / "tree")
    said = sh(f"echo changed > {path}", "--track").stderr
    assert (b"1 file changed" if is_tracked else b"no files changed") in said
    assert (path.encode() in bash("git status --short").stdout) == is_tracked


def test_an_empty_folder_that_is_ignored_is_no_change(tree):
    bash("rm -r build")
    assert b"no files changed" in sh("mkdir -p build/empty", "--track").stderr
    assert b"1 folder changed" in sh("rm -r build; mkdir other", "--track").stderr


@linux_only
def test_a_rewritten_file_keeps_its_extended_attributes(tree):
    os.setxattr("tracked", "user.note", b"mine")
    revert(track("echo more >> tracked"))
    assert os.getxattr("tracked", "user.note") == b"mine"


def test_no_program_of_the_repositorys_is_run(tree):
    bash("git config core.fsmonitor 'touch ../ran'; git config filter.x.clean 'touch ../ran'")
    bash("echo '* filter=x' > .gitattributes")
    revert(track("echo new > tracked"))
    assert not Path("../ran").exists()


@pytest.mark.parametrize(
    "script",
    [
        "echo more >> nested/work",
        "git init -q other",
        "mkdir empty",
        "chmod 600 tracked",
        "mkfifo pipe",
        "rm -rf .git",
        "cp -p tracked ../times; echo new > tracked; touch -r ../times tracked",
    ],
)
def test_it_never_says_that_nothing_changed_when_something_did(tree, script):
    assert b"no files changed" in sh("true", "--track").stderr
    done = sh(script, "--track")
    assert b"no files changed" not in done.stderr and offcut("changes", "show", reference(done)).stdout


@needs(*WITHOUT_PRIVILEGES[:1])
def test_an_unreadable_file_costs_only_itself():
    bash("echo secret > closed; echo open > open; chmod 000 closed")
    name = reference(
        bash(f"{shlex.join(WITHOUT_PRIVILEGES)} offcut run --track -c 'chmod 600 closed; chmod 0 open; :>a'")
    )
    assert revert(name).splitlines()[1:] == [
        "left closed: it cannot be read",
        "left open: it cannot be read",
        "delete a",
    ]


@as_root
def test_modes_and_owners_come_back():
    bash("mkdir -m 750 d empty; echo a > d/gone; echo b > edited; echo c > given; ln -s d link")
    bash("chmod 600 d/gone; chown -h 1234:567 d d/gone edited link; chmod 4711 edited")

    def attributes():
        return state(), {path: (path.lstat().st_uid, path.lstat().st_gid) for path in Path().rglob("*")}

    before = attributes()
    name, after = track("rm -r d link; sed -i s/b/B/ edited; chown 99 given; chmod 640 given; :> empty/a"), attributes()
    assert b"[given: owner 0:0 became 99:0]" in offcut("changes", "show", name).stdout
    for verb, wanted in (("revert", before), ("apply", after)):
        assert offcut("changes", verb, name, umask=0o077).returncode == 0 and attributes() == wanted


@pytest.fixture
def caseless_disk(tmp_path):
    """exFAT keeps the case of a name and ignores it, as macOS does. It has no hard links or birth times either."""
    bash("truncate -s 16M image; mkfs.exfat image; mkdir disk", check=True)
    device = bash("losetup --find --show image", check=True, text=True).stdout.strip()
    try:
        bash(f"mount.exfat-fuse {device} disk", check=True)
        os.chdir("disk")
        yield
    finally:
        os.chdir(tmp_path)
        bash(f"umount disk; losetup --detach {device}")


@as_root
@needs("mkfs.exfat", "mount.exfat-fuse", "losetup")
@pytest.mark.parametrize("prepare", ["", "git init -q; git add -A"])
def test_a_change_of_case_alone_is_undone_on_a_disk_that_ignores_case(caseless_disk, prepare):
    bash(f"echo a > Readme; mkdir Docs; echo b > Docs/page; echo c > edited; {prepare}")
    before = state()
    name = track("mv Readme x; mv x README; mv Docs y; mv y docs; echo more >> edited; echo n > docs/new")
    after = state()
    for verb, wanted in (("revert", before), ("revert", before), ("apply", after), ("apply", after)):
        done = offcut("changes", verb, name)
        assert (done.returncode, state()) == (0, wanted), done


@pytest.mark.parametrize(
    "writer", ["seq $((n++)) $((n + RANDOM)) 1<> log; sleep 0.01", "echo $((n++)) 1<> log; sleep 0.3"]
)
def test_a_file_that_is_always_being_rewritten_costs_only_itself(writer):
    # In place, and with a count: a file that is emptied first may be the same, empty, in both snapshots.
    with started("-c", f"while :; do {writer}; done", program="bash"):
        eventually(Path("log").exists)
        for _ in range(3):
            name, as_the_run_left_it = track("echo new > made; sleep 0.5"), Path("log").read_text()
            eventually(lambda left=as_the_run_left_it: Path("log").read_text() not in (left, ""))
            assert "left log: another process" in revert(name)
            assert not Path("made").exists()


def test_a_large_new_file_is_tracked_listed_and_reverted_in_little_memory():
    assert peak_megabytes("run", "--track", "-c", "yes 'a line of text' | head -c 100000000 > big") < 80
    name = reference(offcut("changes"))
    for args in (["list"], ["show", name, "--stat"], ["revert", name], ["apply", name]):
        assert peak_megabytes("changes", *args) < 80
    assert Path("big").stat().st_size == 100_000_000


SIGNAL_AT_STEP = """
import os, sys
from offcut.host._cli.launcher import main
number, steps = int(sys.argv.pop(1)), int(sys.argv.pop(1))
def count(event, arguments):
    global steps
    if event in ("os.rename", "os.link", "os.rmdir", "os.remove") and os.getcwd() in str(arguments):
        if (steps := steps - 1) == 0:
            os.kill(os.getpid(), number)
sys.addaudithook(count)
main()
"""


def revert_with_signal(name, number, step, *flags):
    argv = [sys.executable, "-c", SIGNAL_AT_STEP, str(int(number)), str(step), "changes", "revert", name, *flags]
    return subprocess.run(argv, capture_output=True, stdin=subprocess.DEVNULL)


@pytest.fixture
def mixed_change():
    bash("echo old > a; echo old > b; echo old > gone; seq 50 > merged")
    before = state()
    name = track("echo new > a; echo new > b; rm gone; mkdir d; echo made > d/made; echo 51 >> merged")
    return name, before, state()


@pytest.mark.parametrize("flags", [(), ("--timeout", "100")])
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_a_signal_in_mid_revert_leaves_all_or_nothing(mixed_change, number, flags):
    name, before, after = mixed_change
    for step in (1, 4, 9):
        assert revert_with_signal(name, number, step, *flags).returncode != 0
        assert state() in (before, after) and not offcut("changes").stderr
        offcut("changes", "apply", name)


@pytest.mark.parametrize("step", range(1, 12, 2))
def test_after_a_kill_the_next_call_says_so_and_how_to_finish(mixed_change, step):
    name, before, _ = mixed_change
    assert revert_with_signal(name, signal.SIGKILL, step).returncode == -9
    for args in (["show", name], ["revert", name, "--dry-run"], []):
        [command] = re.findall("was interrupted.*to finish: offcut (.*)", offcut("changes", *args).stderr.decode())
    assert offcut(*command.split()).returncode == 0
    assert state() == before and not offcut("changes").stderr


@needs(*WITHOUT_PRIVILEGES[:1])
def test_a_step_that_fails_undoes_those_before_it(mixed_change):
    bash("mkdir z; echo old > z/gone")
    name = track("echo newer > a; rm -r d z/gone b")
    bash("chmod 555 z")
    current = state()
    done = subprocess.run([*WITHOUT_PRIVILEGES, OFFCUT, "changes", "revert", name], capture_output=True)
    assert done.returncode == 1 and b"cannot write z/gone" in done.stderr and state() == current


def test_a_change_of_format_2_is_shown_and_reverted(mixed_change):
    name, before, _ = mixed_change
    patch = offcut("changes", "show", name).stdout
    manifest = Path(os.environ["OFFCUT_HOME"], "records", name, "manifest.json")
    document = orjson.loads(manifest.read_bytes())
    [slot] = document["record"]["slots"]
    _, tree, old, new, _, _, _, findings, _ = orjson.loads(slot["change_selection"])
    slot["change_selection"] = f'[2, "{tree}", "{old}", "{new}", [], false, "", "{findings}"]'
    manifest.write_bytes(orjson.dumps(document | {"crc32": zlib.crc32(orjson.dumps(document["record"]))}))
    assert offcut("changes", "show", name).stdout == patch != b""
    revert(name)
    assert state() == before


@linux_only
@pytest.mark.parametrize("verb", ["revert", "apply"])
def test_the_new_content_and_the_only_copy_of_the_old_are_synced_before_a_file_is_replaced(verb, monkeypatch):
    bash("git init -q; echo old > file")
    name = track("echo new > file")
    if verb == "apply":
        offcut("changes", "revert", name)
    doomed = bash("git hash-object file", text=True).stdout.strip()
    synced, synced_by_then = [], []

    def fsync(fd, own=os.fsync):
        synced.append(os.readlink(f"/proc/self/fd/{fd}"))
        own(fd)

    def replace(draft, place, own=os.replace, **folders):
        if os.path.basename(place) == "file":
            synced_by_then.append((os.path.basename(draft), " ".join(synced)))
        own(draft, place, **folders)

    monkeypatch.setattr(os, "fsync", fsync)
    monkeypatch.setattr(os, "replace", replace)
    monkeypatch.setattr(os, "rename", replace)
    with BlockingHost() as host:
        assert host.run(["changes", verb, name]).exit_code == 0
    [(draft, paths)] = synced_by_then
    assert draft in paths and f"{doomed[:2]}/{doomed[2:]}" in paths and f"records/{name}/" in paths
    assert synced[-1] == os.getcwd()
