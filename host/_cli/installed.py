"""The modules that the command line serves."""

from __future__ import annotations

import contextlib
import functools
import sys

from ...catalog import Module, discover
from ...catalog._discovery import Discovery
from ...commands import BUILTIN_COMMANDS, builtin_modules


@functools.cache
def installed() -> Discovery:
    with contextlib.redirect_stdout(sys.stderr):
        return discover(builtin_modules())


def find_module(name: str) -> Module | None:
    modules = builtin_modules(name) if name in BUILTIN_COMMANDS else installed().modules
    return next((module for module in modules if module.name == name), None)
