"""One suite for both backends, as a library and across separate calls of the command line."""

import os
import signal
import socket
import sys
import urllib.request
from pathlib import Path

import pytest

from offcut.host import BlockingHost
from offcut.scopes import (
    CloseReason,
    ExitStatus,
    Invocation,
    OffcutError,
    ResourceProbe,
    RuntimeAdapter,
    SessionBackend,
    SessionRef,
    SpawnSpec,
    SupervisorBackend,
    TmuxBackend,
    Unsupported,
)
from support.common import (
    IS_LINUX,
    assert_bounded,
    assert_ends,
    assert_one_line_error,
    eventually,
    is_running,
    needs,
    offcut,
    pid_in,
    raw,
)
from support.ports import free_port

# Only Linux can follow a process that leaves its group.
DAEMON = "setsid sleep 600" if IS_LINUX else "sleep 600"
FAMILY = f"({DAEMON} & echo $! > daemon); echo $PPID > keeper; echo $$ > child; read -r _; exit 3"


@pytest.fixture(params=[SupervisorBackend, pytest.param(TmuxBackend, marks=needs("tmux"))], ids=lambda b: b.name)
def backend(request, tmp_path):
    made = request.param(tmp_path / ("long" * 30))
    yield made
    for root in (tmp_path / ("long" * 30), Path(os.environ["OFFCUT_HOME"], "sessions")):
        for folder in root.glob("s*"):
            made.close(SessionRef(made.name, folder.name, str(folder)), force=True)


def test_text_arrives_verbatim_and_only_deliveries_are_journalled(backend):
    heard, text = [], 'a;\t$(b) #{c} "é" C-c\r\n' * 900
    backend.set_content_sink(heard.append)
    size = len(text.encode()) + len("secret")
    ref = backend.spawn(SpawnSpec(["sh", "-c", f'head -c {size} > got; echo "$WHO"'], env={"WHO": "me"}, pty=False))
    other = type(backend)(Path(ref.folder).parent)
    assert Path(ref.folder, "adapter").stat().st_mode & 0o777 == 0o600
    other.deliver(SessionRef.from_json(ref.to_json()), "t1", text)
    other.nudge(ref, "secret")
    records = [(record.kind, record.task_id, record.data) for record in other.attach(ref)]
    assert records == [("task", "t1", text.encode()), ("output", "", b"me\n")]
    assert Path("got").read_bytes() == text.encode() + b"secret"
    assert list(backend.outcomes()) == [(ref, ResourceProbe("ended", ExitStatus(code=0)))]
    assert not list(backend.outcomes())
    eventually(lambda: len(heard) == 2)
    for send in (lambda: backend.deliver(ref, "t2", "x"), lambda: backend.nudge(ref, "x")):
        with pytest.raises(OffcutError, match="has ended"):
            send()


@pytest.mark.parametrize("pty", [True, False])
@pytest.mark.parametrize("way", ["exit", "close", "force", "keeper terminated"])
def test_no_process_is_left_after_any_way_of_ending(backend, way, pty):
    ref = backend.spawn(SpawnSpec(FAMILY, pty=pty))
    family = [pid_in(name) for name in ("child", "daemon", "keeper")]
    assert backend.probe(ref).state == "running"
    if way == "exit":
        backend.nudge(ref, "\n")
    elif way == "keeper terminated":
        os.kill(family[-1], signal.SIGTERM)
    else:
        backend.close(ref, "enough", force=way == "force")
        assert backend.probe(ref).reason == "enough" and not any(map(is_running, family[:2]))
    [(_, outcome)] = backend.outcomes()
    assert outcome.state == "ended" and (outcome.status.code == 3) == (way == "exit")
    for pid in family:
        assert_ends(pid)


def test_a_killed_keeper_takes_its_process_along_and_is_lost(backend):
    ref = backend.spawn(SpawnSpec("trap '' HUP; echo $PPID > keeper; echo $$ > child; exec sleep 600"))
    child = pid_in("child")
    os.kill(pid_in("keeper"), signal.SIGKILL)
    assert_ends(child)
    assert backend.probe(ref).state == "lost"
    backend.close(ref)


def test_optional_operations_match_the_capabilities(backend):
    ref = backend.spawn(SpawnSpec("sleep 600"))
    assert backend.available() and backend.self_driven == (backend.name == "tmux")
    if "rename" in backend.capabilities:
        backend.rename(ref, "#(touch x) a;")
        backend.focus(ref)
        assert backend._tmux("list-windows", "-t", ref.id, "-F", "#W") == "#(touch x) a;\n"
    else:
        for operation, call in (("rename", lambda: backend.rename(ref, "x")), ("focus", lambda: backend.focus(ref))):
            with pytest.raises(Unsupported, match=f"supervisor cannot {operation}.*no window"):
                call()


def test_where_sockets_are_refused_it_says_so(backend, monkeypatch):
    def refuse(*_):
        raise PermissionError(1, "Operation not permitted")

    with monkeypatch.context() as patch:
        patch.setattr(socket.socket, "connect", refuse)
        assert not backend.available()
        with pytest.raises(Unsupported, match="sockets are refused"):
            backend.spawn(SpawnSpec("true"))


def session(*args, **options):
    return offcut("session", *args, **options)


