"""Finding the built-in modules."""

from __future__ import annotations

import importlib

from .._base.errors import UsageError
from ..catalog._module import Module

# Listed here so that running one command imports no other.
_SUBMODULES = {
    "run": "_run",
    "fit": "_fit",
    "read": "_read.command",
    "list": "_records",
    "forget": "_records",
    "gc": "_records",
    "diff": "_diff",
    "cat": "_cat",
    "changes": "_changes.command",
    "session": "_session.command",
}

BUILTIN_COMMANDS = tuple(_SUBMODULES)
"""The names of the built-in commands."""


def builtin_modules(*commands: str) -> list[Module]:
    """Give the modules that provide these built-in commands, or with no names all of them."""
    if unknown := [name for name in commands if name not in _SUBMODULES]:
        raise UsageError(f"{unknown[0]!r} is not built in; these are: {', '.join(BUILTIN_COMMANDS)}")
    submodules = dict.fromkeys(_SUBMODULES[name] for name in commands or BUILTIN_COMMANDS)
    return [importlib.import_module(f"{__package__}.{submodule}").MODULE for submodule in submodules]
