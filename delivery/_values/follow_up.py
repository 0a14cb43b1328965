"""The `read` command that a notice or a marker offers next, and how a frontend spells it."""

from __future__ import annotations

import shlex
from collections.abc import Mapping
from types import MappingProxyType

from ..._base.quick_typing import NamedTuple

_USUAL_PROGRAM = "offcut"
_SHORT_FLAGS = {"numbered": "-n", "context": "-C"}


class FollowUp(NamedTuple):
    """A call of `read`. It stays a value until the reader's `Speller` puts it into words."""

    options: Mapping[str, str | int | bool] = MappingProxyType({})
    """By the names of the fields of the `read` tool, such as `lines` and `max_tokens`."""
    reference: str = ""
    """Empty until publication has reserved one."""
    flags: str = ""
    """Further options as shell text, from a module's own view. A tool call cannot have them."""

    def with_options(self, **options: str | int | bool | None) -> FollowUp:
        """With these after its own. An option that is `None` or `False` is left out."""
        given = {name: value for name, value in options.items() if value is not None and value is not False}
        return self._replace(options={**self.options, **given})

    def options_as_shell_text(self) -> str:
        words: list[str] = []
        for name, value in self.options.items():
            flag = _SHORT_FLAGS.get(name) or f"--{name.replace('_', '-')}"
            words += [flag] if value is True else [flag, str(value)]
        return f"{shlex.join(words)} {self.flags}".strip()


class Speller:
    """Spells commands for a reader who has a shell. A frontend whose reader has none brings a subclass."""

    has_a_shell = True

    def __init__(self, program: str = _USUAL_PROGRAM) -> None:
        self.program = program
        """How the reader invokes us."""

    def spell(self, command: FollowUp | str) -> str:
        """What the reader must write. A `str` is a module's own shell text, without the program's name."""
        if isinstance(command, FollowUp):
            command = f"read {command.reference} {command.options_as_shell_text()}".rstrip()
        return f"{self.program} {command}"

    def shorter(self) -> Speller | None:
        """One that leaves out the program's path, if there is one to leave out."""
        return Speller() if self.has_a_shell and self.program != _USUAL_PROGRAM else None
