"""A file or a program gets exact bytes, and the reader an excerpt, in real shells at a terminal and over pipes."""

import os
import pty
import subprocess
import sys
from pathlib import Path

import pytest

from support.common import IS_LINUX, REFERENCE, eventually, needs, numbers, offcut
from support.planted import MARKER, TOKEN

TEXT = numbers(9000)
RUN = "offcut run -- cat text"
pytestmark = [] if IS_LINUX else needs("lsof")

SHELLS = [pytest.param(name, marks=needs(name)) for name in ("bash", "dash", "zsh")]


@pytest.fixture(autouse=True)
def text():
    Path("text").write_text(TEXT)


def at_a_terminal(shell, script):
    ours, theirs = pty.openpty()
    with subprocess.Popen([shell, "-c", script], stdin=theirs, stdout=theirs, stderr=theirs):
        os.close(theirs)
        shown = b""
        with open(ours, "rb", buffering=0) as terminal:
            try:
                while data := terminal.read(1 << 16):
                    shown += data
            except OSError:  # That is how Linux says that the other side has closed.
                pass
    return shown.decode()


def under_an_agent(shell, script):
    env = os.environ | {"CODEX_THREAD_ID": "1"}
    done = subprocess.run([shell, "-c", script], input="", capture_output=True, text=True, env=env)
    return done.stdout + done.stderr


def as_claude_code_does(shell, script):
    """Without the wrapper."""
    Path("reply").write_text("")
    with open("reply", "a") as file:
        env = os.environ | {"CLAUDECODE": "1"}
        subprocess.run([shell, "-c", f"{script}\n:"], stdin=subprocess.DEVNULL, stdout=file, stderr=file, env=env)
    return Path("reply").read_text()


READERS = [at_a_terminal, under_an_agent, as_claude_code_does]


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize("shell", SHELLS)
def test_what_a_shell_sends_elsewhere_is_exact(reader, shell):
    ways = [
        f"{RUN} > @",
        f"{RUN} >> @ 2>/dev/null",
        f"{RUN} > @ 2>&1",
        f"{RUN} >> @ 2>&1",
        f"{RUN} | cat > @",
        f"{RUN} 2>&1 | cat > @",
        f'echo "$({RUN})" > @',
        f"{{ {RUN}; }} > @",
        f"{{ {RUN}; }} > @ 2>&1",
        f"{{ {RUN}; }} >> @ 2>&1",
        f"env {RUN} > @",
        "offcut cat text > @",
        "offcut fit < text > @",
        "offcut fit text --max-tokens 300 2>&1 | grep -o 'oc_[a-z0-9]*' | tail -1 > name",
        "offcut read $(cat name) > @",
        f"exec > @ 2>&1; {RUN}",
    ]
    shown = reader(shell, "\n".join(way.replace("@", f"{number}.out") for number, way in enumerate(ways)))
    assert [way for number, way in enumerate(ways) if "@" in way and Path(f"{number}.out").read_text() != TEXT] == []
    assert "[offcut]" not in shown


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize("shell", SHELLS)
def test_the_reader_a_named_budget_and_a_programs_own_pipes_get_an_excerpt(reader, shell):
    program = f"import subprocess as s; print(s.run('{RUN}'.split(), capture_output=True, text=True).stdout)"
    ways = [RUN, f"{RUN} 2>/dev/null", f"{RUN} 2>&1; true", f'{sys.executable} -c "{program}"']
    ways += [f"{{ {RUN}; }} 2>/dev/null"]
    if shell != "dash":  # It has no such numbers. A lock that is held so is no saved stdout.
        ways += [f"exec {{lock}}> lock; {sys.executable} -c \"import subprocess as s; s.run('{RUN}'.split())\"; true"]
    for way in [*ways, "offcut run --max-tokens 300 -- cat text > out; cat out"]:
        assert "omitted]" in reader(shell, way), way


@pytest.mark.parametrize("shell", SHELLS)
def test_a_pipe_gets_exact_bytes_after_its_shell_has_ended(shell):
    under_an_agent(shell, f"{RUN} | {{ cat > part; mv part out; }} &")
    eventually(Path("out").exists)
    assert Path("out").read_text() == TEXT


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lets a process adopt orphans")
def test_a_background_command_is_told_apart_under_a_program_that_adopts_orphans():
    # As `systemd --user` does. The client between it and the shell still reads what the orphan prints.
    adopter = "import ctypes, subprocess, sys; ctypes.CDLL(None).prctl(36, 1, 0, 0, 0); subprocess.run(sys.argv[1:])"
    client = "import subprocess as s, sys; print(s.run(sys.argv[1:], input='', capture_output=True, text=True).stdout)"
    script = f"offcut run -- echo {TOKEN} & {RUN} | cat > out &"
    argv = [sys.executable, "-c", adopter, sys.executable, "-c", client, "bash", "-c", script]
    shown = subprocess.run(argv, capture_output=True, text=True, env=os.environ | {"CODEX_THREAD_ID": "1"}).stdout
    assert MARKER.sub("*", shown).strip() == "*" and Path("out").read_text() == TEXT


def test_a_file_keeps_its_secret_while_the_model_sees_none_on_stderr():
    shown = under_an_agent("bash", f"offcut run -c 'echo {TOKEN}; echo {TOKEN} >&2; exit 3' > out; echo $?")
    assert Path("out").read_text() == f"{TOKEN}\n" and MARKER.sub("*", shown) == "3\n*\n"
    under_an_agent("bash", f"offcut run --max-tokens 300 -- echo {TOKEN} > out")
    assert Path("out").read_text() == f"{TOKEN}\n"


def test_binary_files_are_exact_too():
    os.renames("text", "tree/text")
    script = r"""cd tree; offcut run --track -c 'printf "a\0" > binary; echo more >> text'
        offcut changes show last > ../patch; offcut cat binary > ../copy
        offcut changes revert last; git apply ../patch
    """
    assert "reverted 2 of 2" in under_an_agent("bash", script)
    assert Path("copy").read_bytes() == Path("tree/binary").read_bytes() == b"a\0"


def test_a_setting_is_no_budget_on_the_command_line():
    at_a_terminal("bash", f"OFFCUT_MAX_TOKENS=300 {RUN} > out")
    assert Path("out").read_text() == TEXT and REFERENCE.search(offcut("run", "--", "cat", "text").stderr.decode())
