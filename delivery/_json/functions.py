"""JMESPath's functions, for documents whose numbers are decimals. The library knows only ints and floats."""

from __future__ import annotations

import decimal
import math
from collections.abc import Callable
from typing import Any

from jmespath.functions import Functions, signature

from .parsing import DECIMAL_TYPES, EXACT_DECODER, Json, dump_exact_json

_DIGITS_OF_A_MEAN = 28
_LARGEST_ROUNDED = decimal.Decimal("1e4000")
_DECIMAL_NAMES = tuple(each.__name__ for each in DECIMAL_TYPES)


class ExactFunctions(Functions):
    # The library checks arguments by the names of their types, in these two methods.

    def _get_allowed_pytypes(self, types: list[str]) -> Any:
        def with_decimals(names: Any) -> Any:
            return (*names, *_DECIMAL_NAMES) if "float" in names else names

        names, names_of_items = super()._get_allowed_pytypes(types)  # pyright: ignore
        return with_decimals(names), list(map(with_decimals, names_of_items))  # pyright: ignore

    def _convert_to_jmespath_type(self, pyobject: str) -> Any:
        return super()._convert_to_jmespath_type("float" if pyobject in _DECIMAL_NAMES else pyobject)  # pyright: ignore

    @signature({"types": []})
    def _func_type(self, value: Json) -> str:
        return self._convert_to_jmespath_type(type(value).__name__)

    @signature({"types": []})
    def _func_to_string(self, value: Json) -> str:
        return value if isinstance(value, str) else dump_exact_json(value, separators=(",", ":"))

    @signature({"types": []})
    def _func_to_number(self, value: Json) -> Json:
        if isinstance(value, str):
            try:
                value = int(value) if value.isdecimal() else EXACT_DECODER.decode(value)
            except ValueError:
                return None
        return value if self._func_type(value) == "number" else None

    @signature({"types": ["array-number"]})
    def _func_avg(self, numbers: list[decimal.Decimal | int]) -> Json:
        return decimal.Context(_DIGITS_OF_A_MEAN).divide(sum(numbers), len(numbers)) if numbers else None

    @signature({"types": ["number"]})
    def _func_ceil(self, number: decimal.Decimal) -> Json:
        return _rounded(number, math.ceil)

    @signature({"types": ["number"]})
    def _func_floor(self, number: decimal.Decimal) -> Json:
        return _rounded(number, math.floor)


def _rounded(number: decimal.Decimal, rounding: Callable[[decimal.Decimal], int]) -> int:
    if not -_LARGEST_ROUNDED < number < _LARGEST_ROUNDED:  # `1e999999999` would fill the memory as an int.
        raise ValueError("a number is too large to round")
    return rounding(number)
