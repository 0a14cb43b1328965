"""Laying out the parts of a document that are shown, with a marker for the rest of each array and object."""

import shlex
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from ..._excerpt.arrangement import Pointer
from ..._json.parsing import Json
from ..._text import plural
from .order import JsonStep
from .values import JsonKey, JsonPath, in_brief, label_of, member, members, on_one_line, query_of

_MOST_POINTERS = 4
_LONGEST_QUERY = 120


class JsonLayout:
    def __init__(self, steps: Sequence[JsonStep], excerpt_of: Callable[[str], list[str]], can_query: bool) -> None:
        self._excerpt_of = excerpt_of
        self._texts = {step.path for step in steps if step.opens_text}
        self._keys: dict[JsonPath, set[JsonKey]] = defaultdict(set)
        for path in (step.path for step in steps if step.path):
            self._keys[path[:-1]].add(path[-1])
        self._can_query = can_query

    def rows(self, root: Json, is_a_sequence: bool) -> list[str | Pointer]:
        """The documents of a sequence, such as JSON Lines, have no brackets around them."""
        rows = list(self._inside((), root, "", "") if is_a_sequence else self._value((), root, "", ""))
        pointers = [row for row in rows if isinstance(row, Pointer)]
        # A command is long, and a few teach the reader to write the others.
        kept = sorted(pointers, key=lambda pointer: len(pointer.flags))[: _MOST_POINTERS if self._can_query else 0]
        return [
            row if isinstance(row, str) or (row in kept and len(row.flags) <= _LONGEST_QUERY) else f"[... {row.text}]"
            for row in rows
        ]

    def _value(self, path: JsonPath, value: Json, indent: str, comma: str) -> Iterator[str | Pointer]:
        start = indent + (label_of(path[-1]) if path else "")
        if (text := on_one_line(value)) is not None:
            yield start + text + comma
        elif path in self._texts and isinstance(value, str):
            yield f'{start}"""'
            yield from self._excerpt_of(value)
            yield f'{indent}"""{comma}'
            lines = value.removesuffix("\n").count("\n") + 1
            yield _pointer(f"that text has {plural(lines, 'line')}", query_of(path) or "@")
        elif path not in self._keys:
            yield start + in_brief(value) + comma
        else:
            opener, closer = "{}" if isinstance(value, dict) else "[]"
            yield start + opener
            yield from self._inside(path, value, f"{indent} ", ",")
            yield indent + closer + comma

    def _inside(self, path: JsonPath, container: Json, indent: str, comma: str) -> Iterator[str | Pointer]:
        assert isinstance(container, dict | list)
        wanted = self._keys.get(path, set())
        keys = (
            sorted(wanted, key=int)
            if isinstance(container, list)
            else [key for key, _ in members(container) if key in wanted]
        )
        rest = len(container) - len(keys)
        for position, key in enumerate(keys):
            if isinstance(key, int) and key and key - 1 not in wanted:
                yield f"{indent}[... skipping to item {key}]"
            is_last = position == len(keys) - 1 and not rest
            yield from self._value((*path, key), member(container, key), indent, "" if is_last else comma)
        if rest and isinstance(container, list):
            first = next(index for index in range(len(container)) if index not in wanted)
            # A slice in JMESPath leaves out each null.
            query = query_of(path) or "@" if None in container[first:] else f"{query_of(path)}[{first}:]"
            yield _pointer(f"{rest} of {plural(len(container), 'item')} omitted", query)
        elif rest:
            yield _pointer(f"{rest} of {plural(len(container), 'key')} omitted", f"keys({query_of(path) or '@'})")


def _pointer(text: str, query: str) -> Pointer:
    return Pointer(text, f"--query {shlex.quote(query)}")
