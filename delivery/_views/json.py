"""Parsing and showing JSON: its shape, the first items of each array, and the items that are unlike the rest."""

import functools
import heapq
import itertools
import json
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeGuard

from ..._base.text import mend_surrogates, plural
from .._analysis.cues import ERROR
from .._analysis.json import LARGEST_QUERIED_BYTES, Json, documents
from .._analysis.transcript import Transcript
from .._analysis.unusual import Oddity, batches, odd_rows, oddest_first
from .._values.follow_up import FollowUp
from .document import DocumentView
from .excerpt import Draft, Pointer, read_of, shorten
from .registry import DefaultExcerpter, parse
from .sheet import Sheet
from .taking import best_answers

_JsonKey = str | int
_JsonPath = tuple[_JsonKey, ...]

_WIDTH = 200
"""A value that is spelled in so many characters is shown whole, on one line."""

_MOST_PARTS = 500_000
"""The most commas, colons and opening brackets that are parsed. Each stands for up to 150 bytes of memory."""
_TRIED_FIELDS = 8
_LEADING_FIELDS = 2
_SHORT_FIELD = 60
_BASE64 = (
    r"(data:[\w/+.-]+;base64,|(?=.{0,200}[G-Z])(?=.{0,200}[g-z])(?=.{0,200}[0-9]))"
    r"([A-Za-z0-9+/]{60}[A-Za-z0-9+/\r\n]*+|[A-Za-z0-9_-]{60,}+)=*\s*"
)
_LONE_SURROGATE = "[\ud800-\udfff]"
_ENCODER = json.JSONEncoder(ensure_ascii=False)

# The order in which the parts of a document are shown.
_KEYS_A_LEVEL = 40
"""So many keys of a record are worth as much as going one level deeper. An object with more is a collection."""
_FIRST_ITEM_LEVELS = 0.3
_QUIET_TEXT_LEVELS = 4
_DEEPEST = 40
_COLUMN_DEPTH = 3
_MOST_COLUMNS = 80
_MOST_TRIED_COLUMNS = 400
_MOST_CELLS = 100
_MOST_ANSWERS = 20
_MOST_SEARCHED = 50_000

# Layout.
_MOST_POINTERS = 4
_LONGEST_QUERY = 120

# Excerpts of long strings.
_LOG_SHARE = 0.35
_TEXT_SHARE = 0.1
_MOST_TEXT_SHARE = 0.75


class JsonView:
    def suits(self, sheet: Sheet, transcript: Transcript) -> bool:
        return isinstance(transcript.parsed, _Documents)

    def show(self, sheet: Sheet, transcript: Transcript, share: float) -> None:
        assert isinstance(transcript.parsed, _Documents)
        if not _arrange(sheet, transcript, transcript.parsed.values, share):
            DocumentView().show(sheet, transcript, share)


def _arrange(sheet: Sheet, transcript: Transcript, values: list[Json], share: float) -> bool:
    is_a_sequence = len(values) > 1
    root = values if is_a_sequence else values[0]
    steps = _best_first(root, sheet.intent, int(share / 3) + 1)
    fewest = min(2, len(steps))  # The first step only says that the document exists.
    can_query = transcript.size <= LARGEST_QUERIED_BYTES and transcript.can_query

    has_one_on_each_line = len(values) == len(transcript) and all(line.strip() for line in transcript.lines)

    @functools.cache
    def excerpt_of(text: str) -> list[str]:
        least = _LOG_SHARE if _has_errors(text) else _TEXT_SHARE
        return _excerpt(sheet, text, share * max(least, _MOST_TEXT_SHARE * len(text) / transcript.size))

    @functools.cache
    def line_of(item: int) -> str:
        return _on_one_line(values[item]) or ""

    def draft(count: int) -> Draft:
        taken = steps[: fewest + count]
        rows = _Layout(taken, excerpt_of, read_of(transcript), can_query).rows(root, is_a_sequence)
        shown: list[int] = []
        if is_a_sequence and has_one_on_each_line:
            items = (step.path[0] for step in taken if len(step.path) == 1)
            shown = [item for item in items if isinstance(item, int) and line_of(item)]
        # A line that is cut is always longer than this, which is much quicker to see.
        cuts_lines = any(_is_cut(values[item]) for item in shown if len(line_of(item)) > _WIDTH)
        return Draft(rows, shown, "JSON, reformatted", cuts_lines=cuts_lines)

    return sheet.arrange(transcript, draft, len(steps) - fewest, share)


