"""Deciding what the server offers. Nothing here needs the SDK, which is an extra."""

from __future__ import annotations

from collections.abc import Sequence

from ...commands import builtin_modules
from ...delivery import Budget
from ...scopes import OffcutError
from .._core.installation import MISSING_SDK, has_sdk
from .._core.messages import unknown_command
from .._core.tools import MAX_TOOL_TOKENS
from .host import ToolHost


def serve(host: ToolHost, allowed: Sequence[str], max_tokens: int | None, timeout: float | None) -> None:
    """Serve until the client leaves. Raises `OffcutError` if that cannot begin."""
    if not has_sdk():
        raise OffcutError(MISSING_SDK)
    from .server import run_server

    for name in allowed:
        if name in host.unavailable:
            raise OffcutError(f"cannot serve {name!r}: {host.unavailable[name]}")
        if name not in host.commands:
            raise unknown_command(name, host.commands)
    budget = None if max_tokens is None else Budget(min(max_tokens, MAX_TOOL_TOKENS))
    run_server(host, {*allowed, *_store_readers()}, budget, timeout)


def _store_readers() -> list[str]:
    """Safe outside a client's sandbox: they touch neither files nor processes, and we can vouch for that."""
    return [c.spec.name for module in builtin_modules() for c in module.commands if c.read_only and not c.needs]
