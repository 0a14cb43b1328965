"""Helpers that many tests share."""

import contextlib
import json
import os
import re
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from rs_bpe.bpe import openai

from offcut._base.text import to_text
from offcut.catalog import Contribution, Module, Spec
from offcut.delivery import Budget, MemoryStore
from offcut.host import BlockingHost

PROJECT = Path(__file__).parents[2]
PACKAGES = ["_base", "catalog", "commands", "delivery", "host", "scopes"]
BIN = Path(sys.executable).parent
OFFCUT = str(BIN / "offcut")
STRESS = bool(os.environ.get("STRESS"))
SEED = int(os.environ.get("SEED", 0)) if STRESS else 0
IS_LINUX = sys.platform == "linux" and "hidden_linux" not in sys.modules
REFERENCE = re.compile(r"oc_[a-z0-9]{8}(?:\.\d+)?")
GAP = re.compile(r"\[\.\.\. lines? (\d+)(?:-(\d+))? omitted.*\]")


linux_only, needs = pytest.mark.linux_only, pytest.mark.needs


def offcut(*args, stdin=b"", env=None, **options):
    """Run the real command line. `env` is laid over ours."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "timeout": 120} | options
    env = os.environ | (env or {})
    env = without_coverage(env) if env.keys() & {"PYTHONPROFILEIMPORTTIME", "PYTHONVERBOSE"} else env
    return subprocess.run([OFFCUT, *map(_word, args)], input=stdin, env=env, **options)


def without_coverage(env):
    """Measuring coverage would add to a child's imports and memory."""
    return {name: value for name, value in env.items() if not name.startswith("COVERAGE_")}


def _word(value):
    return value if isinstance(value, bytes) else str(value)


def sh(text, *options, **keywords):
    return offcut("run", *options, "-c", text, **keywords)


def setup(*args, **options):
    done = offcut("setup", *args, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout.decode()


def users_file(text=None, folder=None):
    """The path of the user's settings file, which is written if there is a `text`."""
    path = Path(folder or Path.home() / ".config", "offcut/config.toml")
    if text is not None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def fitted(text, command="", status=0, intent="", tokens=2000):
    """The excerpt of a text that is too long, with its notice."""
    with BlockingHost([], store=MemoryStore()) as host:
        shown = host.fit(text, Budget(tokens), command=command, status=status, intent=intent)
    assert REFERENCE.search(shown) and real_tokens(shown) <= tokens
    return shown


def bash(script, **options):
    options = {"stdin": subprocess.DEVNULL, "capture_output": True, "timeout": 120} | options
    return subprocess.run(["bash", "-c", script], **options)


def replayed(script, *options, cwd="."):
    """Run a script, and then give Offcut its output at once, so that on a slow machine none of it passes live."""
    done = bash(script, cwd=cwd)
    Path(cwd, "stdout.txt").write_bytes(done.stdout)
    Path(cwd, "stderr.txt").write_bytes(done.stderr)
    Path(cwd, "replay").write_text(f"cat stdout.txt; cat stderr.txt >&2; exit {done.returncode}")
    return offcut("run", *options, "--", "sh", "./replay", script, cwd=cwd)


def imported_by(*args, env=None):
    """The names of the modules that a call of the command line loads."""
    done = offcut(*args, env={"PYTHONVERBOSE": "1"} | (env or {}))
    assert done.returncode == 0
    return set(modules_in(done.stderr))


def modules_in(stderr):
    """The modules that a verbose Python says it has loaded, in order."""
    return re.findall(r"(?m)^import '([\w.]+)' #", to_text(stderr))


@contextlib.contextmanager
def started(*args, program=OFFCUT, **options):
    """A running command line, which does not outlive the block."""
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([program, *map(str, args)], **pipes | options) as process:
        try:
            yield process
        finally:
            process.kill()


def seen(done):
    return to_text(done.stdout) + to_text(done.stderr or "")


def reference(done):
    return REFERENCE.findall(seen(done))[-1]


def track(script, *options, **keywords):
    return reference(sh(script, "--track", *options, **keywords))


def state(root="."):
    """The mode and content of everything below a folder."""

    def content(path):
        return os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes()

    return {str(path): (path.lstat().st_mode, content(path)) for path in Path(root).rglob("*")}


def raw(name, *flags, **options):
    done = offcut("read", name, "--raw", *flags, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def next_command(text):
    """The arguments of the `read` command that ends a notice, if there is one."""
    found = re.search(r"offcut (read .*)\n\Z", text)
    return shlex.split(found[1]) if found else None


def printed_call(text):
    """The name and the arguments of the last tool call that a notice names."""
    name, fields = re.findall(r"(\w*read)\((reference=.*)\)", text)[-1]
    return name, {key: json.loads(value) for key, value in re.findall(r'(\w+)=("(?:[^"\\]|\\.)*"|\w+)', fields)}


def pages(host, argv, **options):
    """Every page, following each printed command in turn."""
    results = []
    while argv:
        results.append(host.run(argv, **options))
        assert results[-1].exit_code == 0, results[-1].stderr
        assert len(results) < 5000
        argv = next_command(results[-1].stderr)
    return results


# Root reads and writes anything, unless it gives up the right to.
WITHOUT_PRIVILEGES = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.geteuid() == 0 else []


def peak_megabytes(*args):
    """The most memory that the command line, or any child of it, takes."""
    measure = "import os, sys; print(os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)[2].ru_maxrss)"
    argv = [sys.executable, "-S", "-c", measure, OFFCUT, *map(str, args)]
    done = subprocess.run(argv, input=b"", env=without_coverage(os.environ), capture_output=True, check=True)
    return int(done.stdout.split()[-1]) / (1e6 if sys.platform == "darwin" else 1e3)


def real_tokens(text):
    return openai.o200k_base().count(text)


def assert_bounded(done, tokens=2000):
    """By a real tokenizer, and by five bytes for each token."""
    streams = done.stdout, done.stderr or b""
    assert sum(map(len, streams)) <= 5 * tokens
    assert sum(real_tokens(stream.decode(errors="replace")) for stream in streams) <= tokens


def assert_one_line_error(done, code, *words):
    message = done.stderr.decode()
    assert (done.returncode, done.stdout) == (code, b""), message
    assert message.count("\n") == 1 and "Traceback" not in message
    assert all(word in message for word in words), message


def numbers(count, first=1):
    return "".join(f"{number}\n" for number in range(first, count + 1))


def module_of(run, name="it", **traits):
    return Module(f"{name}-module", commands=[Contribution(Spec(name, "A command under test"), run, **traits)])


def install_plug_in(source):
    """Make this folder a site with one module in it, and give the variables that put it on Python's path."""
    Path("p-1.dist-info").mkdir()
    Path("p-1.dist-info/METADATA").write_text("Name: p\nVersion: 1\n")
    Path("p-1.dist-info/entry_points.txt").write_text("[offcut.modules]\np = plug_in:module\n")
    Path("plug_in.py").write_text(source)
    return {"PYTHONPATH": os.getcwd()}


def eventually(condition, seconds=20):
    until = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < until, "it never happened"
        time.sleep(0.01)
    return value


def pid_in(name):
    """The number that a child writes to this file once it is ready."""
    path = Path(name)
    return int(eventually(lambda: path.exists() and path.read_text().strip()))


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return bool(state) and not state.startswith("Z")


def assert_ends(pid):
    eventually(lambda: not is_running(pid))


def end(pid):
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, signal.SIGKILL)
