"""One suite for every runtime, through each way of running a command."""

import contextlib
import os
import random
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import anyio
import pytest

from offcut.host import BlockingHost
from offcut.scopes import (
    ExecExit,
    ExecLine,
    ExecResult,
    ExitStatus,
    ProcessRunner,
    ShellConnector,
    Unsupported,
    check_runtime,
    open_process,
    runtime_named,
)
from support.common import OFFCUT, assert_one_line_error, eventually, numbers, offcut, raw, reference, sh, started
from support.far_sides import RUNTIMES
from support.ports import free_port

pytestmark = pytest.mark.anyio


def only(*names):
    return pytest.mark.parametrize("runtime_name", [r for r in RUNTIMES[1:] if r.values[0] in names], indirect=True)


@pytest.fixture
def runtime(runtime_name):
    return runtime_named(runtime_name)


@pytest.fixture
def sleep():
    """A command that can be told from all others, whichever namespace it runs in."""
    return f"sleep 600.{random.SystemRandom().randrange(10**9)}"


def running(sleep):
    return sleep in subprocess.check_output(["ps", "-axo", "args="], text=True).splitlines()


async def everything(stream):
    return b"".join([chunk async for chunk in stream])


async def read_until(stream, wanted):
    seen = b""
    while wanted not in seen:
        seen += await stream.receive()
    return seen


def test_it_passes_the_public_suite(runtime):
    check_runtime(runtime, ".")
    assert os.listdir() == []


def test_argv_stdin_and_status_arrive_exactly(runtime_name):
    words, stdin = [b"a != b", b"", b"$HOME", b"it's", b"-n\n*", "é".encode()], bytes(range(256)) + b"\x10\x11\n~."
    script = 'printf "[%s]" "$@"; cat; echo e >&2; touch here; exit 255'
    done = offcut("--runtime", runtime_name, "run", "--", "sh", "-c", script, "sh", *words, stdin=stdin)
    assert (done.stdout, done.stderr) == (b"".join(b"[%s]" % word for word in words) + stdin, b"e\n")
    assert done.returncode == 255 and Path("here").exists()
    assert offcut("--runtime", runtime_name, "run", "--", "no-such-program").returncode == 127
    assert raw(reference(sh("seq 9000", "--runtime", runtime_name))).decode() == numbers(9000)


@pytest.mark.parametrize("ending", ["timeout", "terminate", "kill"])
def test_the_far_side_ends_when_we_do(runtime_name, sleep, ending):
    timeout = 3 if ending == "timeout" else 100
    script = (
        f"echo partial; {sleep}; touch late" if ending == "terminate" else f"trap '' TERM; echo partial; {sleep} & wait"
    )
    with started("--runtime", runtime_name, "--timeout", timeout, "run", "-c", script) as host:
        eventually(lambda: running(sleep))
        if ending == "timeout":
            assert host.communicate()[0] == b"partial\n" and host.returncode == 124
        else:
            getattr(host, ending)()
            assert host.wait(30) == {"terminate": -15, "kill": -9}[ending]
    eventually(lambda: not running(sleep))
    assert not Path("late").exists()


@only("container")
def test_a_terminated_client_never_reports_success(runtime_name, sleep):
    with started("--runtime", runtime_name, "run", "-c", f"trap 'exit 0' TERM; {sleep} & wait") as host:
        eventually(lambda: running(sleep))
        host.terminate()
        assert host.wait(30) == -15


def test_a_command_that_dies_of_our_closed_pipe_leaves_no_child(runtime_name, sleep):
    script = f"(trap '' TERM; exec {sleep}) > /dev/null 2>&1 & exec yes"
    quota = os.environ | {"OFFCUT_MAX_CAPTURE_BYTES": "1M"}
    with started("--runtime", runtime_name, "--timeout", 100, "run", "-c", script, env=quota) as host:
        eventually(lambda: running(sleep))
        host.kill()
    eventually(lambda: not running(sleep))


def test_a_terminal_has_no_pager_and_gives_end_of_file(runtime_name):
    script = "test -t 0 && test -t 1 && : < /dev/tty && seq 2 | ${PAGER:-less}; cat; echo finished >&2"
    argv = [OFFCUT, "--runtime", runtime_name, "run", "--pty", "-c", script]
    done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, timeout=60)
    assert (done.stdout.replace(b"^D", b"").split(), done.stderr) == ([b"1", b"2", b"finished"], b"")


async def test_a_handles_streams_are_taken_once_and_push_back(runtime):
    payload = random.Random(0).randbytes(20_000_000)
    async with await open_process('cat; echo "$WHO" >&2; exit 3', runtime=runtime, env={"WHO": "a 'b'"}) as process:
        stdin, stdout, stderr = process.take_stdin(), process.take_stdout(), process.take_stderr()
        assert [process.take_stdin(), process.take_stdout(), process.take_stderr(), process.is_pty] == [None] * 3 + [
            False
        ]
        with pytest.raises(Unsupported, match="resize"):
            process.resize_pty(1, 1)
        sent = anyio.Event()

        async def feed():
            async with stdin:
                await stdin.send(payload)
            sent.set()

        async with anyio.create_task_group() as tasks:
            tasks.start_soon(feed)
            with anyio.move_on_after(0.5):
                await process.wait()
            assert not sent.is_set()
            assert await everything(stdout) == payload
        assert await everything(stderr) == b"a 'b'\n"
        assert await process.wait() == await process.wait() == ExitStatus(code=3)


