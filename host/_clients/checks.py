"""What `offcut doctor` finds out about each client's set-up."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from ...scopes import OffcutError
from .._blocking import BlockingHost
from .._cli.launcher import WRAPPER_VARIABLE
from .._mcp.command import MISSING_SDK, has_sdk
from .client import Installed, Wish
from .edits import read_file
from .guidance import BEGIN
from .setup import CLIENTS

Finding = tuple[bool, str]

# Long, failing, and ending the way that Claude Code ends a tool call.
_PROBE = "seq 30000; (exit 3) && pwd -P >| /dev/null"


def check_clients() -> Iterator[Finding]:
    for name, client in CLIENTS.items():
        findings: list[Finding] = []
        for wish in [Wish(), *[Wish(project=True)] * (Path.cwd() != Path.home())]:
            label = name + " --project" * wish.project
            try:
                if found := client.installed(wish):
                    fault = next(_faults(found), "")
                    flags = " --wrap" * (name == "codex" and bool(found.wrapper))
                    advice = f"{fault}; then run `offcut setup {label}{flags}`" if fault else "set up, and working"
                    findings.append((not fault, f"{label}: {advice}"))
            except OffcutError as error:
                findings.append((False, f"{label}: {error}"))
        yield from findings or [(True, f"{name}: not set up; `offcut setup {name}` does that")]


def _faults(found: Installed) -> Iterator[str]:
    if found.wrapper and (fault := _try_wrapper(found)):
        yield fault
    if found.server and not shutil.which(found.server):
        yield f"its MCP server {found.server} is not there, or not on PATH"
    if found.server and not has_sdk():
        yield MISSING_SDK
    if found.instructions and BEGIN not in read_file(found.instructions):
        yield f"{found.instructions} has lost its guidance"


def _try_wrapper(found: Installed) -> str:
    env = {name: value for name, value in os.environ.items() if name != WRAPPER_VARIABLE} | found.env
    with tempfile.TemporaryDirectory() as store, BlockingHost() as host:
        argv = ["run", "--max-tokens", "20000", "--merge", "--", *found.wrapper, _PROBE]
        result = host.run(argv, env=env | {"OFFCUT_HOME": store}, timeout=30)
        for reference in result.references:
            host.run(["forget", reference.id])
    if result.exit_code != 3:
        return f"its wrapper does not run commands (status {result.exit_code})"
    if "[offcut] exit 3" not in result.stdout:
        return "its wrapper runs commands but cannot start Offcut, which has moved or is broken"
    return ""
