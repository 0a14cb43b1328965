"""What the three clients' set-ups have in common."""

from __future__ import annotations

import os
import re
import zlib
from pathlib import Path
from typing import NamedTuple

from .edits import Edit
from .scripts import offcut_program

SCRIPTS = ".local/share/offcut"
"""Below the home folder."""


class Wish(NamedTuple):
    project: bool = False
    remove: bool = False
    wrap: bool = False
    max_tokens: int | None = None

    def folder(self, name: str, variable: str = "") -> Path:
        """Where a client keeps its settings. `variable` moves the user's."""
        if self.project:
            return Path.cwd() / name
        return Path(os.environ.get(variable) or Path.home() / name).absolute()

    def scripts(self, client: str, *, committed: bool = False) -> str:
        """This set-up's own folder, below the home folder. A name that gets committed is the same for everyone."""
        if not self.project:
            return f"{SCRIPTS}/{client}"
        name = re.sub(r"[^\w.]", "_", Path.cwd().name, flags=re.ASCII)
        return f"{SCRIPTS}/{client}-{name}" + ("" if committed else f"-{zlib.crc32(bytes(Path.cwd())):08x}")

    @property
    def program(self) -> str:
        return "offcut" if self.project else offcut_program()


class Outcome(NamedTuple):
    edits: list[Edit]
    notes: list[str]


class Installed(NamedTuple):
    """What a client's settings say now."""

    wrapper: list[str]
    """A command that takes shell text as its last argument, or nothing."""
    env: dict[str, str]
    server: str
    instructions: Path | None


def store_in_force() -> str:
    home = os.environ.get("OFFCUT_HOME", "")
    return home and os.path.abspath(os.path.expanduser(home))


def is_offcut(program: object) -> bool:
    return isinstance(program, str) and os.path.basename(program) == "offcut"