@pytest.mark.parametrize(
    ("trap", "status"), [("-", ExitStatus(signal=15)), ("'exit 7'", ExitStatus(code=7)), ("''", ExitStatus(signal=9))]
)
async def test_kill_is_term_and_then_kill(runtime, sleep, trap, status):
    async with await open_process(f"trap {trap} TERM; {sleep} & echo ready; wait", runtime=runtime) as process:
        await read_until(process.take_stdout(), b"ready")
        await process.kill(grace=1)
        assert await process.wait() == status
    eventually(lambda: not running(sleep))


async def test_a_handles_terminal_is_real_and_can_be_resized(runtime):
    script = "echo ready >&2; while read -r line < /dev/tty; do stty size; done"
    async with await open_process(script, runtime=runtime, pty=(80, 24)) as process:
        stdin, stdout = process.take_stdin(), process.take_stdout()
        assert process.is_pty and process.take_stderr() is None
        with anyio.fail_after(30):
            await read_until(stdout, b"ready")
            process.resize_pty(100, 50)
            seen = b""
            while b"50 100" not in seen:
                await stdin.send(b"\n")
                await anyio.sleep(0.05)
                seen += await stdout.receive()


async def test_closing_a_handle_that_is_blocked_on_a_full_pipe_returns(runtime):
    with anyio.fail_after(30):
        async with await open_process(["head", "-c", "40000000", "/dev/zero"], runtime=runtime) as process:
            await process.take_stdout().receive(1)


def test_a_runner_gives_bytes_and_lays_its_environment_over(runtime):
    runner = ProcessRunner(runtime)
    script = r'printf "\377$WHO"; test -n "$PATH" && echo e >&2; exit 4'
    assert runner.run("sh", ["-c", script], env={"WHO": "me"}) == (4, b"\xffme", b"e\n")
    assert runner.run("sh", ["-c", "kill -9 $$"]).status == -9


async def test_a_connector_gives_lines_then_the_exit_and_keeps_partial_output(runtime, sleep):
    events = [event async for event in ShellConnector(runtime=runtime).run_stream("seq 2; printf e >&2; exit 3")]
    assert events == [ExecLine("stdout", "1\n"), ExecLine("stdout", "2\n"), ExecLine("stderr", "e"), ExecExit(3, False)]
    cut_short = await ShellConnector(timeout=3, runtime=runtime).run(f"printf part; {sleep}")
    assert cut_short == ExecResult("part", "", 124, True)
    async with contextlib.aclosing(ShellConnector(runtime=runtime).run_stream(f"echo one; {sleep}")) as lines:
        assert (await anext(lines)).text == "one\n"
    eventually(lambda: not running(sleep))


async def test_the_restricted_runtime_says_what_it_cannot_do():
    with pytest.raises(Unsupported, match="restricted runtime cannot run shell text: it has no shell"):
        await ShellConnector(runtime=runtime_named("restricted")).run("true")
    assert_one_line_error(sh("true", "--runtime", "restricted"), 1, "needs a shell")
    check_runtime(runtime_named("restricted:5000000"), ".")
    assert b"run is not available" in offcut("--runtime", "restricted", "commands").stderr


@only("sandbox", "container")
def test_only_the_workspace_is_writable_and_there_is_no_network(runtime_name):
    workspace = Path('w,s: "1"')
    for folder in (workspace, Path("out")):
        folder.mkdir()
    with socket.create_server(("127.0.0.1", 0)) as server:
        reach = f"busybox nc -w 1 127.0.0.1 {server.getsockname()[1]}"
        done = sh(
            f"echo x > mine; echo x > ../out/f || echo refused; {reach} || echo offline",
            "--runtime",
            runtime_name,
            cwd=workspace,
        )
    assert done.stdout == b"refused\noffline\n" and (workspace / "mine").exists() and not Path("out/f").exists()


def test_a_runtime_that_cannot_start_runs_nothing():
    for name in ("sandbox", "container:absent", "exec:absent"):
        assert_one_line_error(sh("echo > ran", "--runtime", name, env={"PATH": "/nowhere"}), 125, "install it")
    for name in (
        "chroot",
        "sandbox:x",
        "container:",
        "exec:",
        "exec:--privileged",
        "exec:a:b",
        "ssh://-oProxyCommand=x",
        "ssh://host:port",
    ):
        assert_one_line_error(sh("echo > ran", "--runtime", name), 2)
    assert not Path("ran").exists()


