"""The services that every host binds."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from ._module import Key

if TYPE_CHECKING:
    from ..delivery import Excerpter, OmittedOutput, Store
    from ..scopes import Processes, RuntimeAdapter

STORE: Key[Store] = Key("store")
"""The host's `Store`."""
RUNTIME: Key[RuntimeAdapter] = Key("runtime")
"""The `RuntimeAdapter` in which the host runs programs."""
PROCESSES: Key[Processes] = Key("processes")
"""The `Processes` through which a command runs a program."""
EXCERPTER: Key[Excerpter | None] = Key("excerpter")
"""The host's own `Excerpter`, or `None` if it uses the built-in one."""
SELECTIONS: Key[Callable[[str, str], OmittedOutput]] = Key("selections")
"""A function that renders a selection, given the name of the module that made it."""

HOST_KEYS = (STORE, RUNTIME, PROCESSES, EXCERPTER, SELECTIONS)
"""The keys that every host binds."""
