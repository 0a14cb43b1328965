"""Trying the parts of a set-up as a client would use them. Each trial gives a fault, or an empty string."""

from __future__ import annotations

import json
import os
import re
import shlex
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..._base.errors import OffcutError
from ..._base.text import to_text
from ...catalog._request import Request
from ...scopes._blocking import Processes
from ...scopes._cancellation import Cancellation
from ...scopes._process.detached import BackgroundPipes
from ...scopes._runtimes.adapter import NativeRuntime
from .._core.installation import MISSING_SDK, has_sdk
from .._surroundings import TRIAL_VARIABLE, WRAPPER_VARIABLE
from .scripts import offcut_program

_SECONDS = 30
# Longer than any client shows, failing, and ending the way that Claude Code ends a tool call.
_PROBE = "seq 30000; (exit 3) && pwd -P >| /dev/null"
_GREETING = {
    "jsonrpc": "2.0",
    "id": 1,
    "method": "initialize",
    "params": {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "doctor", "version": "1"}},
}


def try_wrapper(shell: Sequence[str], env: Mapping[str, str]) -> str:
    """`shell` takes shell text as its last argument."""
    result = run_trial([*shell, _PROBE], env)
    if result.exit_code != 3:
        return f"its wrapper does not run commands (status {result.exit_code})"
    notice = result.stdout.rpartition("[offcut] exit 3; ")[2].strip() if "[offcut] exit 3; " in result.stdout else ""
    if not notice:
        return "its wrapper runs commands but cannot start Offcut, which has moved or is broken"
    if not (reference := re.search(r"oc_[a-z0-9]{8}", notice)):
        return f"under its wrapper, {notice}"
    return "" if is_readable(shell, reference[0], env) else "what its wrapper stores cannot be read again"


def is_readable(shell: Sequence[str], reference: str, env: Mapping[str, str]) -> bool:
    """Whether the stored output of `seq` can be read. It is forgotten afterwards."""
    page = run_trial([*shell, shlex.join([offcut_program(), "read", reference, "--lines", "777"])], env)
    run_trial([offcut_program(), "forget", reference], env)
    return "777\n" in page.stdout


def try_program(shell: Sequence[str], program: str, env: Mapping[str, str]) -> str:
    """`program` is what the guidance tells the model to type."""
    return "" if run_trial([*shell, f"{program} --version"], env).exit_code == 0 else "its shell does not find offcut"


def try_server(command: str, is_trusted: bool) -> str:
    """A path that came with a repository is started only if the user trusts that."""
    if not command.isprintable() or not shutil.which(command):
        return f"its MCP server {command} is not there, or not on PATH"
    if not has_sdk():
        return MISSING_SDK
    if not is_trusted and command != "offcut":
        return f"its MCP server is {command}, not the offcut on your PATH"
    answer = run_trial([command, "mcp"], None, stdin=json.dumps(_GREETING) + "\n")
    return "" if '"serverInfo"' in answer.stdout else f"its MCP server {command} does not answer"


class Trial(NamedTuple):
    exit_code: int
    stdout: str
    """With stderr in it."""


def run_trial(argv: Sequence[str], env: Mapping[str, str] | None, stdin: str = "") -> Trial:
    env = {name: value for name, value in (env or os.environ).items() if name != WRAPPER_VARIABLE}
    env[TRIAL_VARIABLE] = "1"
    output = bytearray()
    with tempfile.TemporaryFile() as given:
        given.write(stdin.encode())
        given.seek(0)
        request = Request(args=(), stdin=given, env=env, cancellation=Cancellation(_SECONDS))
        try:
            ending = Processes(NativeRuntime()).run(argv, request, lambda data, _: output.extend(data), merge=True)
        except OffcutError as error:
            return Trial(error.exit_code, "")
    BackgroundPipes(ending.open_pipes).discard()
    return Trial(ending.exit_code, to_text(bytes(output)))
