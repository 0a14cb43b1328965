"""Completion, by typing a tab into the real shells."""

import os
import re
import select
import subprocess
import time
from pathlib import Path

import pytest

from offcut._base.text import to_text
from offcut.delivery._values.terminal import clean_terminal
from support.common import install_plug_in, needs, offcut

START = {
    "bash": (["bash", "--norc", "-i"], "source <(offcut completion bash)"),
    "zsh": (["zsh", "-f", "-i"], "autoload -U compinit; compinit -u -D; source <(offcut completion zsh)"),
    "zsh from fpath": (
        ["zsh", "-f", "-i"],
        "offcut completion zsh > _offcut; fpath+=$PWD; autoload -U compinit; compinit -u -D",
    ),
    "fish": (["fish", "--no-config", "-i"], "offcut completion fish | source"),
}

PLUG_IN = '''
from typing import Annotated, Literal
from offcut.catalog import *

MOOD = Option("100% of it's `touch ran` $(touch ran) [a:b] \\\\")

@command
def greet(mood: Annotated[Literal["warm", "cold"], MOOD] = "warm"):
    """Say "hello" $(touch ran), `touch ran` or 'touch ran'."""

module = Module("p", commands=[greet])
'''

CASES = {
    "rea": "read",
    "--max-tokens 500 chan": "--max-tokens 500 changes",
    "read oc_1 --gr": "read oc_1 --grep",
    "read oc_1 --max-t": "read oc_1 --max-tokens",
    "session sta": "session start",
    "session start --backend tm": "session start --backend tmux",
    "changes revert oc_1 --dr": "changes revert oc_1 --dry-run",
    "setup gem": "setup gemini",
    "cat zeb": "cat zebra.txt",
    "greet --mo": "greet --mood",
    "greet --mood co": "greet --mood cold",
}


def wait_for(terminal, pattern):
    seen, until = b"", time.monotonic() + 30
    while not (found := re.search(pattern, clean_terminal(to_text(seen)))):
        assert select.select([terminal], [], [], max(0, until - time.monotonic()))[0], seen
        seen += (data := os.read(terminal, 65536))
        if b"\x1b[0c" in data:  # fish 4 waits for the terminal to say what it is.
            os.write(terminal, b"\x1b[?6c")
    return found


@pytest.mark.parametrize("shell", [pytest.param(name, marks=needs(name.split()[0], "setsid")) for name in START])
def test_a_tab_completes_commands_verbs_flags_choices_and_files(shell):
    Path("zebra.txt").touch()
    Path("bin").mkdir()
    Path("bin/offcut").write_text('#!/bin/sh\necho "got <$*>"\n')
    Path("bin/offcut").chmod(0o755)
    argv, load = START[shell]
    terminal, theirs = os.openpty()
    env = os.environ | install_plug_in(PLUG_IN) | {"TERM": "xterm"}
    with subprocess.Popen(["setsid", "-c", *argv], stdin=theirs, stdout=theirs, stderr=theirs, env=env) as process:
        try:
            path = "set PATH $PWD/bin $PATH" if shell == "fish" else "PATH=$PWD/bin:$PATH"
            os.write(terminal, f"{load}; {path}; offcut ready\r".encode())
            wait_for(terminal, "got <ready>")
            completed = {}
            for typed in CASES:
                os.write(terminal, f"offcut {typed}\t\r".encode())
                completed[typed] = wait_for(terminal, "got <(.*)>")[1]
        finally:
            process.kill()
            os.close(terminal)
            os.close(theirs)
    assert completed == CASES and not Path("ran").exists()


def test_a_modules_command_cannot_take_the_verbs_place():
    source = "from offcut.catalog import *\nfrom offcut.delivery import Output\n"
    source += "module = Module('p', commands=[Contribution(Spec('completion', 'd'), lambda request: Output('mine'))])"
    usual = offcut("completion", "bash").stdout
    assert offcut("completion", "bash", env=install_plug_in(source)).stdout == usual
