"""YAML as a tree, built from the parser's events so that no tag is ever run.

A plain scalar is a number, a boolean or null only if JSON would read it so. `no`, `010` and dates stay text. A tag that
is not YAML's own becomes a key, as in `{"!Ref": "Bucket"}`.
"""

import re
from collections.abc import Iterable, Iterator
from typing import Any, cast

import yaml

from ..json import EXACT_DECODER, Json
from .tree import LineSpan, Tree, check_depth, check_parts

_LOADER = yaml.CBaseLoader if yaml.__with_libyaml__ else yaml.BaseLoader
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]{1,4})?")
_WORDS: dict[str, Json] = {"": None, "~": None, "null": None, "true": True, "false": False}
_CHARACTERS_A_PART = 100
"""An alias of a long text expands as an alias of many values does."""

# YAML would take the marker of a masked secret for an array, so private characters stand in for its brackets.
_MARKER = r"\[(masked:[\w:-]+)\]"
_MARKER_IN_DISGUISE = "\ue000(masked:[\\w:-]+)\ue001"


def read_yaml(text: str, first_line: int) -> Tree:
    """Raises `ValueError` unless all of the text is YAML within the limits."""
    check_parts(sum(map(text.count, ",:[{\n")))
    disguised = re.sub(_MARKER, "\ue000\\1\ue001", text)
    builder = _Builder(cast("Iterable[Any]", yaml.parse(f"{disguised}\n", _LOADER)), first_line)  # pyright: ignore
    try:
        values: list[Json] = [value for value in builder.documents() if value is not None]
    except yaml.YAMLError as error:
        raise ValueError(" ".join(str(error).split())) from None
    if not values or not all(isinstance(value, dict | list) for value in values):
        raise ValueError("it is plain text")
    builder.spans[id(values)] = LineSpan(first_line, first_line + text.count("\n"))
    comments = text.count("#") - builder.number_signs
    return Tree("YAML", values[0] if len(values) == 1 else values, lambda: builder.spans, len(values) > 1, comments)


class _Builder:
    def __init__(self, events: Iterable[Any], first_line: int) -> None:
        self._events = iter(events)
        self._first_line = first_line
        self._last_end: Any = None
        """Where the last scalar or closing bracket has ended."""
        self._parts = 0
        self._deepest = 0
        self._anchors: dict[str, tuple[Json, int, int]] = {}
        """Each with its value, how many parts that has, and how deep it is."""
        self.spans: dict[int, LineSpan] = {}
        self.number_signs = 0
        """Those in scalars. Any other is in a comment."""

    def documents(self) -> Iterator[Json]:
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                yield self._value(next(self._events), 0)

    def _value(self, event: Any, depth: int) -> Json:
        if isinstance(event, yaml.ScalarEvent) and not event.anchor and not event.tag:  # Most are, and this is quicker.
            self._parts += 1
            return self._scalar(event)
        if isinstance(event, yaml.AliasEvent):
            self._last_end = event.end_mark
            return self._aliased(event.anchor or "", depth)
        check_depth(depth)
        parts_before, deepest_before, self._deepest = self._parts, self._deepest, depth
        self._parts += 1
        if isinstance(event, yaml.ScalarEvent):
            value = self._scalar(event)
        else:
            value = self._object(depth) if isinstance(event, yaml.MappingStartEvent) else self._array(depth)
        if event.tag and not event.tag.startswith("tag:yaml.org,") and event.tag != "!":
            value = {event.tag: value}
        if isinstance(value, dict | list):
            first, end = event.start_mark.line, self._last_end  # A block scalar ends at the start of the next line.
            last = max(first, end.line - (not end.column))
            self.spans[id(value)] = LineSpan(self._first_line + first, self._first_line + last)
        if event.anchor:
            self._anchors[event.anchor] = value, self._parts - parts_before, self._deepest - depth
        self._deepest = max(self._deepest, deepest_before)
        return value

    def _aliased(self, anchor: str, depth: int) -> Json:
        if anchor not in self._anchors:
            raise ValueError(f"the alias {anchor[:40]!r} has no finished anchor")
        value, parts, height = self._anchors[anchor]
        self._parts += parts
        self._deepest = max(self._deepest, depth + height)
        check_parts(self._parts)
        check_depth(self._deepest)
        return value

    def _text(self, event: Any) -> str:
        text: str = event.value
        self._parts += len(text) // _CHARACTERS_A_PART
        self.number_signs += text.count("#")
        self._last_end = event.end_mark
        return re.sub(_MARKER_IN_DISGUISE, r"[\1]", text) if "\ue000" in text else text

    def _scalar(self, event: Any) -> Json:
        text = self._text(event)
        if event.style or event.tag:
            return text
        return EXACT_DECODER.decode(text) if _NUMBER.fullmatch(text) else _WORDS.get(text, text)

    def _array(self, depth: int) -> Json:
        items: list[Json] = []
        while not isinstance(event := next(self._events), yaml.SequenceEndEvent):
            items.append(self._value(event, depth + 1))
        self._note_the_end(event)
        return items

    def _object(self, depth: int) -> Json:
        own: dict[str, Json] = {}
        while not isinstance(event := next(self._events), yaml.MappingEndEvent):
            if not isinstance(event, yaml.ScalarEvent):
                raise ValueError("a key is not text")
            if (key := self._text(event)) in own:
                raise ValueError(f"an object has the key {key[:40]!r} twice")
            own[key] = self._value(next(self._events), depth + 1)
        self._note_the_end(event)
        return _merged(own) if "<<" in own else own

    def _note_the_end(self, event: Any) -> None:
        """A closing bracket is a part of its container. The end of a block has no width, and lies at what follows."""
        if event.end_mark.index > event.start_mark.index:
            self._last_end = event.end_mark


def _merged(own: dict[str, Json]) -> Json:
    """The object with the members that it inherits through `<<`."""
    bases = own.pop("<<")
    for base in bases if isinstance(bases, list) else [bases]:
        if not isinstance(base, dict):
            raise ValueError("`<<` merges what is no object")
        own |= {key: value for key, value in base.items() if key not in own}
    return own
