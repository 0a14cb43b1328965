"""A wrapped command behaves as it would unwrapped: generated shell texts and environments, run both ways."""

import contextlib
import os
import re
import shlex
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


# Pipelines and chains, which the wrapper rewrites. So that no race decides the result, a program writes its stderr
# first, and only an endless one is cut short.
PROGRAMS = {
    "passes": "echo warming up >&2; seq 40; echo '40 passed'",
    "fails": "echo warming up >&2; echo 'a.c:7: error: no table'; seq 40; exit 3",
    "floods": "exec yes",
    "dies": "seq 5; kill -PIPE $$",
    "copies": 'cat; echo "$# $*"; ls /dev/fd; exit 2',
}
SNAPSHOT = """
shopt -s expand_aliases 2>/dev/null
alias prefix='command ' remark='./fails #' plain='./fails -q' listed='cd .; echo unpiped; ./fails' grep='grep -h'
own() { echo "own $1"; false; echo after; return 4; }
"""
PRODUCERS = [
    "./passes",
    "./fails",
    "./fails 2>&1",
    "./fails 2>/dev/null",
    "A=1 ./dies",
    "own 'a b'",
    "plain",
    "listed",
    "no-such-program 2>&1",
    "(cd /; echo $PWD; exit 5)",
    "{ ./passes; ./fails; } 2>&1",
    "for n in 1 2; do echo $n; ./fails; done 2>&1",
    "seq 3 | ./copies",
    "./copies $? <<< given",
    "./copies \\\n  'on | tail two' lines",
    "cat /dev/null",
]
FILTERS = [
    "tail -3",
    "head -999",
    "grep 1",
    "grep none",
    "grep -c .",
    "sed -n 2p",
    "awk NR%9==0",
    "sort -r",
    "tee copy",
    "wc -l",
]
SIMPLE = [
    "false",
    "true",
    "echo $?",
    "echo --- $n",
    "cd sub",
    "n=7",
    "./fails",
    "./passes > saved",
    "./passes \\\n  > saved",
    ": last; echo $_",
    "set -e",
    "set -u",
    "set -o pipefail",
    "IFS=",
    "trap 'echo leaving $?' EXIT",
    "exit",
    'echo "${PIPESTATUS[@]}${pipestatus[@]}"',
    "./floods | head -1",
    "./floods 2>&1 | grep y | sed 3q",
    "(sleep 0.05; ./fails 2>&1 | tail -1) & wait",
    "./passes > saved 2>&1 & wait $!",
]
SHAPES = [
    "{}",
    "! {}",
    "{} > saved",
    "kept=$({}); echo $kept",
    "({})",
    "{{ {}; }}",
    "if {}; then echo yes; else ./fails | tail -1; fi",
    "for n in a b; do echo in $n; {}; done",
    "seq 2 | while read n; do {{ {}; }} < /dev/null; done",
    "later() {{ {}; }}; later",
]
HERE_DOCUMENTS = [
    "./copies <<'END' 2>&1 | tail -9\nx; ./fails | tail\n END\nENDING && $n\nEND",
    "./copies <<END | head -9 && echo next\n$(echo a; echo b)\nEND",
    "cat <<-END && ./fails | tail -2\n\tone; two\n\tEND",
]

pipelines = st.tuples(st.sampled_from(PRODUCERS), st.lists(st.sampled_from(FILTERS), min_size=1, max_size=3))
shaped = st.tuples(
    st.sampled_from(SHAPES[:1] * 6 + SHAPES), pipelines.map(lambda each: " | ".join([each[0], *each[1]]))
)
steps = st.sampled_from(SIMPLE) | shaped.map(lambda each: each[0].format(each[1]))
joined = st.tuples(steps, st.sampled_from(["; ", " && ", " || ", "\n", " &&\n", " # a; b | tail\n"])).map("".join)
links = joined | joined | st.sampled_from(HERE_DOCUMENTS).map("{}\n".format)
chains = st.tuples(st.lists(links, max_size=3).map("".join), steps).map("".join)


def both_ways(text, shell):
    """As Claude Code runs it. What we add after the output is taken off, and each run has a folder of its own."""
    results = []
    for argv in ([installed("claude") / "shell"], [shell, "-c"]):
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            for name, body in PROGRAMS.items():
                Path(name).write_text(f"#!/bin/sh\nPATH=/usr/bin:/bin\n{body}\n")
                Path(name).chmod(0o755)
            Path("sub").symlink_to(".")
            Path("snapshot").write_text(SNAPSHOT)
            typed = f"source ./snapshot && eval {shlex.quote(text)} < /dev/null && pwd -P >| /dev/null"
            status, output = run([*argv, typed], {"AI_AGENT": "claude-code_agent", "SHELL": shell})
            files = {name: Path(name).read_bytes() for name in ("saved",) if Path(name).exists()}
        results.append((status, re.split(rb"(?m)^\[offcut\] (?:exit \d+; )?`", output)[0], files))
    return results


@pytest.mark.parametrize("shell", ["bash", pytest.param("zsh", marks=needs("zsh"))])
@settings(max_examples=1000 if STRESS else 100)
@given(chains)
def test_pipelines_and_chains(shell, text):
    wrapped, plain = both_ways(text, shutil.which(shell))
    if "\nEND" in text or "\tEND" in text:  # After a here-document, bash itself may miscount an eval's lines.
        wrapped, plain = ((status, re.sub(rb"line \d+:", b"", out), files) for status, out, files in (wrapped, plain))
    assert wrapped == plain


@pytest.mark.parametrize("shell", ["bash", pytest.param("zsh", marks=needs("zsh"))])
@pytest.mark.parametrize(
    "text",
    [
        *HERE_DOCUMENTS,
        "set -eo pipefail; ./fails | tail -1; echo never",
        "set -e; own x | tail -2; false && true; ! true; echo on",
        'set -o pipefail; ./floods | head -1; echo $? "${PIPESTATUS[@]}${pipestatus[@]}"',
        "listed | tail -1; plain | tail -1",
        "set -x; ./passes; echo $_ && ./fails",
        "prefix listed | tail -1",
        "remark | tail -1\n./passes",
        "last() { echo $?; }; false; last | cat; (exit 7) || last | head -9",
        "trap 'echo leaving' EXIT; trap | cat",
        "./copies <<END | tail -1\none\nEND\nno-such-program",
        "set -a; ./passes | tail -1; env | grep -c offcut_",
        "set -C; PATH=/nowhere; ./fails 2>&1 | /usr/bin/tail -2; ./passes 2>&1 | /usr/bin/head -99",
        "exec > saved; ./fails | tail -1; echo two",
        "echo a; ./passes | tail -1\nno-such-program",
        "sh -c 'echo a; sleep 0.5; echo b; echo ran on >&2; exit 1' | head -1",
        "sh -c '(sleep 0.3; echo from a child) & exit 1' | tail -1",
        "sh -c 'echo 1; until [ -s heard.txt ]; do sleep 0.01; done; exit 1' | tee heard.txt | tail -1",
        "for n in $(seq 1100); do echo; own; done; echo $?",
    ],
)
def test_a_pipeline_or_chain(shell, text):
    wrapped, plain = both_ways(text, shutil.which(shell))
    assert wrapped == plain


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
