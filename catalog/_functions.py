"""Making a command of an ordinary function."""

from __future__ import annotations

import functools
import sys
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, Literal, TypedDict, Unpack, overload

from .._base.errors import CatalogError, UsageError
from .._base.threads import is_awaitable
from ..delivery._values.output import Output
from ._arguments import Arguments, Form
from ._introspection import declared_by, docstring_of, has_fields, is_a_function, unindented
from ._module import Contribution, Definition, Needs, Spec
from ._request import Request


class Traits(TypedDict, total=False):
    """The keywords of `command` and `command_group`. Each means what the field of `Command` does."""

    read_only: bool
    observe_read: bool
    needs: Needs
    default_tokens: int | None
    reads_stdin: bool
    runs_program: bool
    relays_output: bool
    accounting: Literal["output", "read_back", "none"]


@overload
def command(
    function: Callable[..., Any], /, *, name: str = "", **traits: Unpack[Traits]
) -> Definition[Any] | Contribution: ...
@overload
def command(
    *, name: str = "", **traits: Unpack[Traits]
) -> Callable[[Callable[..., Any]], Definition[Any] | Contribution]: ...
def command(function: Callable[..., Any] | None = None, /, *, name: str = "", **traits: Unpack[Traits]) -> Any:
    """Make a command of a function, which may be async. Use it as a decorator, with or without keywords.

    The function's name and docstring are the command's. Its parameters are the arguments: one without a default is
    given by its place, and one with a default by a flag. Or it has one parameter whose type is an attrs class, and
    that class's fields are the arguments. A parameter of type `Request` gets the request, and a first parameter named
    `self` gets the module's service. It returns an `Output`, text, or `None`.

    Raises `CatalogError` with all that is wrong in the declaration.
    """
    if function is None:
        return functools.partial(command, name=name, **traits)
    name = name or getattr(function, "__name__", "").strip("_").replace("_", "-")
    handler = _Handler(function, name)
    if not (documentation := _documentation(function, name)):
        raise CatalogError([f"command {name!r} has no docstring, which would be its description"])
    return _command(name, documentation, {"": handler}, "", traits)


def command_group(
    name: str, description: str, verbs: Mapping[str, Callable[..., Any]], *, default: str = "", **traits: Unpack[Traits]
) -> Definition[Any] | Contribution:
    """Make one command, such as `session start|stop`, of a function for each verb. Each is written as for `command`.

    `description` is laid out like a docstring. `default` is the verb to use when none is given.
    """
    handlers = {verb: _Handler(function, f"{name} {verb}") for verb, function in verbs.items()}
    return _command(name, unindented(description), handlers, default, traits)


class _Handler:
    """A function, and how to call it with parsed values."""

    def __init__(self, function: Callable[..., Any], title: str) -> None:
        if not is_a_function(function):
            raise CatalogError([f"a command is made of a function, not of {function!r:.60}; to name it, pass name="])
        self._function = function
        self._title = title
        try:
            parameters = declared_by(function)
        except NameError as error:
            raise CatalogError([f"command {title!r}: {error}"]) from None
        hints = {each.name: each.annotation for each in parameters}
        names = list(hints)
        self.takes_service = names[:1] == ["self"]
        self._request_names = [name for name in names if hints[name] is Request]
        skipped = ["self", *self._request_names] if self.takes_service else self._request_names
        others = [name for name in names if name not in skipped]
        self._class: tuple[str, type] | None = None
        if len(others) == 1 and has_fields(only := hints[others[0]]):
            self._class = others[0], only
        summary, _ = _paragraphs(_documentation(function, ""))
        self.form = Form(self._class[1], summary) if self._class else Form(function, summary, skipped, parameters)

    def __call__(self, service: object, request: Request, values: Mapping[str, Any]) -> Output | Awaitable[Output]:
        keywords = dict(values)
        if self._class:
            name, declared = self._class
            try:
                keywords = {name: declared(**keywords)}
            except ValueError as error:  # From a validator, whose first argument is a message that names the field.
                raise UsageError(f"{self._title}: {error.args[0] if error.args else 'a bad argument'}") from None
        keywords |= dict.fromkeys(self._request_names, request)
        answer = self._function(service, **keywords) if self.takes_service else self._function(**keywords)
        return _awaited_output(answer) if is_awaitable(answer) else _as_output(answer)


def _command(
    name: str, documentation: str, handlers: Mapping[str, _Handler], default_verb: str, traits: Traits
) -> Definition[Any] | Contribution:
    arguments = Arguments(name, {verb: handler.form for verb, handler in handlers.items()}, default_verb)
    description, details = _paragraphs(documentation)
    # An empty first line would mean that nothing is known of the arguments.
    usage = (arguments.synopsis() or " ") + "\n" + "\n\n".join(filter(None, (details, arguments.help())))

    def run(service: object, request: Request) -> Output | Awaitable[Output]:
        verb, values = arguments.parse(request.args, request.cwd if arguments.takes_paths else None)
        return handlers[verb](service, request, values)

    settings: dict[str, Any] = {"usage": usage, "details": details, "arguments": arguments, "host_options": True}
    if any(handler.takes_service for handler in handlers.values()):
        return Definition(Spec(name, description), run, **settings, **traits)
    return Contribution(Spec(name, description), functools.partial(run, None), **settings, **traits)


def _documentation(function: Callable[..., Any], stand_in: str) -> str:
    """`python -OO` strips docstrings, which must not make every command invalid."""
    return docstring_of(function) or (stand_in if sys.flags.optimize >= 2 else "")


def _paragraphs(documentation: str) -> tuple[str, str]:
    """The first paragraph as one line without its full stop, and the rest."""
    first, _, rest = documentation.partition("\n\n")
    return " ".join(first.split()).removesuffix("."), rest


def _as_output(answer: object) -> Output:
    if isinstance(answer, Output):
        return answer
    if answer is None or isinstance(answer, str | bytes):
        return Output(answer or "")
    raise TypeError(f"it returned a value of type {type(answer).__name__}, not text, None or an Output")


async def _awaited_output(answer: Awaitable[Any]) -> Output:
    return _as_output(await answer)
