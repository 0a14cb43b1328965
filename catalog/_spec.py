"""What a command is called and what it asks of a host."""

from __future__ import annotations

import enum
import re
from collections.abc import Iterable
from typing import final

import attrs

from ..scopes import OffcutError, RuntimeAdapter

_MAX_NAME_LENGTH = 200


class CatalogError(OffcutError):
    """Modules that cannot be used as they are. `faults` lists everything that is wrong."""

    failure_class = "module"

    def __init__(self, faults: Iterable[str]) -> None:
        self.faults = tuple(faults)
        super().__init__("; ".join(self.faults))


@final
@attrs.frozen
class Spec:
    """A command's name and description. It knows no wire format."""

    name: str
    description: str

    def validate(self) -> None:
        """Raise `CatalogError` unless the name is a portable file name and there is a description."""
        faults: list[str] = []
        if not re.fullmatch(r"[A-Za-z0-9_][A-Za-z0-9._-]*", self.name) or len(self.name) > _MAX_NAME_LENGTH:
            faults.append(
                f"bad command name {self.name!r}: use up to {_MAX_NAME_LENGTH} ASCII letters, digits and . _ -,"
                " not starting with - or ."
            )
        if not self.description.strip():
            faults.append(f"command {self.name!r} has no description")
        if faults:
            raise CatalogError(faults)


class Needs(enum.Flag):
    """What a command cannot do without. A host whose runtime lacks it leaves the command out."""

    NOTHING = 0
    SHELL = enum.auto()
    FILES = enum.auto()
    LONG_LIFE = enum.auto()

    def unmet_in(self, runtime: RuntimeAdapter) -> str:
        """The reason why `runtime` will not do, or an empty string."""
        offers = (
            (Needs.SHELL, runtime.has_shell_access, "a shell"),
            (Needs.FILES, runtime.has_filesystem_access, "files"),
            (Needs.LONG_LIFE, runtime.supports_long_running, "long-running processes"),
        )
        missing = [name for need, offered, name in offers if need in self and not offered]
        return f"it needs {' and '.join(missing)}, which the {runtime.name} runtime lacks" if missing else ""
