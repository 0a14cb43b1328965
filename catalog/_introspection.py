"""What a function or a class declares: its parameters, their types and its docstring.

Every call reads these of its command, and importing `inspect` would take an eighth of a `read`. So a plain function is
read from its own attributes, and `inspect` is asked only about the rest, such as a method or a decorated function.
"""

from __future__ import annotations

import types
import typing
from collections.abc import Callable
from typing import Any, TypeGuard

from .._base.frozen import REQUIRED, Frozen
from .._base.quick_typing import NamedTuple

_TAKES_ANY_NUMBER = 0x04 | 0x08
"""The flags of a code object for `*args` and `**kwargs`."""


class Declared(NamedTuple):
    """A parameter or a field."""

    name: str
    annotation: Any
    """`None` if it has none."""
    default: Any
    """`REQUIRED` if it has none, and `None` if a factory makes it."""
    is_keyword_only: bool = False
    fault: str = ""
    """If it cannot be passed by name, the way out."""


def is_a_function(candidate: object) -> bool:
    """Whether it is written in Python, with or without decorators and an instance."""
    return isinstance(_undecorated(getattr(candidate, "__func__", candidate)), types.FunctionType)


def has_fields(annotation: object) -> TypeGuard[type[Any]]:
    """Whether it is an attrs class, or one of ours."""
    return isinstance(annotation, type) and "__attrs_attrs__" in dir(annotation)


def declared_by(subject: Callable[..., Any]) -> list[Declared]:
    """The parameters of a function, or the fields of a class. Raises `NameError` for a type that is unknown."""
    hints = _hints_of(subject)
    if has_fields(subject):
        return _own_fields(subject, hints) if issubclass(subject, Frozen) else _attrs_fields(subject, hints)
    if _is_plain(subject):
        return _plain_parameters(subject, hints)
    import inspect

    ways_out = {"POSITIONAL_ONLY": "take the / out", "POSITIONAL_OR_KEYWORD": "", "KEYWORD_ONLY": ""}
    return [
        Declared(
            name,
            hints.get(name),
            REQUIRED if each.default is each.empty else each.default,
            each.kind is each.KEYWORD_ONLY,
            ways_out.get(each.kind.name, "for many values, declare a list"),
        )
        for name, each in inspect.signature(subject).parameters.items()
    ]


def docstring_of(function: Callable[..., Any]) -> str:
    """Without its indentation. A method that has none inherits one."""
    if _is_plain(function) and function.__doc__:
        return unindented(function.__doc__)
    import inspect

    return inspect.getdoc(function) or ""


def unindented(docstring: str) -> str:
    """The text as `inspect.cleandoc` gives it."""
    first, *rest = docstring.expandtabs().split("\n")
    margin = min((len(line) - len(line.lstrip()) for line in rest if line.strip()), default=0)
    return "\n".join([first.lstrip(), *(line[margin:] for line in rest)]).strip("\n")


def _is_plain(subject: object) -> TypeGuard[types.FunctionType]:
    """Whether it is a function that no decorator has marked, and all of whose parameters can be passed by name."""
    if not isinstance(subject, types.FunctionType) or vars(subject):
        return False
    return not subject.__code__.co_posonlyargcount and not subject.__code__.co_flags & _TAKES_ANY_NUMBER


def _plain_parameters(function: types.FunctionType, hints: dict[str, Any]) -> list[Declared]:
    code = function.__code__
    names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    placed = names[: code.co_argcount]
    defaults = dict(zip(reversed(placed), reversed(function.__defaults__ or ()), strict=False))
    defaults |= function.__kwdefaults__ or {}
    return [Declared(name, hints.get(name), defaults.get(name, REQUIRED), name not in placed) for name in names]


def _own_fields(cls: type[Frozen], hints: dict[str, Any]) -> list[Declared]:
    return [
        Declared(each.alias, hints[name], None if each.factory else each.default, each.kw_only)
        for name, each in cls.fields.items()
    ]


def _attrs_fields(cls: Any, hints: dict[str, Any]) -> list[Declared]:
    import attrs  # Whoever has made the class has imported it.

    def default_of(field: attrs.Attribute[Any]) -> Any:
        if field.default is attrs.NOTHING:
            return REQUIRED
        return None if hasattr(field.default, "factory") else field.default

    fields: list[attrs.Attribute[Any]] = [each for each in attrs.fields(cls) if each.init]
    return [
        Declared(each.alias or each.name, hints.get(each.name, each.type), default_of(each), each.kw_only)
        for each in fields
    ]


def _hints_of(subject: Callable[..., Any]) -> dict[str, Any]:
    """The return type is left alone, since that may be imported only for type checkers."""
    if isinstance(subject, type):
        return typing.get_type_hints(subject, include_extras=True)
    wanted = {name: each for name, each in subject.__annotations__.items() if name not in ("self", "return")}
    parameters_alone = types.SimpleNamespace(__annotations__=wanted)
    return typing.get_type_hints(parameters_alone, _undecorated(subject).__globals__, include_extras=True)


def _undecorated(function: Any) -> Any:
    return _undecorated(function.__wrapped__) if hasattr(function, "__wrapped__") else function
