"""What this installation of Offcut has."""

from __future__ import annotations

import contextlib
import functools
import os
import shlex
import sys
from collections.abc import Iterator

from ...catalog._catalog import Discovery, discover
from ...catalog._module import Module
from ...commands._builtin import BUILTIN_COMMANDS, builtin_modules

MISSING_SDK = "the MCP server needs the `mcp` package: install Offcut again with its [mcp] extra"


@functools.cache
def installed() -> Discovery:
    """The built-in modules, and those of other packages."""
    with contextlib.redirect_stdout(sys.stderr):
        return discover(builtin_modules())


def find_module(name: str) -> Module | None:
    return next((module for module in _cheapest_first() if module.name == name), None)


def has_sdk() -> bool:
    from importlib.util import find_spec

    return find_spec("mcp") is not None


def own_name() -> str:
    """`offcut` if the reader's shell will find that, else the path that we were started by."""
    if any(os.access(os.path.join(folder, "offcut"), os.X_OK) for folder in os.get_exec_path()):
        return "offcut"
    program = sys.argv[0]
    return shlex.quote(os.path.abspath(program)) if os.path.basename(program) == "offcut" else "offcut"


def _cheapest_first() -> Iterator[Module]:
    for command in BUILTIN_COMMANDS:
        yield from builtin_modules(command)
    yield from installed().modules