@only("exec")
def test_exec_runs_where_the_workspace_is_mounted_and_spares_the_container(runtime_name, sleep, tmp_path):
    Path("sub folder").mkdir()
    assert sh("pwd", "--runtime", runtime_name, cwd="sub folder").stdout == b"/work/sub folder\n"
    assert sh("pwd", "--runtime", runtime_name, cwd=tmp_path.parent).stdout == b"/\n"
    assert sh("pwd", "--runtime", f"{runtime_name}:/bin").stdout == b"/bin\n"
    with started("--runtime", runtime_name, "run", "-c", sleep) as neighbour:
        eventually(lambda: running(sleep))
        assert sh("echo kept > /tmp/state; sleep 60", "--runtime", runtime_name, "--timeout", 3).returncode == 124
        assert running(sleep) and sh("cat /tmp/state", "--runtime", runtime_name).stdout == b"kept\n"
        neighbour.terminate()
        neighbour.wait(30)
    assert sh("ls -A /dev/shm | wc -l", "--runtime", runtime_name).stdout == b"1\n"  # Its own note.
    assert_one_line_error(sh("true", "--track", "--runtime", runtime_name), 1, "cannot track")


@only("exec")
def test_exec_is_interrupted_truly_and_a_session_takes_its_jobs_with_it(runtime_name, sleep):
    with started("--runtime", runtime_name, "run", "-c", sleep) as host:
        eventually(lambda: running(sleep))
        host.send_signal(signal.SIGINT)
        assert host.wait(30) == -signal.SIGINT
    eventually(lambda: not running(sleep))
    session = offcut("--runtime", runtime_name, "session", "start", "--", "sh", "-i").stdout.strip()
    offcut("session", "send", session, f"{sleep} &")
    eventually(lambda: running(sleep))
    offcut("session", "stop", session)
    eventually(lambda: not running(sleep))


@only("exec")
def test_exec_failures_are_not_the_commands_status(runtime_name):
    assert_one_line_error(sh("true", "--runtime", "exec:absent"), 125, "cannot find absent")
    assert_one_line_error(sh("true", "--runtime", f"{runtime_name}:/absent"), 125, "cannot run programs", "/absent")
    subprocess.run(["podman", "stop", runtime_name.removeprefix("exec:")], check=True, capture_output=True)
    assert_one_line_error(sh("true", "--runtime", runtime_name), 125, "is not running")


@only("ssh")
def test_ssh_failures_are_not_the_commands_status(runtime_name):
    assert_one_line_error(sh("true", "--runtime", f"{runtime_name}/absent"), 125, "cannot reach", "absent")
    assert_one_line_error(sh("true", "--runtime", f"ssh://127.0.0.1:{free_port()}"), 125, "refused")
    connections = {sh("echo $SSH_CONNECTION", "--runtime", runtime_name).stdout for _ in range(2)}
    assert len(connections) == 1 and os.fsdecode(connections.pop()).startswith("127.0.0.1")
    broken = sh("echo before; sleep 0.3; kill -9 $(ps -o ppid= -p $PPID); sleep 2", "--runtime", runtime_name)
    assert (broken.returncode, broken.stdout) == (125, b"before\n") and b"broke" in broken.stderr


def test_a_command_that_has_emptied_its_environment_still_gets_term(runtime_name):
    script = 'trap "echo > cleaned; exit" TERM; sleep 60 & wait'
    done = offcut("--runtime", runtime_name, "--timeout", 3, "run", "--", "env", "-i", "/bin/sh", "-c", script)
    assert done.returncode == 124 and Path("cleaned").exists()


def test_a_session_runs_in_its_runtime(runtime_name):
    name = offcut("--runtime", runtime_name, "session", "start", "-c", "echo $PAGER; exit 3").stdout.strip()
    done = offcut("session", "wait", name)
    assert (done.returncode, done.stdout) == (3, b"cat\n")


@only("ssh")
def test_ssh_obeys_an_alias_as_it_is_spelled_and_no_remote_command(runtime_name):
    assert sh("echo here", "--runtime", "ssh://MyBox").stdout == b"here\n"


@only("ssh")
def test_many_commands_at_once_get_none_of_sshs_complaints(runtime_name):
    # Each waits for all the others, so that they do hold their sessions together.
    script = "touch {}.up; until [ $(ls *.up | wc -l) = 24 ]; do sleep 0.2; done; echo ok"
    with BlockingHost(runtime=runtime_named(runtime_name)) as host, ThreadPoolExecutor(24) as threads:
        results = threads.map(lambda n: host.run(["run", "-c", script.format(n)], timeout=60), range(24))
        assert {(result.stdout, result.stderr, result.exit_code) for result in results} == {("ok\n", "", 0)}


@pytest.mark.parametrize(("options", "as_user"), [("[name=seccomp]", True), ("[name=seccomp name=rootless]", False)])
def test_docker_is_told_the_user_unless_it_is_rootless(options, as_user):
    # No docker engine can run here, so a stand-in shows what it is asked.
    Path("docker").write_text(f'#!/bin/sh\ncase $1 in info) echo "{options}" ;; run) echo "$@" ;; esac\n')
    Path("docker").chmod(0o755)
    asked = sh("true", "--runtime", "container:image", env={"PATH": os.getcwd()}).stdout.decode()
    assert "--security-opt label=disable" in asked and (f"--user {os.geteuid()}:{os.getegid()}" in asked) == as_user
