"""Definitions from a syntax tree, in time and memory that follow the size of the text.

The rules:

1. A node's parent and siblings are carried along in the walk. Asking tree-sitter for either takes a search.
2. A tree takes up to 600 bytes for each word or sign. So a long text is parsed in pieces, cut between definitions.
3. A grammar may read the same stretch again and again, as Python's does in a long comment. Then it is stopped.
4. A piece that is too long or too slow to parse is outlined by its indentation.
"""

from __future__ import annotations

import importlib
import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from tree_sitter import Language, Node, Parser, Tree

from .._text import to_bytes, to_text
from .entry import Outline, OutlineEntry
from .grammars import Grammar
from .indented import indented_outline

_WRAPPERS = (
    "decorated_definition",
    "template_declaration",
    "export_statement",
    "lexical_declaration",
    "type_declaration",
)
_PREAMBLES = ("comment", "line_comment", "block_comment", "attribute_item", "decorator")
_FUNCTION_VALUES = ("arrow_function", "function_expression", "generator_function", "class")
_BINDINGS = ("variable_declarator", "field_definition", "public_field_definition", "assignment_expression", "pair")
_LONGEST_NAME = 200
_DEEPEST = 100

_MOST_TOKENS = 100_000
_TRIED_PIECE_BYTES = (300_000, 150_000, 70_000)
_BETWEEN_DEFINITIONS = re.compile(rb"\n(?:[ \t\r]*|};?\r?)\n(?=[A-Za-z@#/])|\n(?=(?:def|class|func|function|fn) )")
_TOKEN = re.compile(rb"\w+|\S")
_CHUNK = 1024
_MOST_READINGS = 30


class _NodePlace(NamedTuple):
    """A node, and the way to it."""

    siblings: Sequence[Node]
    position: int
    parent: _NodePlace | None
    path: tuple[str, ...]
    """The names of the definitions around it."""

    @property
    def node(self) -> Node:
        return self.siblings[self.position]


def syntax_outline(text: str, grammar: Grammar) -> Outline:
    load: Callable[[], object] = getattr(importlib.import_module(grammar.module), grammar.function)
    parser, data = Parser(Language(load())), to_bytes(text)
    entries: list[OutlineEntry] = []
    start, lines_before, is_parsed, is_complete = 0, 0, True, True
    while start < len(data):
        piece, tree = _next_piece(parser, data, start)
        found = _definitions(tree, piece, grammar) if tree else indented_outline(to_text(piece).split("\n"))
        entries += (_moved(entry, lines_before) for entry in found)
        is_parsed, is_complete = is_parsed and bool(tree), is_complete and bool(tree and not tree.root_node.has_error)
        start, lines_before = start + len(piece), lines_before + piece.count(b"\n")
        del tree, found  # Before the next one is made.
    return Outline(entries, is_parsed, is_complete)


def _moved(entry: OutlineEntry, lines: int) -> OutlineEntry:
    return entry._replace(first=entry.first + lines, line=entry.line + lines, last=entry.last + lines)


def _next_piece(parser: Parser, data: bytes, start: int) -> tuple[bytes, Tree | None]:
    """All the rest, if that is short enough."""
    if _is_short(data, start, len(data)):
        return data[start:], _parsed(parser, data[start:])
    cuts = (_BETWEEN_DEFINITIONS.search(data, start + size) for size in _TRIED_PIECE_BYTES)
    ends = [cut.end() if cut else len(data) for cut in cuts]
    if not (end := next((end for end in ends if _is_short(data, start, end)), 0)):
        return data[start : ends[-1]], None
    tree = _parsed(parser, data[start:end])
    if tree and (length := _length_before_a_late_error(tree)):  # It may have been cut inside a string or a block.
        del tree
        end = start + length
        tree = _parsed(parser, data[start:end])
    return data[start:end], tree


def _length_before_a_late_error(tree: Tree) -> int:
    """Up to the statement before the first error in its second half. 0 if there is none."""
    half, length = tree.root_node.end_byte // 2, 0
    for statement in tree.root_node.children if tree.root_node.has_error else ():
        if statement.has_error and statement.end_byte > half:
            break
        length = statement.start_byte if statement.start_point.column == 0 else length
    else:
        return 0
    return length if length > half // 2 else 0


def _is_short(data: bytes, start: int, end: int) -> bool:
    if end - start <= _MOST_TOKENS:
        return True
    return next(itertools.islice(_TOKEN.finditer(data, start, end), _MOST_TOKENS, None), None) is None


