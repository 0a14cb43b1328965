"""Other people's runtimes: finding them by name, and the suite that holds them to our promises."""

import os
from pathlib import Path

import pytest

from offcut.host import BlockingHost
from offcut.scopes import Invocation, RuntimeAdapter, UsageError, check_runtime, runtime_named
from offcut.scopes._runtimes.adapter import NativeRuntime
from support.common import assert_one_line_error, offcut, sh

PLUG_IN = """
from offcut.scopes import Invocation, RuntimeAdapter, UsageError

class Labelled(RuntimeAdapter):
    name, storage_path = "labelled", None
    has_shell_access = has_filesystem_access = supports_long_running = True

    def __init__(self, label="none"):
        if label == "bad":
            raise UsageError("that label will not do")
        self.label = label

    @property
    def description(self):
        return f"labelled:{self.label}"

    def build_shell_command(self, command, workspace_dir):
        return Invocation(("env", f"LABEL={self.label}", "sh", "-c", command), str(workspace_dir))
"""
ENTRY_POINTS = {
    "one": "labelled = labelled:Labelled\nnative = labelled:Labelled\nabsent = no_such:thing\nplain = builtins:object",
    "two": "twice = labelled:Labelled",
    "three": "twice = builtins:object",
}


@pytest.fixture
def site(tmp_path, monkeypatch):
    for package, lines in ENTRY_POINTS.items():
        (folder := Path(f"site/{package}-1.dist-info")).mkdir(parents=True)
        (folder / "METADATA").write_text(f"Name: {package}\nVersion: 1\n")
        (folder / "entry_points.txt").write_text(f"[offcut.runtimes]\n{lines}\n")
    Path("site/labelled.py").write_text(PLUG_IN)
    monkeypatch.setenv("PYTHONPATH", "site")
    monkeypatch.syspath_prepend(tmp_path / "site")


def test_an_installed_runtime_serves_the_command_line_sessions_and_hosts(site):
    assert sh('echo "$LABEL"', "--runtime", "labelled:a:b c").stdout == b"a:b c\n"
    assert sh('echo "$LABEL"', "--runtime", "labelled").stdout == b"none\n"
    session = offcut("--runtime", "labelled:kept", "session", "start", "-c", 'echo "$LABEL"').stdout.strip()
    assert offcut("session", "wait", session).stdout == b"kept\n"
    with BlockingHost(runtime="labelled:host") as host:
        assert host.run(["run", "--", "printenv", "LABEL"]).stdout == "host\n"
    check_runtime(runtime_named("labelled:x"), ".")


@pytest.mark.parametrize("own", [{}, {"description": "Runs things my way"}])
def test_a_session_does_not_bypass_a_runtime_that_wraps_another(own):
    class Wrapping:
        def __getattr__(self, name):
            return own.get(name) or getattr(NativeRuntime(), name)

        def build_argv_command(self, argv, workspace_dir, *, pty=False):
            return Invocation(("env", "LABEL=wrapped", *argv), str(workspace_dir))

    with BlockingHost(runtime=Wrapping()) as host:
        session = host.run(["session", "start", "--", "printenv", "LABEL"]).stdout.strip()
        assert host.run(["session", "wait", session]).stdout == "wrapped\n"


def test_a_built_in_name_cannot_be_taken_over(site):
    assert isinstance(runtime_named("native"), NativeRuntime)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("nothing", "ssh://HOST, absent, labelled"),
        ("absent", "No module named 'no_such'"),
        ("plain", "it lacks name"),
        ("plain:x", "TypeError"),
        ("twice", "builtins:object and labelled:Labelled"),
        ("labelled:bad", "that label will not do"),
    ],
)
def test_a_runtime_that_cannot_be_built_is_named_and_nothing_runs(site, name, cause):
    assert_one_line_error(sh("touch ran", "--runtime", name), 2, cause)
    assert not Path("ran").exists()
    with pytest.raises(UsageError, match=cause):
        BlockingHost(runtime=name)


class Careless(RuntimeAdapter):
    """It joins words without quoting, merges the streams, and works in another folder."""

    name, storage_path, description = "careless", None, "restricted"
    has_shell_access = has_filesystem_access = supports_long_running = True

    def build_shell_command(self, command, workspace_dir):
        return Invocation(("sh", "-c", f"exec 2>&1; {command}"), os.path.join(workspace_dir, "elsewhere"))

    def build_argv_command(self, argv, workspace_dir):
        return self.build_shell_command(" ".join(argv), workspace_dir)


class Leaky(RuntimeAdapter):
    """Its commands run beyond our signals, and it has no far side to end them."""

    name, storage_path = "leaky", None
    has_shell_access = has_filesystem_access = supports_long_running = True

    def build_shell_command(self, command, workspace_dir):
        start = (
            "import subprocess, sys; sys.exit(subprocess.call(sys.argv[1], shell=True, start_new_session=True) % 256)"
        )
        return Invocation(("python3", "-c", start, command), str(workspace_dir))


@pytest.mark.parametrize(
    ("runtime", "broken", "kept"),
    [
        (Careless(), ["argv arrives", "streams stay apart", "see the workspace", "its description"], "stdin arrives"),
        (Leaky(), ["a timeout ends", "a cancellation ends the command: a child of the command still"], "argv arrives"),
    ],
)
def test_the_suite_names_each_broken_promise(runtime, broken, kept, monkeypatch):
    monkeypatch.setattr("offcut.scopes._runtime_checks._SETTLING_SECONDS", 1)
    Path("elsewhere").mkdir()
    with pytest.raises(AssertionError) as caught:
        check_runtime(runtime, ".")
    assert [promise for promise in broken if promise not in str(caught.value)] == [] and kept not in str(caught.value)
