"""The services that every host binds."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from ._module import Key

if TYPE_CHECKING:
    from ..delivery import Excerpter, OmittedOutput, Store
    from ..scopes import Processes, RuntimeAdapter

STORE: Key[Store] = Key("store")
RUNTIME: Key[RuntimeAdapter] = Key("runtime")
PROCESSES: Key[Processes] = Key("processes")
EXCERPTER: Key[Excerpter | None] = Key("excerpter")
"""The host's own choice, if it replaces the built-in one."""
SELECTIONS: Key[Callable[[str, str], OmittedOutput]] = Key("selections")
"""Renders a selection, given the name of the module that made it."""

HOST_KEYS = (STORE, RUNTIME, PROCESSES, EXCERPTER, SELECTIONS)