def _excerpt(sheet: Sheet, text: str, room: float) -> list[str]:
    nested = sheet.nested(mend_surrogates(text), room)
    for transcript in nested.transcripts:
        if transcript.kind != "json":  # No query reaches into a string.
            parse(transcript, [""])
    DefaultExcerpter().choose(nested)
    return nested.render().stdout.removesuffix("\n").split("\n")


class _Number(str):
    """A number as it was written, so that none is rounded."""

    __slots__ = ()


class _Documents(NamedTuple):
    values: list[Json]
    """One document, or those of a sequence such as JSON Lines."""


def read_json(transcript: Transcript, command: str) -> _Documents | None:
    """`None` unless all of the stream is JSON, of which nothing would be lost."""
    if not transcript.is_complete or sum(map(transcript.text.count, ",:[{")) > _MOST_PARTS:
        return None
    try:
        values = documents(transcript.text, _DECODER)
    except ValueError:
        return None
    return _Documents(values) if values else None


def _with_distinct_keys(pairs: list[tuple[str, Json]]) -> dict[str, Json]:
    if len(by_key := dict(pairs)) < len(pairs):
        raise ValueError("an object has a key twice")
    return by_key


_DECODER = json.JSONDecoder(
    object_pairs_hook=_with_distinct_keys, parse_float=_Number, parse_int=_Number, parse_constant=_Number, strict=False
)


def _members(value: Json) -> Iterable[tuple[_JsonKey, Json]]:
    if isinstance(value, dict):
        return value.items()
    return enumerate(value) if isinstance(value, list) else ()


def _member(value: Json, key: _JsonKey) -> Json:
    if isinstance(value, dict):
        return value[str(key)]
    assert isinstance(value, list)
    return value[int(key)]


def _leaves(value: Json, depth: int, path: _JsonPath = ()) -> Iterator[tuple[_JsonPath, Json]]:
    """The scalars and empty containers, and whatever lies `depth` levels down, each with its path."""
    if not depth or not value or not isinstance(value, dict | list):
        yield path, value
        return
    for key, inner in _members(value):
        yield from _leaves(inner, depth - 1, (*path, key))


def _on_one_line(value: Json, width: int = _WIDTH) -> str | None:
    """The value as one line of JSON, or `None` if that would be wider than `width`."""
    if isinstance(value, _Number):
        return shorten(value, _WIDTH).text
    if width < 0 or (isinstance(value, dict | list | str) and len(value) > width):
        return None
    if not isinstance(value, dict | list):
        return _quoted(value)
    parts: list[str] = []
    for key, inner in _members(value):
        label = _label_of(key)
        if (text := _on_one_line(inner, width - len(label) - 2)) is None:
            return None
        parts.append(label + text)
        width -= len(parts[-1]) + 2
    return ("{%s}" if isinstance(value, dict) else "[%s]") % ", ".join(parts)


def _is_cut(value: Json) -> bool:
    """Whether `_on_one_line` cuts a number in it, or the key of one."""
    if isinstance(value, _Number):
        return shorten(value, _WIDTH).is_cut
    return any(_is_cut(inner) or shorten(_quoted(key), _WIDTH).is_cut for key, inner in _members(value))


