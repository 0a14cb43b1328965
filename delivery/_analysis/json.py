"""From text to JSON values and back, with each number as it was written."""

from __future__ import annotations

import decimal
import json
import re
from typing import Any, TypeAlias

Json: TypeAlias = "dict[str, Json] | list[Json] | str | float | decimal.Decimal | bool | None"

LARGEST_QUERIED_BYTES = 32 << 20
"""A parsed document takes about ten times its size in memory."""

_SPACE = re.compile(r"\s*")
_OPENING = re.compile(r"""(?m)^(?:\{\s*["}]|\[\s*(?:[\[{]\s*["\[{}\]0-9]|"|-?[0-9.]+(?:,|$)))""")
"""Unlike `[INFO]`, `[1/9]` or `{name}`."""
_MOST_BROKEN = 100
"""Each error takes time in step with all the text before it."""
_LONGEST_INT = 4000
"""Python refuses to convert much longer ones."""


class _Spelled(decimal.Decimal):
    """A number that `Decimal` would spell in another way, such as `1e5`."""

    __slots__ = ("text",)
    text: str

    def __str__(self) -> str:
        return self.text


DECIMAL_TYPES = (decimal.Decimal, _Spelled)


def exact_number(text: str) -> decimal.Decimal:
    """A `Decimal` that `str` spells as `text`."""
    try:
        number = decimal.Decimal(text)
    except decimal.InvalidOperation:
        raise ValueError(f"{text[:40]!r} is not a number that can be held") from None
    if str(number) != text:
        number = _Spelled(number)
        number.text = text
    return number


def _exact_integer(text: str) -> int | decimal.Decimal:
    return exact_number(text) if text == "-0" or len(text) > _LONGEST_INT else int(text)


EXACT_DECODER = json.JSONDecoder(parse_float=exact_number, parse_int=_exact_integer, strict=False)


def load_exact_json(text: str) -> Any:
    """As `json.loads`, but with a `Decimal` for each number that a float or an int would round or spell anew."""
    return json.loads(text, parse_float=exact_number, parse_int=_exact_integer)


def dump_exact_json(value: object, **options: Any) -> str:
    """As `json.dumps`, but it writes the numbers from `load_exact_json` as they were."""
    import simplejson  # Not at the top: a view would pay for it. Python's own encoder cannot write a `Decimal`.

    return simplejson.dumps(value, allow_nan=True, namedtuple_as_object=False, encoding=None, **options)


def documents(text: str, decoder: json.JSONDecoder) -> list[Json]:
    """The values that follow one another in `text`. Raises `ValueError` if it holds anything else."""
    values: list[Json] = []
    position = _after_space(text, text.startswith("\ufeff"))
    while position < len(text):
        try:
            value, end = decoder.raw_decode(text, position)
        except RecursionError:
            raise ValueError("it is nested too deeply") from None
        values.append(value)
        position = _after_space(text, end)
    return values


def is_json(text: str) -> bool:
    """Whether it is one or more documents, and nothing else."""
    try:
        return bool(documents(text, json.JSONDecoder(parse_int=str, parse_float=str, strict=False)))
    except ValueError:
        return False


def place_of_json(text: str) -> tuple[int, int]:
    """Where the longest run of objects and arrays begins and ends among other lines. Each of them begins a line.

    It is empty if a broken document is longer, since what was found may then be a mere item of that.
    """
    decoder, longest, run = json.JSONDecoder(strict=False), (0, 0), (0, 0)
    position, broken = 0, list[int]()
    while (match := _OPENING.search(text, position)) and len(broken) < _MOST_BROKEN:
        start = match.start()
        try:
            position = decoder.raw_decode(text, start)[1]
        except (ValueError, RecursionError) as error:
            position = max(getattr(error, "pos", len(text)), start + 1)
            broken.append(position - start)
            if text.startswith("[", start):  # The further items of an array may begin lines too.
                return 0, 0
            continue
        run = (run[0] if run[1] and _after_space(text, run[1]) == start else start), position
        longest = max(longest, run, key=lambda place: place[1] - place[0])
    return longest if longest[1] - longest[0] > max(broken, default=0) and not match else (0, 0)


def _after_space(text: str, position: int) -> int:
    space = _SPACE.match(text, position)
    return space.end() if space else position
