"""The model of a structured result: JSON values, with the lines that they come from.

Data keeps its own shape. A page, a snapshot or an indented tree is a flat array of `TreeNode`s, since JMESPath cannot
search to an unknown depth.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Mapping
from typing import Literal, NotRequired, TypedDict, cast

from ...._base.quick_typing import NamedTuple
from ..json import Json

Format = Literal["JSON", "YAML", "XML", "HTML", "snapshot", "tree"]

JsonKey = str | int
JsonPath = tuple[JsonKey, ...]

DEEPEST = 200
"""How deeply a document may be nested. JSON is limited by Python's parser instead."""
MOST_PARTS = 500_000
"""The most keys, values or tags in a document, with its aliases expanded. Each takes up to 150 bytes of memory."""


class TreeNode(TypedDict):
    """One line of a tree or a snapshot, or one block of a page."""

    line: int
    depth: int
    text: str
    parent: NotRequired[str]
    """In an indented tree, the text of the node above it."""
    role: NotRequired[str]
    """In a snapshot, such as `link`. In a page, it is `title`, `h1` to `h6`, `term`, `text` or `aside`."""
    ref: NotRequired[str]
    """In a snapshot, what a browser tool takes to click it."""
    state: NotRequired[str]
    """In a snapshot, whatever else is said of it, such as `[checked]`."""
    urls: NotRequired[list[str]]


class LineSpan(NamedTuple):
    """The numbers of a first and a last line."""

    first: int
    last: int


class Tree(NamedTuple):
    format: Format
    root: Json
    spans: Callable[[], Mapping[int, LineSpan]] = dict
    """Gives the lines of each object and array, by its `id`. Few excerpts need them, so they may be found late."""
    is_a_sequence: bool = False
    """Whether `root` stands for several documents, such as JSON Lines."""
    comments: int = 0
    """How many it has left out."""
    repeats_a_key: bool = False
    """Whether a value is missing because its object has another under the same key."""

    @property
    def nodes(self) -> list[TreeNode]:
        """Those of a page, a snapshot or an indented tree. Data has none."""
        return cast("list[TreeNode]", self.root) if self.format in ("HTML", "snapshot", "tree") else []

    def span_of(self, path: JsonPath) -> LineSpan | None:
        """The lines of the value there, or else of the nearest one around it."""
        spans = self.spans()
        around = (id(value_at(self.root, path[:depth])) for depth in range(len(path), -1, -1))
        return next((spans[each] for each in around if each in spans), None)


def tree_of_nodes(format: Format, nodes: list[TreeNode]) -> Tree:
    if not nodes:
        raise ValueError("it has no text")
    return Tree(format, cast("Json", nodes))


def check_parts(count: int) -> None:
    if count > MOST_PARTS:
        raise ValueError(f"it has over {MOST_PARTS} parts")


def check_depth(depth: int) -> None:
    if depth > DEEPEST:
        raise ValueError(f"it is nested over {DEEPEST} deep")


def members(value: Json) -> Iterable[tuple[JsonKey, Json]]:
    """An object's or an array's. A scalar has none."""
    if isinstance(value, dict):
        return value.items()
    return enumerate(value) if isinstance(value, list) else ()


def value_at(value: Json, path: JsonPath) -> Json:
    for key in path:
        assert isinstance(value, dict | list)
        value = value[str(key)] if isinstance(value, dict) else value[int(key)]
    return value


EACH = -1
"""In a path, it stands for every item of an array."""


class Tag(str):
    """In a column's place, it stands for the item of an array that has this `Key`, as AWS writes a map."""

    __slots__ = ()


def query_of(path: JsonPath) -> str:
    """The path in JMESPath. It is empty for the whole document."""

    def step(key: JsonKey) -> str:
        if isinstance(key, int):
            return "[]" if key == EACH else f"[{key}]"
        if isinstance(key, Tag):
            return f"[?Key=='{key}']"
        return f".{key}" if key.isascii() and key.isidentifier() else f".{json.dumps(key)}"

    return "".join(map(step, path)).removeprefix(".")
