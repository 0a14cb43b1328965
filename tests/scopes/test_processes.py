"""Who is ended, who is spared, and what a child inherits."""

import asyncio
import fcntl
import os
import pty
import random
import signal
import subprocess
import sys
import termios
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from offcut.host import BlockingHost, Host
from offcut.scopes import ProcessScope
from support.common import (
    IS_LINUX,
    OFFCUT,
    REFERENCE,
    assert_ends,
    bash,
    end,
    eventually,
    imported_by,
    is_running,
    linux_only,
    numbers,
    offcut,
    pid_in,
    raw,
    reference,
    sh,
    started,
)

both_paths = pytest.mark.parametrize("path", [(), ("--timeout", "100")], ids=["launcher", "ordinary"])
FAMILY = "(trap '' TERM; exec sleep 60) > /dev/null 2>&1 & echo $! > grandchild; echo $$ > child; wait"


def test_a_timeout_kills_our_own_group_even_when_its_leader_is_gone():
    with BlockingHost() as host:
        assert host.run(["run", "-c", FAMILY], timeout=0.5).exit_code == 124
    assert_ends(pid_in("grandchild"))


def test_a_child_gets_time_to_clean_up_before_it_is_killed():
    done = sh("trap 'sleep 0.2; echo cleaned' TERM; while :; do sleep 0.05; done", "--timeout", 0.5)
    assert (done.returncode, done.stdout) == (124, b"cleaned\n")


def test_in_the_callers_group_a_timeout_ends_only_our_child():
    with BlockingHost() as host:
        result = host.run(["run", "-c", FAMILY], timeout=0.5, process_scope=ProcessScope.HOST_PROCESS_GROUP)
    try:
        assert result.exit_code == 124 and not is_running(pid_in("child"))
        assert os.getpgid(pid_in("grandchild")) == os.getpgrp()
    finally:
        end(pid_in("grandchild"))


DEDICATED = {"process_scope": ProcessScope.DEDICATED_HOST_PROCESS}


@linux_only
@pytest.mark.parametrize("flags", [[], ["--pty"]])
def test_a_dedicated_scope_ends_every_descendant_and_none_of_the_embedders_other_children(flags):
    script = "(trap '' TERM HUP; env -i setsid sleep 60 & echo $! > daemon); sleep 60"
    with started("60", program="sleep") as earlier, BlockingHost() as host, ThreadPoolExecutor() as threads:
        call = threads.submit(host.run, ["run", *flags, "-c", script], timeout=1.5, **DEDICATED)
        daemon = pid_in("daemon")
        with started("60", program="sleep") as later:
            assert call.result().exit_code == 124 and not is_running(daemon)
            assert earlier.poll() is None and later.poll() is None
        orphan = int(bash("sleep 60 > /dev/null 2>&1 & echo $!").stdout)
        parent = int(bash(f"ps -o ppid= -p {orphan}").stdout)
        end(orphan)
        assert parent != os.getpid()


def test_a_dedicated_scope_changes_nothing_about_a_command_that_ends_by_itself():
    with BlockingHost() as host:
        for argv in (["-c", "cat; exit 3"], ["-c", "kill -9 $$"], ["--", "no-such"], ["--", "/usr/bin/env"]):
            options = {"stdin": "in", "env": {"A": "1"}}
            assert host.run(["run", *argv], **options, **DEDICATED) == host.run(["run", *argv], **options)


def ignoring_children(*argv):
    def ignore():
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)

    return subprocess.run(argv, preexec_fn=ignore, input=b"", capture_output=True, timeout=60)


@both_paths
def test_an_ignored_sigchld_costs_no_status_and_reaches_the_command(path):
    script = "import signal; print(signal.getsignal(signal.SIGCHLD).name); exit(3)"
    done = ignoring_children(OFFCUT, "run", *path, "--", sys.executable, "-c", script)
    assert (done.returncode, done.stdout, done.stderr) == (3, b"SIG_IGN\n", b"")


def test_the_library_gives_true_statuses_where_sigchld_is_ignored():
    program = """
import anyio
from offcut.host import BlockingHost
from offcut.scopes import ProcessRunner, ProcessScope, ShellConnector
with BlockingHost() as host:
    for scope in ProcessScope:
        calls = [["-c", "exit 3"], ["-c", "kill $$"], ["--", "no-such"], ["--timeout", "0.3", "--", "sleep", "60"]]
        assert [host.run(["run", *argv], process_scope=scope).exit_code for argv in calls] == [3, 143, 127, 124]
assert ProcessRunner().run("false").status == 1 and anyio.run(ShellConnector().run, "exit 4").exit_code == 4
"""
    done = ignoring_children(sys.executable, "-c", program)
    assert (done.returncode, done.stderr) == (0, b"")


