"""The record of what one set-up has added, by which `--remove` tells that from what is the user's."""

from __future__ import annotations

import contextlib
import json
import zlib
from pathlib import Path
from typing import Any

import attrs
import cattrs

from .client import scripts_root
from .edits import real_path


@attrs.define
class Ledger:
    scripts: list[str] = attrs.Factory(list[str])
    keys: list[tuple[tuple[str, ...], Any]] = attrs.Factory(list[tuple[tuple[str, ...], Any]])
    """Each key of the settings, with the value that it was given. A server's has only its command."""
    tables: list[tuple[str, ...]] = attrs.Factory(list[tuple[str, ...]])
    """Those that were made to hold the keys."""
    instructions: list[str] = attrs.Factory(list[str])
    """The files that hold our guidance."""
    created: list[str] = attrs.Factory(list[str])
    """The user's files and folders that were not there before."""
    own_file: str = ""
    """Offcut's own settings file at this set-up's level."""
    has_budget: bool = False
    """Whether it needs the rule for plain file reads in that file."""
    found_masking: bool = False
    """Whether that file had set-up's line for masking before any set-up here, as from a colleague's commit."""

    def text(self) -> str:
        return json.dumps(attrs.asdict(self)) + "\n"


def ledger_path(client: str, settings: Path) -> Path:
    return scripts_root() / "setups" / f"{client}-{zlib.crc32(bytes(real_path(settings))):08x}.json"


def read_ledger(path: Path) -> Ledger | None:
    with contextlib.suppress(OSError, ValueError, TypeError, cattrs.BaseValidationError):
        return cattrs.Converter().structure(json.loads(path.read_bytes()), Ledger)
    return None


def other_ledgers(own: Path) -> list[Ledger]:
    return [ledger for path in sorted(own.parent.glob("*.json")) if path != own and (ledger := read_ledger(path))]
