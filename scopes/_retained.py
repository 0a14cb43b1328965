"""Whose records a request may see."""

from __future__ import annotations

import re
from typing import final

import attrs

from ._errors import UsageError

_USER = "@user"


@final
@attrs.frozen
class Retained:
    """A named set of records. The same name opens the same records, also after a restart."""

    name: str

    def __attrs_post_init__(self) -> None:
        if self.name != _USER and not re.fullmatch(r"[\w.:-]{1,128}", self.name, re.ASCII):
            raise UsageError(f"bad scope name {self.name!r}: use 1 to 128 ASCII letters, digits and . _ : -")

    @staticmethod
    def user() -> Retained:
        """The OS user's scope, which sees every other."""
        return Retained(_USER)

    def sees(self, owner: str) -> bool:
        """Whether records of the scope named `owner` may be read, listed and forgotten."""
        return self.name in (_USER, owner)
