"""A wrapped command behaves as it would unwrapped: generated shell texts and environments, run both ways."""

import os
import re
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from support.common import STRESS, needs, offcut

# Left out are the variables that name the last command, or that say a command is wrapped.
SHOW_ENVIRONMENT = "env | grep -v -e ^_= -e ^OFFCUT_WRAPPER= -e ^BASH_ENV= -e ^SHLVL= | sort"
STATEMENTS = [
    SHOW_ENVIRONMENT,
    'echo "$python $start $shell $child $status $signal $received $interrupted $locale"',
    "echo $- $SHELLOPTS $BASHOPTS $0 $#",
    "false | true",
    "false",
    "(exit 7)",
    "echo $never_set",
    "echo no*match",
    "no-such-program",
    "cat",
    "printf 'no newline \\377\\0'",
    "echo error >&2",
    "umask; ulimit -c; ls /dev/fd",
    "yes | head -1",
    "trap",
    "sh -c 'kill -INT $$'; echo $?",
    "sh -c 'kill -QUIT $$'; echo $?",
    "trap 'echo got' TERM; kill 0",
    "trap 'echo got' USR1 INT; kill -USR1 0; kill -INT 0",
    "kill -TERM $$",
    "kill -KILL $$",
    "exit 143",
    "greet",
    "cd /",
    "cat <<'END'\npwd -P >| x\nEND",
]
VARIABLES = {
    "SHELLOPTS": ["pipefail", "errexit:nounset", "noglob:allexport", "braceexpand:hashall"],
    "BASHOPTS": ["nullglob", "failglob:extglob"],
    "LC_CTYPE": ["C", "C.UTF-8", ""],
    "LANG": ["C", "C.UTF-8"],
    "IFS": ["o"],
    "CDPATH": ["/usr"],
    "POSIXLY_CORRECT": ["1"],
    "PYTHONHOME": ["/nowhere"],
    "PYTHONUTF8": ["1"],
    "BASH_FUNC_greet%%": ["() { echo hello; }"],
    "BASH_FUNC_read%%": ["() { echo not the builtin; }"],
    "odd.name": ["a b\n\udcff"],
} | {name: ["mine"] for name in ("python", "start", "shell", "child", "status", "signal", "received", "locale")}
IGNORABLE = [signal.SIGINT, signal.SIGQUIT, signal.SIGHUP, signal.SIGCHLD]

texts = st.lists(st.sampled_from(STATEMENTS), min_size=1, max_size=3).map("\n".join)
environments = st.fixed_dictionaries({}, optional={name: st.sampled_from(each) for name, each in VARIABLES.items()})
ignored_signals = st.sets(st.sampled_from(IGNORABLE), max_size=2)


def run(argv, env, ignored=()):
    """As a client does: in a session of its own, with one file for both streams."""

    def set_signals():
        for number in IGNORABLE:
            signal.signal(number, signal.SIG_IGN if number in ignored else signal.SIG_DFL)

    base = {name: os.environ[name] for name in ("HOME", "PATH", "OFFCUT_HOME")} | {"SHLVL": "1", "SHELL": "/bin/bash"}
    with tempfile.TemporaryFile() as output:
        options = {"stdout": output, "stderr": output, "start_new_session": True, "preexec_fn": set_signals}
        done = subprocess.run(argv, input=b"stdin\n", env=base | env, timeout=60, **options)
        output.seek(0)
        return done.returncode, re.sub(rb" +\d+ (Quit|Interrupt)", rb" PID \1", output.read())


def installed(*args):
    scripts = Path.home() / ".local/share/offcut" / args[0]
    if not scripts.exists():
        assert offcut("setup", *args).returncode == 0
    return scripts


def under_claude_code(text, env, ignored=(), shell="/bin/bash"):
    text, env = f"{{ {text}\n}} && pwd -P >| /dev/null", env | {"AI_AGENT": "claude-code_agent", "SHELL": shell}
    return run([installed("claude") / "shell", text], env, ignored), run([shell, "-c", text], env, ignored)


@settings(max_examples=1500 if STRESS else 120)
@given(texts, environments, ignored_signals)
@example("false | true", {"SHELLOPTS": "pipefail"}, set())
@example("echo a", {"SHELLOPTS": "xtrace:verbose"}, set())
@example(f"trap; {SHOW_ENVIRONMENT}; exit 3", {}, set(IGNORABLE))
def test_under_claude_code(text, env, ignored):
    wrapped, plain = under_claude_code(text, env, ignored)
    assert wrapped == plain


@settings(max_examples=600 if STRESS else 60)
@given(texts, environments, ignored_signals)
@example("echo a", {"SHELLOPTS": "xtrace"}, set())
def test_under_codex(text, env, ignored):
    env = {name: value for name, value in env.items() if name != "POSIXLY_CORRECT"}  # With it, BASH_ENV is not read.
    argv, entry = ["/bin/bash", "-c", text], str(installed("codex", "--wrap") / "bash-env")
    assert run(argv, env | {"BASH_ENV": entry}, ignored) == run(argv, env, ignored)


@needs("zsh")
def test_with_zsh():
    wrapped, plain = under_claude_code(f"{SHOW_ENVIRONMENT}; (exit 3)", {"start": "5"}, shell=shutil.which("zsh"))
    assert wrapped == plain and plain[0] == 3


def test_a_hook_keeps_its_options_too():
    env = {"SHELLOPTS": "pipefail", "AI_AGENT": "claude-code_harness"}
    assert run([installed("claude") / "shell", "false | true"], env) == (1, b"")


def test_a_command_that_handles_its_own_kill_0_keeps_its_status():
    for _ in range(200 if STRESS else 25):
        (status, output), _ = under_claude_code('trap "trap : TERM; kill 0" EXIT; sleep 2 & echo done', {})
        # A job that bash is still starting can miss the signal, and then a line says that it runs on.
        assert (status, output.partition(b"[offcut] exit 0; a background")[0]) == (0, b"done\n")


@pytest.mark.parametrize("word", ["x", "é", "pwd -P >| "])
def test_a_command_of_120_kilobytes_on_one_line_is_wrapped(word):
    wrapped, _ = under_claude_code(f"seq 9000; : '{word * (120_000 // len(word.encode()))}'", {"LANG": "C.UTF-8"})
    assert wrapped[0] == 0 and b"[offcut] exit 0" in wrapped[1]


def test_the_wrapper_starts_no_background_job():
    # In one, bash 3.2 ignores INT and QUIT for good. That version is not to be had here, so its cause is ruled out.
    script = (installed("claude") / "shell").read_text()
    assert not re.search(r"(?<![&>])&(?![&\d-])", script)