def test_a_repl_across_separate_calls(backend):
    name = (
        session("start", "--name", "py", "--backend", backend.name, "--", sys.executable, "-q").stdout.decode().strip()
    )
    assert b"pattern matched" in session("wait", "py", "--pattern", ">>> $").stderr
    session("send", "py", "6 * 7")
    assert session("wait", "py", "--pattern", r"^42$").stdout.startswith(b"6 * 7\n42\n")
    session("wait", "py", "--quiet", 0.3)
    for flags, code, said in ((["--quiet", 0.1], 0, b"quiet for"), (["--timeout", 0.5], 124, b"timed out")):
        done = session("wait", "py", *flags)
        assert (done.stdout, done.returncode) == (b"", code) and said in done.stderr
    assert_one_line_error(session("start", "--name", "py", "-c", "true"), 1, "running already")
    assert f"{name}  py  {backend.name}  running" in session("list").stdout.decode()
    assert (session("rename", "py", "repl").returncode == 0) == (backend.name == "tmux")
    session("send", name, "--", "print(*range(90000), sep='\\n'); exit(5)")
    done = session("wait", name)
    assert done.returncode == 5 and b"exited with 5" in done.stderr and done.stdout.endswith(b"89999\n")
    assert_bounded(done)
    assert b"\r\n42\r\n" in raw(name) and b"\r\n45678\r\n" in raw(name) and b"42" in session("attach", name).stdout
    assert_one_line_error(session("send", name, "1"), 1, "has ended")


def test_a_server_across_separate_calls(backend):
    port = free_port()
    script = f"echo $$ > server; exec {sys.executable} -u -m http.server --bind 127.0.0.1 {port}"
    session("start", "--name", "web", "--backend", backend.name, "--no-pty", "-c", script)
    assert session("wait", "web", "--pattern", "Serving").returncode == 0
    urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://127.0.0.1:{port}/server").close()
    done = session("wait", "web", "--pattern", "GET /server")
    assert b'" 200' in done.stdout and b"Serving" not in done.stdout
    assert b"killed by signal 15" in session("stop", "web").stdout and not is_running(pid_in("server"))


def test_a_session_whose_output_was_forgotten_says_so_and_can_be_stopped(backend):
    name = session("start", "--backend", backend.name, "-c", "sleep 600").stdout.decode().strip()
    offcut("forget", name)
    assert_one_line_error(session("wait", name), 1, "running, but its output is forgotten")
    assert session("stop", name).stdout.endswith(b"killed by signal 15\n")


def test_a_finished_session_stays_readable_within_the_stores_limits(backend):
    script = 'seq 200000; echo "$PAGER $GIT_EDITOR quick"'
    started = session("start", "--backend", backend.name, "-c", script, env={"OFFCUT_MAX_CAPTURE_BYTES": "64k"})
    name = started.stdout.decode().strip()
    done = session("wait", name)
    assert done.stdout.endswith(b"cat false quick\n") and b"lost to the size limit" in done.stderr
    assert len(raw(name)) <= 65536
    assert_one_line_error(session("wait", "nobody"), 1, "session list")
    assert_one_line_error(session("start", "--backend", backend.name, "--no-pty", "--", "no-such"), 127, "not found")


def test_an_empty_name_is_no_sessions_name(backend):
    name = session("start", "--backend", backend.name, "-c", "sleep 600").stdout.decode().strip()
    assert_one_line_error(session("stop", ""), 2, "name is empty")
    assert f"{name}  -  {backend.name}  running" in session("list").stdout.decode()


def test_a_session_has_the_environment_of_its_call_and_not_the_hosts(backend, monkeypatch):
    monkeypatch.setenv("HOSTS_SECRET", "made up")
    env = {"PATH": os.environ["PATH"], "MINE": "mine"}
    with BlockingHost() as host:
        start = ["session", "start", "--backend", backend.name, "-c", 'echo "$MINE ${HOSTS_SECRET-unset}"']
        assert host.run(["session", "wait", host.run(start, env=env).stdout.strip()]).stdout == "mine unset\n"


@pytest.mark.parametrize("reason", [CloseReason.TIMED_OUT, "my own"])
def test_a_close_reason_is_an_enum_or_any_string(backend, reason):
    ref = backend.spawn(SpawnSpec("sleep 600"))
    backend.close(ref, reason)
    assert backend.probe(ref).reason == reason


def test_what_a_subclass_of_the_backend_leaves_out_is_unsupported():
    class Bare(SessionBackend):
        name = "bare"

    bare, ref = Bare(), SessionRef("bare", "s1", "folder")
    assert bare.self_driven is False and bare.capabilities == frozenset()
    for operation, args in {"deliver": ["t", "x"], "nudge": ["x"], "rename": ["x"], "focus": [], "close": []}.items():
        with pytest.raises(Unsupported, match=f"bare cannot {operation}"):
            getattr(bare, operation)(ref, *args)


class Minimal:
    name = "native"  # A name must not pass it off as the built-in one.
    has_shell_access = has_filesystem_access = supports_long_running = True
    storage_path = None

    def build_shell_command(self, command, workspace_dir):
        return Invocation(("env", "WHERE=mine", "sh", "-c", command), str(workspace_dir))


@pytest.mark.parametrize("runtime", [Minimal(), type("Subclass", (Minimal, RuntimeAdapter), {})()], ids=["duck", "sub"])
def test_a_runtime_needs_only_to_build_shell_commands(backend, runtime):
    argv = ["sh", "-c", 'echo "$WHERE $0"; exit 3', "it's $HOME"]
    with BlockingHost(runtime=runtime) as host:
        for flags in ([], ["--pty"]):
            result = host.run(["run", *flags, "--", *argv])
            assert (result.stdout.strip(), result.exit_code) == ("mine it's $HOME", 3)
        name = host.run(["session", "start", "--backend", backend.name, "--", *argv]).stdout.strip()
        result = host.run(["session", "wait", name])
        assert (result.stdout, result.exit_code) == ("mine it's $HOME\n", 3)
