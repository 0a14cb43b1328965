"""Runs the examples in a page of the docs.

In a `console` block, `…` marks an omission: on a line of its own any number of lines, and otherwise any part of one. A
command must succeed unless `echo $?` follows it. A block with a `title` is a file, which later blocks can use.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

from support.common import bash

PLACEHOLDER = "oc_1a2b3c4d"
BLOCK = re.compile(r'^```(\w+)(?: title="(.*?)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)
# `pip install` then writes to a folder of the test's own, and needs no network.
PIP = {"PIP_TARGET": "site", "PIP_UPGRADE": "1", "PIP_NO_INDEX": "1", "PIP_NO_BUILD_ISOLATION": "0"}
PIP |= {"PIP_ROOT_USER_ACTION": "ignore", "PIP_DISABLE_PIP_VERSION_CHECK": "1"}


def is_shown_by(printed, shown):
    def pattern(line):
        parts = (re.escape(part).replace(PLACEHOLDER, r"oc_\w{8}") for part in line.split("…"))
        return r"(?:.*\n)+" if line == "…" else ".+".join(parts) + r"\n"

    return bool(re.fullmatch("".join(map(pattern, shown)), printed))


def check_console(block):
    latest, status = PLACEHOLDER, 0
    for example in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
        command, *shown = example.splitlines()
        assert status == 0 or command == "echo $?", f"status {status} before `{command}`"
        script = f"exec 2>&1; (exit {status}); {command.replace(PLACEHOLDER, latest)}"
        done = bash(script, env=os.environ | PIP | {"PYTHONPATH": os.path.abspath("site")}, text=True)
        assert is_shown_by(done.stdout, shown), f"$ {command}\n{done.stdout[-3000:]}"
        latest, status = [latest, *re.findall(r"oc_\w{8}", done.stdout)][-1], done.returncode
    assert status == 0, f"status {status} at the end"


def check_examples(text):
    program = ""
    for language, title, block in BLOCK.findall(text):
        if title:
            Path(title).write_text(block)
        elif language == "console":
            check_console(block)
        elif language == "python":
            program += block
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