def test_a_status_that_other_code_has_collected_is_not_reported_as_success():
    def steal(data, stream):
        Path("go").write_text("\n")
        os.waitpid(int(data), 0)

    os.mkfifo("go")
    with BlockingHost() as host:
        result = host.run(["run", "-c", "echo $$; read -r _ < go; exit 3"], progress=steal)
    assert result.exit_code == 125 and "collected its status" in result.stderr


def test_our_own_group_does_not_outlive_us():
    # The guardian learns of a group just after it has started. Once the host reads more than a pipe holds, it knows.
    with started("run", "--timeout", 100, "-c", f"seq 400000; {FAMILY}") as host:
        family = [pid_in("child"), pid_in("grandchild")]
        host.kill()
    for pid in family:
        assert_ends(pid)


def test_a_killed_hosts_capture_is_listed_and_readable():
    with started("run", "-c", "seq 30000; sleep 60", start_new_session=True) as host:
        name = eventually(lambda: REFERENCE.findall(offcut("list").stdout.decode()))[0]
        eventually(lambda: raw(name).endswith(b"30000\n"))
        assert b"live" in offcut("list").stdout
        os.killpg(host.pid, signal.SIGKILL)
    assert b"interrupted" in offcut("list").stdout and raw(name).decode() == numbers(30000)


@both_paths
def test_a_background_child_lives_on_and_its_later_output_is_kept(path):
    os.mkfifo("go")
    done = sh("(read -r _ < go; seq 90000; echo late >&2) & echo started", *path)
    assert (done.returncode, done.stdout) == (0, b"started\n") and b"background process" in done.stderr
    Path("go").write_text("\n")
    eventually(lambda: b"done" in offcut("list").stdout)
    assert (raw(reference(done)).decode(), raw(reference(done), "--stderr")) == (numbers(90000), b"late\n")


@pytest.mark.parametrize("env", [{"OFFCUT_MAX_CAPTURE_BYTES": "1M"}, {"OFFCUT_HOME": "/dev/null/none"}])
def test_a_background_child_that_keeps_printing_neither_holds_us_nor_dies(env):
    done = sh("(while [ ! -e stop ]; do echo more; done; seq 90000; echo $$ > survived) & echo started", env=env)
    Path("stop").touch()
    assert done.returncode == 0 and pid_in("survived")


@both_paths
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
@pytest.mark.parametrize("count", [3, 9000])
def test_a_signal_is_forwarded_and_we_end_as_the_child_did(path, number, count):
    script = f"seq {count}; echo $$ > child; exec sleep 60"
    with started("run", *path, "-c", script) as host:
        child = pid_in("child")
        host.send_signal(number)
        stdout, _ = host.communicate(timeout=30)
    assert host.returncode == -number and stdout.endswith(b"%d\n" % count) and not is_running(child)


def test_a_signal_to_the_whole_group_reaches_the_child_once():
    script = "trap 'echo got' TERM; sleep 0.5; echo $$ > child; for i in 1 2 3 4 5 6; do sleep 0.1 & wait; done; exit 5"
    with started("run", "-c", script, start_new_session=True) as host:
        pid_in("child")
        os.killpg(host.pid, signal.SIGTERM)
        assert host.communicate(timeout=30)[0] == b"got\n" and host.returncode == 5


@pytest.mark.parametrize("flag", ["", "--raw"])
def test_a_closed_stdout_closes_the_childs_pipe(flag):
    quota = os.environ | {"OFFCUT_MAX_CAPTURE_BYTES": "1M"}
    assert bash(f"{OFFCUT} run {flag} -- yes | head -1; echo ${{PIPESTATUS[0]}}", env=quota).stdout == b"y\n141\n"


