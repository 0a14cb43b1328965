"""Deciding what the server offers. Nothing here needs the SDK, which is an extra."""

from __future__ import annotations

import importlib.util
from collections.abc import Sequence

from ...catalog._module import Command
from ...commands import builtin_modules
from ...commands._arguments import Parser
from ...delivery import Budget
from ...scopes import Caller, OffcutError, Retained, runtime_named
from .._cli.installed import installed
from .._dispatch import unknown_command
from .._options import HostOptions
from .._tools import MAX_TOOL_TOKENS

MISSING_SDK = "the MCP server needs the `mcp` package: install Offcut again with its [mcp] extra"


def has_sdk() -> bool:
    return importlib.util.find_spec("mcp") is not None


def store_readers() -> list[Command]:
    """Safe outside a client's sandbox: they touch neither files nor processes, and we can vouch for that."""
    return [c for module in builtin_modules() for c in module.commands if c.read_only and not c.needs]


def serve(args: Sequence[str], options: HostOptions, scope: Retained, caller: Caller) -> int:
    parser = Parser("mcp")
    parser.add_argument("--allow", action="append", default=[])
    allowed: list[str] = parser.parse(args).allow
    if not has_sdk():
        raise OffcutError(MISSING_SDK)
    from .._library import Host
    from .server import run_server

    host = Host(installed().modules, scope=scope, runtime=runtime_named(options.runtime))
    for name in allowed:
        if name in host.unavailable:
            raise OffcutError(f"cannot serve {name!r}: {host.unavailable[name]}")
        if name not in host.commands:
            raise unknown_command(name, host.commands)
    budget = None if options.max_tokens is None else Budget(min(options.max_tokens, MAX_TOOL_TOKENS))
    # A thread blocked on stdin would hold up an orderly exit. If we just die, the guardian ends our children.
    caller.stop_relaying()
    run_server(host, {*allowed, *(command.spec.name for command in store_readers())}, budget, options.timeout)
    return 0
