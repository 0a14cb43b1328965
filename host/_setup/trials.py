"""Trying the parts of a set-up as a client would use them. Each trial gives a fault, or an empty string."""

from __future__ import annotations

import json
import os
import re
import shlex
import shutil
import tempfile
from collections.abc import Mapping, Sequence

from ..._base.constants import RECORD_NAME
from ..._base.errors import OffcutError
from ..._base.quick_typing import NamedTuple
from ..._base.text import to_text
from ...catalog._request import Request
from ...scopes._blocking import Processes
from ...scopes._cancellation import Cancellation
from ...scopes._process.detached import BackgroundPipes
from ...scopes._runtimes.adapter import NativeRuntime
from .._core.installation import MISSING_SDK, has_sdk
from .._surroundings import TRIAL_VARIABLE, WRAPPER_VARIABLE
from .parts import hook_command
from .scripts import offcut_program

LONG_CALL = {"command": "seq 30000"}
LONG_OUTPUT = "".join(f"{number}\n" for number in range(1, 30001))
"""What a hook is tried with."""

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
    result = _run_trial([*shell, _PROBE], env)
    if result.exit_code != 3:
        return f"its wrapper does not run commands (status {result.exit_code})"
    notice = result.stdout.rpartition("[offcut] exit 3; ")[2].strip() if "[offcut] exit 3; " in result.stdout else ""
    if not notice:
        return "its wrapper runs commands but cannot start Offcut, which has moved or is broken"
    if not (reference := re.search(RECORD_NAME, notice)):
        return f"under its wrapper, {notice}"
    return "" if _is_readable(shell, reference[0], env) else "what its wrapper stores cannot be read again"


def try_program(shell: Sequence[str], program: str, env: Mapping[str, str]) -> str:
    """`program` is what the guidance tells the model to type."""
    return "" if _run_trial([*shell, f"{program} --version"], env).exit_code == 0 else "its shell does not find offcut"


def try_server(command: str, is_trusted: bool) -> str:
    """A path that came with a repository is started only if the user trusts that."""
    if not command.isprintable() or not shutil.which(command):
        return f"its MCP server {command} is not there, or not on PATH"
    if not has_sdk():
        return MISSING_SDK
    if not is_trusted and command != "offcut":
        return f"its MCP server is {command}, not the offcut on your PATH"
    answer = _run_trial([command, "mcp"], None, stdin=json.dumps(_GREETING) + "\n")
    return "" if '"serverInfo"' in answer.stdout else f"its MCP server {command} does not answer"


def try_write_guard(scripts: str, event_name: str) -> str:
    event = json.dumps({"hook_event_name": event_name, "tool_input": {"content": "[masked:credential:00000000]"}})
    env = {**os.environ, "OFFCUT_MASK_SECRETS": "1"}
    reply = _run_trial(["/bin/sh", "-c", hook_command(scripts, is_before=True)], env, event).stdout
    return "" if '"deny"' in reply else "its hook lets a marker be written: its script is gone, or Offcut has moved"


def hook_reply(scripts: str, event: object) -> str:
    """What the installed hook answers to an event."""
    return _run_trial(["/bin/sh", "-c", hook_command(scripts)], None, json.dumps(event)).stdout


def fault_in_excerpt(reply: str) -> str:
    if not (reference := re.search(RECORD_NAME, reply)):
        return "its hook gives no excerpt: its script is gone, Offcut has moved or is broken, or nothing can be stored"
    return (
        "" if _is_readable(["/bin/sh", "-c"], reference[0], os.environ) else "what its hook stores cannot be read again"
    )


def _is_readable(shell: Sequence[str], reference: str, env: Mapping[str, str]) -> bool:
    """Whether the stored output of `seq` can be read. It is forgotten afterwards."""
    page = _run_trial([*shell, shlex.join([offcut_program(), "read", reference, "--lines", "777"])], env)
    _run_trial([offcut_program(), "forget", reference], env)
    return "777\n" in page.stdout


class _Trial(NamedTuple):
    exit_code: int
    stdout: str
    """With stderr in it."""


def _run_trial(argv: Sequence[str], env: Mapping[str, str] | None, stdin: str = "") -> _Trial:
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
            return _Trial(error.exit_code, "")
    BackgroundPipes(ending.open_pipes).discard()
    return _Trial(ending.exit_code, to_text(bytes(output)))