@both_paths
def test_a_child_has_the_callers_descriptors_environment_and_signals(path):
    run = f"{OFFCUT} run {' '.join(path)} --"
    assert bash(f"{run} diff <(echo a) <(echo b)").stdout == b"1c1\n< a\n---\n> b\n"
    # Python overwrites LC_CTYPE=C as it starts, and only Linux keeps the original.
    for variables in ("", "LC_CTYPE=C.UTF-8", "LC_CTYPE=C.UTF-8 PYTHONUTF8=1", *["LC_CTYPE=C"] * IS_LINUX):
        assert bash(f"env -i {variables} {run} /usr/bin/env").stdout.decode().split() == variables.split()
    assert bash(f"{run} bash -c 'yes | true; echo ${{PIPESTATUS[0]}}'").stdout == b"141\n"
    assert bash(f"trap '' HUP; {run} sh -c 'kill -HUP $$; echo ignored'").stdout == b"ignored\n"
    assert bash(f"{run} echo closed <&- 2>&-").stdout == b"closed\n"


def test_a_library_child_gets_neither_our_stdin_nor_our_descriptors():
    reading, writing = os.pipe()
    os.set_inheritable(writing, True)
    with BlockingHost() as host:
        assert host.run(["run", "-c", f"cat; test -e /dev/fd/{writing} || echo finished"]).stdout == "finished\n"
        assert host.run(["run", "--", "true"], stdin=b"unread" * 900_000).exit_code == 0
        assert "cannot enter" in host.run(["run", "--", "true"], cwd="absent").stderr
        assert host.run(["run", "--", "echo", "a\0"]).exit_code == 2
    os.close(reading)
    os.close(writing)


@both_paths
def test_a_child_can_prompt_on_the_terminal(path):
    master, slave = pty.openpty()
    script = 'printf "name? "; read -r name < /dev/tty; echo "hello $name"'
    with started("run", *path, "-c", script, stdin=slave, bufsize=0, preexec_fn=lambda: claim(slave)) as host:
        assert host.stdout.read(6) == b"name? "
        os.write(master, b"Ada\n")
        assert host.communicate(timeout=30)[0] == b"hello Ada\n"
    os.close(master)
    os.close(slave)


def claim(terminal):
    os.setsid()
    fcntl.ioctl(terminal, termios.TIOCSCTTY, 0)


@pytest.mark.anyio
@pytest.mark.parametrize("script", ["sleep 0.01", "sleep 30; true", "head -c 4000000 /dev/zero; sleep 30"])
async def test_cancelling_at_any_moment_neither_hangs_nor_leaks(script):
    chance, descriptors = random.Random(0), len(os.listdir("/dev/fd"))
    async with Host() as host:
        argv = ["run", "-c", f"echo $$ >> pids; {script}"]
        calls = [asyncio.wait_for(host.run(argv), chance.uniform(0, 0.3)) for _ in range(50)]
        outcomes = await asyncio.gather(*calls, return_exceptions=True)
    assert all(isinstance(outcome, TimeoutError) or outcome.exit_code == 0 for outcome in outcomes)
    assert not [pid for pid in Path("pids").read_text().split() if is_running(pid)]
    eventually(lambda: len(os.listdir("/dev/fd")) == descriptors)


@linux_only
def test_a_long_run_that_leaves_no_process_behind_does_not_load_subprocess():
    imported = imported_by("run", "--", "seq", 9000)
    assert "offcut.scopes._process.guardian" in imported and "subprocess" not in imported


def test_a_broken_installation_still_passes_on_a_command_that_it_started(tmp_path):
    (tmp_path / "shlex.py").write_text("raise ImportError('half upgraded')")
    done = sh("echo ran >> count; seq 90000; exit 3", env={"PYTHONPATH": str(tmp_path)})
    assert (done.returncode, done.stdout.decode(), Path("count").read_text()) == (3, numbers(90000), "ran\n")
    assert b"half upgraded" in done.stderr


def test_a_child_that_was_started_early_is_never_lost_or_taken_for_another():
    program = """
from offcut.catalog import Request
from offcut.scopes import Processes
from offcut.scopes._process.caller import Caller
from offcut.scopes._runtimes.adapter import NativeRuntime
caller = Caller()
early = caller.start_early("echo early; exit 3")
processes, request = Processes(NativeRuntime(), caller, early), Request(args=(), stdin=open("/dev/null", "rb"))
try:
    processes.run("echo other", request, caller.write)
except ValueError:
    caller.exit(processes.run("echo early; exit 3", request, caller.write).exit_code)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True)
    assert (done.returncode, done.stdout) == (3, b"early\n")