def _in_brief(value: Json) -> str:
    """What stands for a value that is too wide for a line."""
    if isinstance(value, dict):
        fields = [_label_of(key) + str(_on_one_line(value[key])) for key in _leading_keys(value)]
        if rest := len(value) - len(fields):
            fields.append(f"... {plural(rest, 'more key' if fields else 'key')}")
        return "{" + ", ".join(fields) + "}"
    if isinstance(value, list):
        return f"[... {plural(len(value), 'item')}]"
    if not isinstance(value, str):
        return _quoted(value)
    if encoded := re.fullmatch(_BASE64, value):
        return f'"{encoded[1]}[... base64 of {len("".join(encoded[2].split())) * 3 // 4} bytes]"'
    return shorten(_quoted(value), _WIDTH // 2).text


def _leading_keys(value: Json) -> list[str]:
    """The keys of an object's first short fields, which mostly say which one it is."""
    fields = itertools.islice(value.items(), _TRIED_FIELDS) if isinstance(value, dict) else ()
    short = [key for key, inner in fields if isinstance(inner, str) and len(key + inner) <= _SHORT_FIELD]
    return short[:_LEADING_FIELDS]


def _is_long_text(value: Json) -> TypeGuard[str]:
    return type(value) is str and len(value) > _WIDTH and not re.fullmatch(_BASE64, value)


@functools.lru_cache(1024)
def _label_of(key: _JsonKey) -> str:
    return "" if isinstance(key, int) else f"{shorten(_quoted(key), _WIDTH).text}: "


def _quoted(value: Json) -> str:
    text = _ENCODER.encode(value)
    return text if text.isascii() else re.sub(_LONE_SURROGATE, lambda match: json.dumps(match[0])[1:-1], text)


def _query_of(path: _JsonPath) -> str:
    """The path in JMESPath. It is empty for the whole document."""

    def step(key: _JsonKey) -> str:
        if isinstance(key, int):
            return f"[{key}]"
        return f".{key}" if key.isascii() and key.isidentifier() else f".{json.dumps(key)}"

    return "".join(map(step, path)).removeprefix(".")


class _JsonStep(NamedTuple):
    path: _JsonPath
    opens_text: bool = False
    """Whether it shows an excerpt of the long string there. Otherwise it shows that the value exists."""


def _best_first(root: Json, intent: str, most: int) -> list[_JsonStep]:
    """Up to `most` steps. Each comes after those that show the way to it."""
    tickets = itertools.count()
    wanted = [
        *((position / _MOST_ANSWERS, step) for position, step in enumerate(_asked_for(root, intent))),
        (-1, _JsonStep(())),
    ]
    queue = sorted((level, next(tickets), step) for level, step in wanted)
    steps: dict[_JsonStep, None] = {}
    while queue and len(steps) < most:
        level, _, goal = heapq.heappop(queue)
        for step, value in _way_to(root, goal):
            if step not in steps:
                steps[step] = None
                for levels, following in () if step.opens_text else _beyond(step.path, value, most):
                    heapq.heappush(queue, (level + levels, next(tickets), following))
    return list(steps)


def _has_errors(text: str) -> bool:
    return text.count("\n") > 2 and any(ERROR.flags(text.lower()))


def _way_to(root: Json, goal: _JsonStep) -> Iterator[tuple[_JsonStep, Json]]:
    value = root
    for depth in range(len(goal.path) + 1):
        value = _member(value, goal.path[depth - 1]) if depth else value
        yield _JsonStep(goal.path[:depth]), value
        if _on_one_line(value) is not None:
            return
    yield goal, value


def _beyond(path: _JsonPath, value: Json, most: int) -> Iterator[tuple[float, _JsonStep]]:
    """The steps that may follow once a value is shown, each with how many levels later it comes."""
    if _is_long_text(value):
        yield 0.5 if _has_errors(value) else _QUIET_TEXT_LEVELS, _JsonStep(path, opens_text=True)
    if not isinstance(value, dict | list) or len(path) >= _DEEPEST or _on_one_line(value) is not None:
        return
    keys: Sequence[_JsonKey] = list(value) if isinstance(value, dict) else range(len(value))
    is_record = isinstance(value, dict) and len(keys) <= _KEYS_A_LEVEL
    # The first item of an array stands for them all, so its shape is worth more than any other's.
    field_levels = _FIRST_ITEM_LEVELS if {key for key in path if isinstance(key, int)} == {0} else 1
    for rank, key in enumerate(keys[:most]):
        is_field = is_record or (isinstance(value, dict) and not isinstance(_member(value, key), dict))
        levels = field_levels + rank / _KEYS_A_LEVEL if is_field else 0.2 + 2 * math.log2(1 + rank)
        yield levels, _JsonStep((*path, key))
    if not is_record:
        for position, (turn, inner) in enumerate(itertools.islice(_unusual(value, keys), most)):
            levels, item = 1 + math.log2(1 + position) + turn, inner[0]
            for key in _leading_keys(_member(value, item)):
                yield levels, _JsonStep((*path, item, key))
            yield levels, _JsonStep((*path, *inner))


def _unusual(collection: Json, keys: Sequence[_JsonKey]) -> Iterator[tuple[int, _JsonPath]]:
    """For each item unlike the rest, how many earlier ones are odd in the same way, and the path to what is odd."""
    found: list[Oddity[_JsonPath]] = []
    for rows in batches(range(len(keys))):
        cells: dict[_JsonPath, dict[int, str]] = defaultdict(dict)
        for row in rows:
            for column, text in itertools.islice(_cells(_member(collection, keys[row]), ()), _MOST_CELLS):
                if column in cells or len(cells) < _MOST_TRIED_COLUMNS:
                    cells[column][row] = text
        shallowest = sorted(cells, key=len)[:_MOST_COLUMNS]
        for oddity in odd_rows(rows, {column: [cells[column].get(row, "") for row in rows] for column in shallowest}):
            found.append(oddity if oddity.row in cells[oddity.column] else oddity._replace(column=()))
    for oddity in oddest_first(found):
        yield oddity.turn, (keys[oddity.row], *oddity.column)


def _cells(item: Json, path: _JsonPath) -> Iterator[tuple[_JsonPath, str]]:
    """An item as a table's row. An array counts by its length."""
    if not isinstance(item, dict):
        yield path, str(len(item)) if isinstance(item, list) else "null" if item is None else str(item)
    elif len(path) < _COLUMN_DEPTH:
        for key, inner in item.items():
            if isinstance(inner, str):  # Most are, and a call for each would double the time.
                yield (*path, key), inner
            else:
                yield from _cells(inner, (*path, key))


def _asked_for(root: Json, intent: str) -> Iterator[_JsonStep]:
    found = list(itertools.islice(_leaves(root, _DEEPEST), _MOST_SEARCHED)) if intent else []
    pieces = [" ".join(map(str, [*path[-2:], value])) for path, value in found]
    for position in best_answers(intent, pieces)[:_MOST_ANSWERS]:
        path, value = found[position]
        yield _JsonStep(path, _is_long_text(value))


class _Layout:
    """Lays out the parts of a document that are shown, with a marker for the rest of each array and object."""

    def __init__(
        self, steps: Sequence[_JsonStep], excerpt_of: Callable[[str], list[str]], read: FollowUp, can_query: bool
    ) -> None:
        self._read = read
        self._excerpt_of = excerpt_of
        self._texts = {step.path for step in steps if step.opens_text}
        self._keys: dict[_JsonPath, set[_JsonKey]] = defaultdict(set)
        for path in (step.path for step in steps if step.path):
            self._keys[path[:-1]].add(path[-1])
        self._can_query = can_query

    def rows(self, root: Json, is_a_sequence: bool) -> list[str | Pointer]:
        """The documents of a sequence, such as JSON Lines, have no brackets around them."""
        rows = list(self._inside((), root, "", "") if is_a_sequence else self._value((), root, "", ""))
        pointers = [row for row in rows if isinstance(row, Pointer)]
        # A command is long, and a few teach the reader to write the others.
        kept = sorted(pointers, key=_length)[: _MOST_POINTERS if self._can_query else 0]
        return [
            row if isinstance(row, str) or (row in kept and _length(row) <= _LONGEST_QUERY) else f"[... {row.text}]"
            for row in rows
        ]

    def _value(self, path: _JsonPath, value: Json, indent: str, comma: str) -> Iterator[str | Pointer]:
        start = indent + (_label_of(path[-1]) if path else "")
        if (text := _on_one_line(value)) is not None:
            yield start + text + comma
        elif path in self._texts and isinstance(value, str):
            yield f'{start}"""'
            yield from self._excerpt_of(value)
            yield f'{indent}"""{comma}'
            lines = value.removesuffix("\n").count("\n") + 1
            yield self._pointer(f"that text has {plural(lines, 'line')}", _query_of(path) or "@")
        elif path not in self._keys:
            yield start + _in_brief(value) + comma
        else:
            opener, closer = "{}" if isinstance(value, dict) else "[]"
            yield start + opener
            yield from self._inside(path, value, f"{indent} ", ",")
            yield indent + closer + comma

    def _inside(self, path: _JsonPath, container: Json, indent: str, comma: str) -> Iterator[str | Pointer]:
        assert isinstance(container, dict | list)
        wanted = self._keys.get(path, set())
        keys = (
            sorted(wanted, key=int)
            if isinstance(container, list)
            else [key for key, _ in _members(container) if key in wanted]
        )
        rest = len(container) - len(keys)
        for position, key in enumerate(keys):
            if isinstance(key, int) and key and key - 1 not in wanted:
                yield f"{indent}[... skipping to item {key}]"
            is_last = position == len(keys) - 1 and not rest
            yield from self._value((*path, key), _member(container, key), indent, "" if is_last else comma)
        if rest and isinstance(container, list):
            first = next(index for index in range(len(container)) if index not in wanted)
            # A slice in JMESPath leaves out each null.
            query = _query_of(path) or "@" if None in container[first:] else f"{_query_of(path)}[{first}:]"
            yield self._pointer(f"{rest} of {plural(len(container), 'item')} omitted", query)
        elif rest:
            yield self._pointer(f"{rest} of {plural(len(container), 'key')} omitted", f"keys({_query_of(path) or '@'})")

    def _pointer(self, text: str, query: str) -> Pointer:
        return Pointer(text, self._read.with_options(query=query))


def _length(pointer: Pointer) -> int:
    return len(pointer.follow_up.options_as_shell_text())
