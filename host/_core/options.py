"""The options that belong to the host, whichever command they come with, and what the host answers by itself."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from typing import Annotated

from ..._base.errors import Message, OffcutError, UsageError
from ..._base.frozen import Frozen
from ..._base.text import mend_surrogates
from ...catalog._arguments import Arguments, Form
from ...catalog._module import Command
from ...catalog._parameters import Option
from ...delivery._values.output import Output

MAX_TIMEOUT = 30 * 86400
_RUNTIMES = (
    "native, restricted, sandbox, container:IMAGE, exec:CONTAINER, ssh://[USER@]HOST[:PORT][/DIR] or an installed one"
)


def _seconds(word: str) -> float:
    try:
        if 0 < float(word) <= MAX_TIMEOUT:
            return float(word)
    except ValueError:
        pass
    raise ValueError(f"it takes seconds, above 0 and up to {MAX_TIMEOUT}, not {word[:40]!r}")


class HostOptions(Frozen):
    max_tokens: Annotated[
        int | None, Option("The budget, in estimated tokens: 100 to 1,000,000, by default 2,000, for read 4,000")
    ] = None
    json: Annotated[bool, Option("Answer with one JSON object")] = False
    raw: Annotated[bool, Option("Exact bytes with no budget and no masking, as a pipe or a file gets anyway")] = False
    timeout: Annotated[
        float | None, Option("End the command after this many seconds, with status 124", metavar="S", parse=_seconds)
    ] = None
    runtime: Annotated[str | None, Option(f"Where programs run: {_RUNTIMES}", metavar="R")] = None
    help: Annotated[bool, Option("Explain the command", "--help", "-h")] = False


HOST_ARGUMENTS = Arguments("", {"": Form(HostOptions)})


def parse_options(words: Sequence[str]) -> HostOptions:
    """`words` are the host's alone. Raises `UsageError`."""
    _, values = HOST_ARGUMENTS.parse(words)
    options = HostOptions(**values)
    if options.runtime == "":
        raise UsageError("--runtime takes a name, such as sandbox")
    return options


def split_before_name(args: Sequence[str]) -> tuple[list[str], list[str]]:
    """The host's words at the start of a command line, and all from the first other word on."""
    position = 0
    while position < len(args) and (taken := _words_taken_by_host(args[position])):
        position += taken
    return list(args[:position]), list(args[position:])


def split_after_name(args: Sequence[str], command: Command | None) -> tuple[list[str], list[str]]:
    """The host's words and the command's, of those that follow its name.

    A declared flag is the command's, and so is its value, whatever that looks like. So is all that follows `--`.
    """
    if command and not command.host_options:
        return [], list(args)
    declared = command.arguments if command else None
    hosts: list[str] = []
    commands: list[str] = []
    words = iter(args)
    for word in words:
        may_be_its_own = word == "-h" and bool(commands) and not declared
        if word == "--":
            commands += [word, *words]
        elif declared and (taken := declared.words_taken_by(word)):
            commands += [word, *itertools.islice(words, taken - 1)]
        elif not may_be_its_own and (taken := _words_taken_by_host(word)):
            hosts += [word, *itertools.islice(words, taken - 1)]
        else:
            commands.append(word)
    return hosts, commands


def _words_taken_by_host(word: str) -> int:
    # A cluster such as `-hh` is some command's own.
    return HOST_ARGUMENTS.words_taken_by(word) if word.startswith("--") or word == "-h" else 0


class Refused(OffcutError):
    """A call that would write a marker in a secret's place, or get round a client's rule."""

    exit_code = 126
    failure_class = "refused"


def error_output(error: OffcutError, has_a_shell: bool = True) -> Output:
    """The error as one line, in the wording that suits its reader."""
    said = error.args[0] if error.args else ""
    text = said.without_a_shell if isinstance(said, Message) and not has_a_shell else str(error)
    line = " ".join(mend_surrogates(text).splitlines())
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
