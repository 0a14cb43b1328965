"""What the host answers by itself."""

from __future__ import annotations

from collections.abc import Iterable

from ...catalog import Command
from ...delivery import Output, mend_surrogates
from ...scopes import OffcutError, UsageError


class Refused(OffcutError):
    """A call that would write a marker in a secret's place, or get round a client's rule."""

    exit_code = 126
    failure_class = "refused"


def error_output(error: OffcutError) -> Output:
    line = " ".join(mend_surrogates(str(error)).splitlines())
    return Output(stderr=f"offcut: {line}\n", exit_code=error.exit_code, failure_class=error.failure_class)


def usage_text(command: Command) -> str:
    synopsis, _, details = command.usage.partition("\n")
    first_line = f"usage: offcut {command.spec.name} {synopsis or '[ARGS...]'}".rstrip()
    paragraphs = (paragraph.strip("\n") for paragraph in (first_line, command.spec.description, details))
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def unknown_command(name: str, known: Iterable[str]) -> UsageError:
    import difflib

    hint = "".join(f"did you mean {close!r}? " for close in difflib.get_close_matches(name[:60], list(known), 1))
    return UsageError(f"unknown command {name[:60]!r}; {hint}`offcut commands` lists them all")
