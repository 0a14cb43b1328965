import os
import subprocess
from pathlib import Path

import pytest

from offcut.scopes import OffcutError, Retained
from support.common import (
    REFERENCE,
    assert_one_line_error,
    bash,
    end,
    eventually,
    is_running,
    linux_only,
    offcut,
    pid_in,
    raw,
    reference,
    started,
)


def launch(script, **options):
    return offcut("launch", "--", "sh", "-c", script, **options)


def test_each_command_has_a_shim_and_only_the_records_outlast_the_launch(example_site):
    script = (
        "PYTHONPATH= oc-notes-count; command -v oc-read > shim; oc-run --max-tokens 500 -- seq 9000 > /dev/null; exit 7"
    )
    done = launch(script, env={"PYTHONPATH": str(example_site)})
    assert (done.returncode, done.stdout) == (7, b"0 notes, 0 lines\n")
    assert not Path(Path("shim").read_text().strip()).parent.exists() and raw(reference(done)).endswith(b"9000\n")


def test_launches_side_by_side_see_only_their_own_records():
    first = "offcut run --max-tokens 500 -- seq 9000 2> notice > /dev/null; echo $$ > ready; read -r _; oc-list"
    with started("launch", "--", "sh", "-c", first, stdin=subprocess.PIPE) as waiting:
        pid_in("ready")
        [name] = REFERENCE.findall(Path("notice").read_text())
        other = launch(f"oc-read {name}; offcut read {name}; offcut list --all")
        assert other.stderr.count(b"another scope") == 2 and not other.stdout
        assert name.encode() in waiting.communicate(b"\n")[0]


def test_a_nested_launch_is_a_child():
    script = """
    last() { grep -o 'oc_[a-z0-9]*' | tail -1; }
    export outer=$(oc-run --max-tokens 500 -- seq 9000 2>&1 | last)
    inner='oc-read $outer --lines 11 >&2; oc-forget $outer; oc-run --max-tokens 500 -- seq 8000 2>&1'
    export first=$(offcut launch -- sh -c "$inner" | last)
    offcut launch -- sh -c 'oc-read $first'
    oc-read $first --lines 22; oc-forget $first
    """
    done = launch(script)
    assert done.stdout == b"22\ndeleted 1 record\n" and done.stderr.startswith(b"11\n")
    assert b"may read it, but not delete it" in done.stderr and b"another scope; `offcut list`" in done.stderr


@pytest.mark.parametrize("command", ["oc-run", "offcut run"])
@pytest.mark.parametrize(
    ("change", "cause"),
    [("unset OFFCUT_TOKEN", "missing"), ("OFFCUT_TOKEN=x$OFFCUT_TOKEN", "altered"), ("OFFCUT_TOKEN=é", "altered")],
)
def test_a_bad_token_is_refused_before_anything_runs(command, change, cause):
    assert_one_line_error(launch(f"{change}; {command} -- touch ran"), 126, cause)
    assert not Path("ran").exists()


def test_a_token_expires_with_its_launch_or_its_lifetime():
    launch('cp "$(command -v oc-run)" .; echo "export OFFCUT_TOKEN=$OFFCUT_TOKEN" > saved')
    assert_one_line_error(bash(". ./saved; ./oc-run -- touch ran"), 126, "expired")
    assert Retained.from_token(Retained("a.b").token(b"key", 60), b"key") == Retained("a.b")
    with pytest.raises(OffcutError, match="expired"):
        Retained.from_token(Retained("a").token(b"key", -1), b"key")


@linux_only
@pytest.mark.parametrize("ending", ["--timeout 1 -c '{}; sleep 60'", "-c '{}; kill $PPID; exec sleep 60'"])
def test_only_a_shim_ends_every_descendant(ending):
    launch("oc-run " + ending.format("(setsid sleep 60 & echo $! > daemon)"))
    assert not is_running(pid_in("daemon"))


@linux_only
def test_a_shim_spares_a_child_that_it_had_before_it_was_one():
    launch("sleep 60 > /dev/null 2>&1 & echo $! > earlier; exec oc-run --timeout 0.5 -- sleep 60")
    assert is_running(pid_in("earlier"))
    end(pid_in("earlier"))


def test_a_killed_launch_leaves_no_shims():
    with started("launch", "--", "sh", "-c", "echo $OFFCUT_LAUNCH; read -r _", stdin=subprocess.PIPE) as process:
        folder = process.stdout.readline().strip()
        assert os.path.isdir(folder)
    eventually(lambda: not os.path.exists(folder))


def test_a_missing_program_is_named():
    assert_one_line_error(offcut("launch", "--", "no-such-agent"), 127, "no-such-agent")
    assert_one_line_error(offcut("launch"), 2, "after --")