def _parsed(parser: Parser, data: bytes) -> Tree | None:
    left = _MOST_READINGS * (len(data) + 100 * _CHUNK)

    def read(offset: int, point: object) -> bytes:
        nonlocal left
        left -= _CHUNK
        return data[offset : offset + _CHUNK] if left > 0 else b""

    tree = parser.parse(read)
    return tree if left > 0 else None


def _definitions(tree: Tree, source: bytes, grammar: Grammar) -> Iterator[OutlineEntry]:
    # A query would find the nodes too, but compiling one takes longer than this walk.
    waiting = [_NodePlace([tree.root_node], 0, None, ())]
    while waiting:
        place = waiting.pop()
        node, path = place.node, place.path
        if node.type in grammar.kinds and (names := _names(place, source)):
            path += names
            yield _entry(place, path, grammar.kinds[node.type])
        children = node.children if len(path) < _DEEPEST else []
        inner = (at for at in reversed(range(len(children))) if children[at].child_count)
        waiting += (_NodePlace(children, at, place, path) for at in inner)


def _entry(place: _NodePlace, path: tuple[str, ...], kind: str) -> OutlineEntry:
    node = place.node
    line = (node.child_by_field_name("name") or node).start_point.row + 1
    while place.parent and place.parent.node.type in _WRAPPERS and _is_the_last_named(place):
        place = place.parent
    first = place.position
    while _has_a_preamble(place.siblings, first):
        first -= 1
    return OutlineEntry(path, kind, place.siblings[first].start_point.row + 1, line, _last_line(node))


def _is_the_last_named(place: _NodePlace) -> bool:
    return not any(place.siblings[at].is_named for at in range(place.position + 1, len(place.siblings)))


def _has_a_preamble(siblings: Sequence[Node], position: int) -> bool:
    """Whether a comment or the like has lines of its own, right above."""
    if not position or (before := siblings[position - 1]).type not in _PREAMBLES:
        return False
    trails_a_line = position > 1 and _last_line(siblings[position - 2]) == before.start_point.row + 1
    return not trails_a_line and _last_line(before) == siblings[position].start_point.row


def _last_line(node: Node) -> int:
    return node.end_point.row + bool(node.end_point.column)


def _names(place: _NodePlace, source: bytes) -> tuple[str, ...]:
    """Its name, after that of any type that it says it belongs to. Empty if the node only uses or declares a name."""
    node, field = place.node, place.node.child_by_field_name
    if node.type in _BINDINGS:
        return _bound_names(place, source)
    if node.type.endswith("_specifier") and not field("body"):
        return ()
    if node.type == "impl_item":
        return (_type_name(_text(field("type"), source)),)
    if receiver := field("receiver"):
        owners = [_type_name(_text(each.child_by_field_name("type"), source)) for each in receiver.named_children]
        return (*owners, _text(field("name"), source))
    name = field("name") or _declared(node)
    return tuple(_text(name, source).split("::")) if name else ()


def _bound_names(place: _NodePlace, source: bytes) -> tuple[str, ...]:
    node, field = place.node, place.node.child_by_field_name
    name, value = field("name") or field("property") or field("left") or field("key"), field("value") or field("right")
    if not name or not value or name.type.endswith("_pattern"):
        return ()
    statement = place.parent and place.parent.parent
    is_at_the_top = (
        node.type == "variable_declarator" and statement and statement.node.type in ("program", "export_statement")
    )
    if value.type in _FUNCTION_VALUES or (is_at_the_top and value.start_point.row < value.end_point.row):
        return tuple(part for part in _text(name, source).strip("'\"").split(".") if part not in ("prototype", "this"))
    return ()


def _declared(node: Node) -> Node | None:
    """The name at the heart of a C declarator."""
    is_wanted = node.type not in ("declaration", "field_declaration")
    inner = node.child_by_field_name("declarator")
    while inner and inner.type.endswith("declarator"):
        is_wanted = is_wanted or inner.type == "function_declarator"
        inner = inner.child_by_field_name("declarator") or next(iter(inner.named_children), None)
    return inner if is_wanted else None


def _type_name(written: str) -> str:
    """`*Server[T]` and `&'a net::Server<T>` are both `Server`."""
    return "".join(re.findall(r"\w+", re.split(r"[<\[]", written)[0])[-1:]) or written


def _text(node: Node | None, source: bytes) -> str:
    written = source[node.start_byte : min(node.end_byte, node.start_byte + 4 * _LONGEST_NAME)] if node else b""
    return " ".join(to_text(written).split())[:_LONGEST_NAME]
