"""Users' JMESPath expressions, which must not be able to hang us or fill the memory."""

from __future__ import annotations

import decimal
import math
import re
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any, final

import jmespath
from jmespath.exceptions import JMESPathError
from jmespath.functions import Functions, signature
from jmespath.visitor import Options, TreeInterpreter

from ..._base.constants import LONGEST_PATTERN
from ..._base.errors import UsageError, message, option
from ..._base.text import mend_surrogates
from .._values.pattern import SECONDS_A_SEARCH
from .json import DECIMAL_TYPES, EXACT_DECODER, LARGEST_QUERIED_BYTES, Json, dump_exact_json, exact_number
from .kinds import as_data
from .trees.formats import find_document, read_tree

_DIGITS_OF_A_MEAN = 28
_LARGEST_ROUNDED = decimal.Decimal("1e4000")
_DECIMAL_NAMES = tuple(each.__name__ for each in DECIMAL_TYPES)

_LARGEST_RESULT = 2 * LARGEST_QUERIED_BYTES
_MOST_ITEMS = LARGEST_QUERIED_BYTES // 2
_DIGITS_OF_A_SUM = 1000
_NUMBER = r"-?[0-9]+(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?"


@final
class JsonQuery:
    """A JMESPath expression that is evaluated for a limited time."""

    LARGEST_BYTES = LARGEST_QUERIED_BYTES
    """The most that should be queried, since a parsed document takes about ten times its size in memory."""

    def __init__(self, source: str) -> None:
        if len(source) > LONGEST_PATTERN:
            raise UsageError(f"a query has at most {LONGEST_PATTERN} characters, not {len(source)}")
        self._brief = repr(source[:40])
        try:
            # The library reads a literal's numbers as floats, which would equal none of a document's.
            self._numbers = {float(text): exact_number(text) for text in re.findall(_NUMBER, _literals_in(source))}
            self._tree = jmespath.compile(source).parsed
        except (ValueError, RecursionError) as error:
            cause = str(error).partition("\n")[0].removesuffix(", for expression:").rstrip(":")
            raise UsageError(f"bad query {self._brief}: {cause}; write JMESPath, such as items[0].name") from None

    def answer(self, text: str) -> str:
        """The result as JSON with a line for each member or, if it is a string, as it is.

        Several documents, such as JSON Lines, are queried as one array. Raises `UsageError` with the cause.
        """
        root = _document_in(as_data(text).removesuffix("\n"))
        allowance = _Allowance(SECONDS_A_SEARCH * max(1, len(text) / (1 << 20)))
        try:
            with decimal.localcontext(prec=_DIGITS_OF_A_SUM):
                interpreter = _Interpreter(allowance, self._numbers)
                result = interpreter.visit(self._tree, root)
            allowance.check_size(result)
            return mend_surrogates("".join(_lines(result)))
        except (JMESPathError, ValueError, TypeError, ArithmeticError, RecursionError) as error:
            # The library's own message would quote the whole value.
            cause = f"{name}() cannot take that" if (name := getattr(error, "function_name", "")) else str(error)[:200]
            raise UsageError(f"query {self._brief} failed: {cause}") from None


def _document_in(text: str) -> Json:
    if not (place := find_document(text)):
        cause = "it is not JSON, YAML, XML, HTML or a tree"
    else:
        try:
            return read_tree(text, place).root
        except ValueError as error:
            cause = f"it is not {'a ' * place.format.islower()}{place.format} that can be queried ({str(error)[:200]})"
    raise UsageError(message(f"{cause}; search it with ", option("grep")))


def _literals_in(source: str) -> str:
    return " ".join(source.split("`")[1::2])


def _lines(result: Json) -> Iterator[str]:
    if isinstance(result, str):
        yield result.removesuffix("\n") + "\n"
    elif isinstance(result, list) and result:
        yield "[\n" + ",\n".join(map(_spelled, result)) + "\n]\n"
    elif isinstance(result, dict) and result:
        yield "{\n" + ",\n".join(f"{_spelled(key)}: {_spelled(value)}" for key, value in result.items()) + "\n}\n"
    else:
        yield _spelled(result) + "\n"


def _spelled(value: Json) -> str:
    return dump_exact_json(value, ensure_ascii=False)


class _Allowance:
    """The limits on one query's time and on the size of what it makes. Each check raises `ValueError`."""

    def __init__(self, seconds: float) -> None:
        self._deadline = time.monotonic() + seconds

    def check_time(self) -> None:
        if time.monotonic() > self._deadline:
            raise ValueError("it takes too long; narrow it")

    def check_size(self, value: Json, copies: int = 1) -> None:
        """An expression can put a value in a result any number of times at no cost, until that is spelled out."""
        left, waiting = _LARGEST_RESULT // max(1, copies), [value]
        while waiting:
            value = waiting.pop()
            left -= len(value) + 1 if isinstance(value, str) else 1
            if isinstance(value, dict | list):
                self.check_time()
                waiting += [*value, *value.values()] if isinstance(value, dict) else value
            if left < len(waiting):
                raise ValueError(f"its result is over {_LARGEST_RESULT} bytes; narrow it")


class _Interpreter(TreeInterpreter):
    def __init__(self, allowance: _Allowance, numbers: Mapping[float, decimal.Decimal]) -> None:
        """`numbers` gives those in the expression as they were written."""
        super().__init__(Options(custom_functions=_Functions(allowance)))
        self._allowance = allowance
        self._numbers = numbers

    def visit_literal(self, node: Any, value: Any) -> Any:
        return node["value"] if node.get("is_worked_out") else self._as_written(node["value"])

    def _as_written(self, value: Json) -> Json:
        if isinstance(value, list):
            return list(map(self._as_written, value))
        if isinstance(value, dict):
            return {key: self._as_written(each) for key, each in value.items()}
        return self._numbers.get(value, value) if isinstance(value, float) else value

    def visit(self, node: Any, *args: Any, **kwargs: Any) -> Any:
        self._allowance.check_time()
        return super().visit(node, *args, **kwargs)

    def visit_flatten(self, node: Any, value: Any) -> Any:
        base: Json = self.visit(node["children"][0], value)
        if isinstance(base, list) and sum(len(each) for each in base if isinstance(each, list)) > _MOST_ITEMS:
            raise ValueError(f"it makes a list of over {_MOST_ITEMS} items; narrow it")
        return super().visit_flatten(_with_values(node, [base]), value)

    def visit_comparator(self, node: Any, value: Any) -> Any:
        sides: list[Json] = [self.visit(child, value) for child in node["children"]]
        if all(isinstance(side, dict | list) for side in sides):  # Python would compare them without a pause.
            self._allowance.check_size(sides)
        return super().visit_comparator(_with_values(node, sides), value)


def _with_values(node: Any, values: list[Json]) -> Any:
    """The same operation, on operands that have been worked out already."""
    return node | {"children": [{"type": "literal", "value": value, "is_worked_out": True} for value in values]}


class _Functions(Functions):
    """JMESPath's functions, within an allowance and for decimals too. The library knows only ints and floats."""

    def __init__(self, allowance: _Allowance) -> None:
        self._allowance = allowance

    def call_function(self, function_name: str, resolved_args: Any) -> Any:
        if function_name in ("to_string", "join", "contains"):
            self._allowance.check_size(resolved_args)
        if function_name == "join" and len(resolved_args) == 2 and isinstance(resolved_args[1], list):
            self._allowance.check_size(resolved_args[0], copies=len(resolved_args[1]))
        return super().call_function(function_name, resolved_args)

    # The library checks arguments by the names of their types, in the next two methods.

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
