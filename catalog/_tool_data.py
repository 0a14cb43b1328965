"""Arguments as a model gives them to a tool: their JSON Schema, and structuring them strictly."""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, cast

from ._parameters import Parameter
from ._words import BadArguments, check_presence, is_given

if TYPE_CHECKING:
    from cattrs import Converter

_JSON_TYPES: dict[type, str] = {str: "string", int: "integer", float: "number", bool: "boolean"}


def schema_of(parameter: Parameter) -> dict[str, Any]:
    schema: dict[str, Any] = {"type": _JSON_TYPES[_json_type(parameter)]}
    if parameter.choices:
        schema["enum"] = [_as_json(parameter, choice) for choice in parameter.choices.values()]
    bounds = {"minimum": parameter.mark.minimum, "maximum": parameter.mark.maximum}
    schema |= {name: bound for name, bound in bounds.items() if math.isfinite(bound)}
    if parameter.container:
        schema = {"type": "array", "items": schema}
    elif parameter.default not in (None, "", False, math.inf, -math.inf):
        schema["default"] = _as_json(parameter, parameter.default)
    # Printed commands use flags, so a model must be able to tell which field each of them is.
    has_plain_flag = not parameter.flags or parameter.flags[0] == parameter.plain_flag
    description = parameter.mark.help if has_plain_flag else f"{parameter.mark.help} ({parameter.flags[0]})".strip()
    return schema | {"description": description} if description else schema


def structure(data: Mapping[str, Any], parameters: Sequence[Parameter]) -> dict[str, Any]:
    """The values that are given, by their names in Python. A null is left out. Raises `BadArguments`."""
    by_key = {parameter.key: parameter for parameter in parameters}
    if unknown := data.keys() - by_key.keys():
        known = f"it takes {', '.join(by_key)}" if by_key else "it takes none"
        raise BadArguments(f"unknown argument {min(map(str, unknown))[:40]!r}; {known}")
    values = {by_key[key]: _value(by_key[key], value) for key, value in data.items() if value is not None}
    given = [parameter for parameter, value in values.items() if is_given(parameter, value)]
    check_presence(given, parameters, by_key=True)
    return {parameter.name: values[parameter] for parameter in given}


def unstructure(values: Mapping[str, Any], parameters: Sequence[Parameter]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for parameter in parameters:
        if (value := values.get(parameter.name)) is not None:
            as_json = functools.partial(_as_json, parameter)
            fields[parameter.key] = list(map(as_json, value)) if parameter.container else as_json(value)
    return fields


def _value(parameter: Parameter, data: object) -> Any:
    wanted = _json_type(parameter)
    try:
        listed = cast("list[object]", _converter().structure(data, list)) if parameter.container else [data]
        items: list[Any] = [_converter().structure(item, wanted) for item in listed]
    except TypeError:
        kind = f"array of {_JSON_TYPES[wanted]}s" if parameter.container else _JSON_TYPES[wanted]
        raise BadArguments(f"{parameter.key}: it must be a JSON {kind}, not {data!r:.40}") from None
    if parameter.is_switch:
        return items[0]
    try:
        values = [parameter.value_of(str(item)) for item in items]
    except ValueError as error:
        raise BadArguments(f"{parameter.key}: {error}") from None
    return parameter.container(values) if parameter.container else values[0]


def _json_type(parameter: Parameter) -> type:
    if parameter.choices:
        return int if all(type(choice) is int for choice in parameter.choices.values()) else str
    return parameter.item_type if parameter.item_type in _JSON_TYPES and not parameter.mark.parse else str


def _as_json(parameter: Parameter, value: Any) -> object:
    return value if parameter.is_switch else _json_type(parameter)(parameter.word_of(value))


@functools.cache
def _converter() -> Converter:
    """A converter that coerces nothing. By default `"false"` would be true, and `"ls"` a list of two letters."""
    from cattrs import Converter

    def exactly(value: Any, wanted: type) -> object:
        # JSON has one kind of number, so 3 is a float and 3.0 an integer.
        if (wanted, type(value)) == (int, float) and value.is_integer():
            return int(value)
        if type(value) is not wanted and (wanted, type(value)) != (float, int):
            raise TypeError
        return value

    converter = Converter(detailed_validation=False)
    for plain in (*_JSON_TYPES, list):
        converter.register_structure_hook(plain, exactly)
    return converter
