"""Reading parameters from a signature or an attrs class, and finding what is wrong with them."""

from __future__ import annotations

import collections.abc
import enum
import inspect
import itertools
import types
import typing
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any

import attrs

from .marks import Option, Positional
from .parameter import Parameter

_PLAIN_TYPES = (str, int, float, bool, Path)
_PLAIN_DEFAULTS = (*_PLAIN_TYPES, enum.Enum, list, tuple, types.NoneType)
_CONTAINERS: dict[object, type] = {list: list, tuple: tuple, collections.abc.Sequence: tuple}
_TOOL_KEYS = ("args", "stdin")
_ABSENT = inspect.Parameter.empty


def parameters_of(declared: Callable[..., Any], skipped: Collection[str] = ()) -> list[Parameter]:
    """Raises `NameError` for an annotation that cannot be resolved, and `TypeError` for `*args` and `**kwargs`."""
    hints = hints_of(declared)
    if isinstance(declared, type) and attrs.has(declared):
        fields: Sequence[attrs.Attribute[Any]] = attrs.fields(declared)
        return [
            _parameter(field.alias or field.name, hints.get(field.name, field.type), _default_of(field), field.kw_only)
            for field in fields
            if field.init
        ]
    found: list[Parameter] = []
    for name, each in inspect.signature(declared).parameters.items():
        if name in skipped:
            continue
        if each.kind not in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY):
            way_out = "take the / out" if each.kind is each.POSITIONAL_ONLY else "for many values, declare a list"
            raise TypeError(f"{name} cannot be passed by name; {way_out}")
        found.append(_parameter(name, hints.get(name), each.default, each.kind is each.KEYWORD_ONLY))
    return found


def hints_of(declared: Callable[..., Any]) -> dict[str, Any]:
    """The types of its parameters. Its return type is left alone, since that may be imported only for type checkers."""
    if isinstance(declared, type):
        return typing.get_type_hints(declared, include_extras=True)
    wanted = {name: each for name, each in declared.__annotations__.items() if name not in ("self", "return")}
    parameters_alone = types.SimpleNamespace(__annotations__=wanted)
    return typing.get_type_hints(parameters_alone, inspect.unwrap(declared).__globals__, include_extras=True)


def _default_of(field: attrs.Attribute[Any]) -> Any:
    if field.default is attrs.NOTHING:
        return _ABSENT
    return None if hasattr(field.default, "factory") else field.default


def _parameter(name: str, annotation: Any, default: Any, is_keyword_only: bool) -> Parameter:
    required = default is _ABSENT
    if annotation is None:
        annotation = str if required or default is None else default.__class__
    item_type, notes = _unwrapped(Path if annotation is type(Path()) else annotation)
    container = _CONTAINERS.get(typing.get_origin(item_type) or item_type)
    items = typing.get_args(item_type) or (str, ...)
    if container and (typing.get_origin(item_type) is not tuple or items[1:] == (...,)):
        item_type, notes_on_items = _unwrapped(items[0])
        notes += notes_on_items
    mark = next((note for note in notes if isinstance(note, Option | Positional)), None)
    if mark is None:
        help_text = next((note for note in notes if isinstance(note, str)), "")
        mark = Positional(help_text) if required and not is_keyword_only else Option(help_text)
    return Parameter(name, mark, item_type, container, None if required else default, required)


def _unwrapped(annotation: Any) -> tuple[Any, list[Any]]:
    """The type without `Annotated`, `NewType` and `| None`, and the notes that `Annotated` had."""
    origin, parts = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is Annotated:
        bare, notes = _unwrapped(parts[0])
        return bare, [*notes, *parts[1:]]
    if origin in (typing.Union, types.UnionType) and len(parts) == 2 and types.NoneType in parts:
        return _unwrapped(next(part for part in parts if part is not types.NoneType))
    return _unwrapped(annotation.__supertype__) if isinstance(annotation, typing.NewType) else (annotation, [])


def faults_of(parameters: Sequence[Parameter]) -> Iterator[str]:
    for parameter in parameters:
        yield from (f"{parameter.name} {fault}" for fault in _own_faults(parameter))
    flags = [flag for parameter in parameters for flag in parameter.flags]
    yield from (f"the flag {flag} is declared twice" for flag in dict.fromkeys(flags) if flags.count(flag) > 1)
    if sum(parameter.after_dashes for parameter in parameters) > 1:
        yield "only one argument can take what follows --"
    placed = [parameter for parameter in parameters if parameter.is_placed]
    for earlier, later in itertools.pairwise(placed):
        if earlier.container or earlier.joins_words:
            yield f"{earlier.name} takes all the remaining words, so {later.name} cannot follow it"
        elif later.required and not earlier.required:
            yield f"{later.name} is required, so it cannot follow {earlier.name}, which is not"


def _own_faults(parameter: Parameter) -> Iterator[str]:
    if not (parameter.item_type in _PLAIN_TYPES or parameter.choices or parameter.mark.parse):
        yield (
            f"has the type {parameter.item_type!r}, which no word can spell; give its Option or Positional a parse,"
            " or for a group of arguments use an attrs class as the only parameter"
        )
    elif not isinstance(parameter.default, _PLAIN_DEFAULTS) and not parameter.mark.parse:
        yield f"has a default of type {type(parameter.default).__name__}; describe it as Annotated[TYPE, Option(...)]"
    if parameter.is_switch and (parameter.required or parameter.container or not parameter.flags):
        yield "is a bool, so it must be a single option with a default"
    if parameter.after_dashes and not parameter.container:
        yield "takes what follows --, so it must be a list"
    if parameter.key in _TOOL_KEYS:
        yield "has a name that every tool call may use for itself; rename it"
    for flag in parameter.flags:
        if not _is_a_flag(flag):
            yield f"has the flag {flag!r}, which is neither like -x nor like --name"


def _is_a_flag(flag: str) -> bool:
    name = flag.lstrip("-")
    spellings = (f"-{name}", f"--{name}") if len(name) == 1 else (f"--{name}",)
    return flag in spellings and name.replace("-", "").replace("_", "").isalnum()
