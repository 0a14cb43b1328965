"""The outline of a file: its definitions, by a grammar or by their indentation, or its Markdown headings.

Parsing takes time and memory in proportion to the text. The rules:

1. A node's parent and siblings are carried along in the walk. Asking tree-sitter for either takes a search.
2. A tree takes up to 600 bytes for each word or sign. So a long text is parsed in pieces, cut between definitions.
3. A grammar may read the same stretch again and again, as Python's does in a long comment. Then it is stopped.
4. A piece that is too long or too slow to parse is outlined by its indentation.
"""

from __future__ import annotations

import importlib
import itertools
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, final

from ..._base.quick_typing import NamedTuple
from ..._base.text import to_bytes, to_text

if TYPE_CHECKING:
    from tree_sitter import Node, Parser, Tree

DEFINITION = (
    r"(?:(?:export|default|pub(?:\(\w+\))?|public|private|protected|internal|static|final|abstract|async|unsafe"
    r"|override|open|data|local) )*"
    r"(?:(?P<kind>def|defp|defmodule|class|fn|func|fun|function|impl|struct|enum|trait|interface|module|object|sub|type)"
    r"\*? (?:\([^()]*\) )?(?:self\.)?(?P<name>[\w$]+)"
    r"(?=[ ]?[^\w\s.,]|$| (?:do|for|struct|interface|extends|implements)\b)"
    r"|(?<=[cdel] )(?:[\w<>\[\],.?]+ )?(?P<method>\w+)\([^;]*$)"
)
"""Matches a line, without its indentation, that begins a definition."""
_CLOSER = r"[)\]}{]|end\b"

# The types of node that are definitions, for languages that share them.
_JAVASCRIPT = {
    "class_declaration": "class",
    "function_declaration": "function",
    "generator_function_declaration": "function",
    "method_definition": "method",
    # These count only if their value is a function, a class or an object.
    "variable_declarator": "const",
    "field_definition": "method",
    "assignment_expression": "function",
    "pair": "method",
}
_TYPESCRIPT = _JAVASCRIPT | {
    "abstract_class_declaration": "class",
    "abstract_method_signature": "method",
    "enum_declaration": "enum",
    "function_signature": "function",
    "interface_declaration": "interface",
    "internal_module": "namespace",
    "method_signature": "method",
    "module": "module",
    "public_field_definition": "method",
    "type_alias_declaration": "type",
}
_C = {
    "enum_specifier": "enum",
    "function_definition": "function",
    "preproc_function_def": "macro",
    "struct_specifier": "struct",
    "type_definition": "typedef",
    "union_specifier": "union",
    # These count only if they declare a function.
    "declaration": "declaration",
    "field_declaration": "declaration",
}

# Walking a syntax tree.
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
_BETWEEN_DEFINITIONS = rb"\n(?:[ \t\r]*|};?\r?)\n(?=[A-Za-z@#/])|\n(?=(?:def|class|func|function|fn) )"
_TOKEN = rb"\w+|\S"
_CHUNK = 1024
_MOST_READINGS = 30

_MARKDOWN = ("md", "markdown", "mdx")


@final
class OutlineEntry(NamedTuple):
    """A definition or a heading. Lines count from 1."""

    path: tuple[str, ...]
    """The names of those that enclose it, and then its own."""
    kind: str
    """Such as `class`, `fn` or `##`."""
    first: int
    """Its first line, which may be a decorator or a comment that belongs to it."""
    line: int
    """The line that names it."""
    last: int

    def __str__(self) -> str:
        name = self.path[-1] if self.kind.startswith("#") else ".".join(self.path)
        return f"{self.first}-{self.last} {self.kind} {name}"


class Outline(NamedTuple):
    entries: list[OutlineEntry]
    is_parsed: bool = False
    """Whether a parser of its language has found them. Otherwise they are a guess."""
    is_complete: bool = False
    """Whether that parser has understood all of the text."""


def outline_of(name: str, text: str) -> Outline:
    """The definitions or headings in a file, in order. The suffix of `name` says which language it is in.

    In a language for which there is no grammar, definitions are found by their keywords and indentation.
    """
    for grammar in _GRAMMARS:
        if name.rpartition(".")[2].lower() in grammar.suffixes.split():
            return _syntax_outline(text, grammar)
    lines = text.removesuffix("\n").split("\n")
    if is_markdown(name):
        return Outline(heading_outline(lines), is_parsed=True, is_complete=True)
    return Outline(indented_outline(lines))


def is_markdown(name: str) -> bool:
    return name.rpartition(".")[2].lower() in _MARKDOWN


def enclosing_lines(entries: Sequence[OutlineEntry]) -> dict[int, int]:
    """For the index of each line inside an entry, the index of the line that names the innermost."""
    enclosing: dict[int, int] = {}
    waiting, open_entries = sorted(entries, key=lambda entry: entry.line)[::-1], list[OutlineEntry]()
    for index in range(max((entry.last for entry in entries), default=0)):
        while waiting and waiting[-1].line <= index:
            open_entries.append(waiting.pop())
        while open_entries and open_entries[-1].last <= index:
            open_entries.pop()
        if open_entries:
            enclosing[index] = open_entries[-1].line - 1
    return enclosing


def heading_outline(lines: Sequence[str]) -> list[OutlineEntry]:
    """The headings of a Markdown document."""
    entries: list[OutlineEntry] = []
    enclosing: list[int] = []
    for number, level, title in _headings(lines):
        while enclosing and len(entries[enclosing[-1]].kind) >= level:
            position = enclosing.pop()
            entries[position] = entries[position]._replace(last=number - 1)
        outer = entries[enclosing[-1]].path if enclosing else ()
        enclosing.append(len(entries))
        entries.append(OutlineEntry((*outer, title), "#" * level, number, number, len(lines)))
    return entries


def _headings(lines: Sequence[str]) -> Iterator[tuple[int, int, str]]:
    """The line number, level and title of each, but not what only looks like one in code or front matter."""
    fence = "---" if lines and lines[0].rstrip() == "---" else ""
    for index in range(bool(fence), len(lines)):
        line = lines[index].rstrip()
        if fence:
            is_closed = line.lstrip().startswith(fence) and not line.strip(f" {fence[0]}")
            fence = "" if is_closed else fence
        elif opened := re.match(r"\s*(`{3,}(?!.*`)|~{3,})", line):
            fence = opened[1]
        elif marked := re.match(r" {0,3}(#{1,6})[ \t]+(\S.*)", line):
            yield index + 1, len(marked[1]), re.sub(r" #+$", "", marked[2])
        elif index and re.fullmatch(r"={3,}|-{3,}", line) and _is_a_title(lines, index - 1):
            yield index, 1 if line[0] == "=" else 2, lines[index - 1].strip()


def _is_a_title(lines: Sequence[str], index: int) -> bool:
    return bool(re.match(r"\w", lines[index])) and (not index or not lines[index - 1].strip())


def indented_outline(lines: Sequence[str]) -> list[OutlineEntry]:
    """Definitions by their keywords and indentation, for languages without a grammar and for parts of a file."""
    entries: list[OutlineEntry] = []
    open_entries: list[tuple[int, int]] = []  # The indentation and position of each.
    definition, closer = re.compile(DEFINITION), re.compile(_CLOSER)
    previous = 0

    def close(indent: int) -> None:
        while open_entries and open_entries[-1][0] >= indent:
            position = open_entries.pop()[1]
            entries[position] = entries[position]._replace(last=previous)

    for number, line in enumerate(lines, 1):
        if not (text := line.strip()):
            continue
        indent = len(line) - len(line.lstrip())
        close(indent + 1 if closer.match(text) else indent)
        if match := definition.match(text, 0, 400):
            outer = entries[open_entries[-1][1]].path if open_entries else ()
            open_entries.append((indent, len(entries)))
            name = match["name"] or match["method"]
            entries.append(OutlineEntry((*outer, name), match["kind"] or "method", number, number, number))
        previous = number
    close(0)
    return entries


class _Grammar(NamedTuple):
    """Which files a tree-sitter grammar reads, and which of its nodes are definitions."""

    module: str
    suffixes: str
    kinds: Mapping[str, str]
    """For each type of node that is a definition, the word that an outline has for it."""
    function: str = "language"


_GRAMMARS = (
    _Grammar("tree_sitter_python", "py pyi", {"class_definition": "class", "function_definition": "def"}),
    _Grammar("tree_sitter_javascript", "js mjs cjs jsx", _JAVASCRIPT),
    _Grammar("tree_sitter_typescript", "ts mts cts", _TYPESCRIPT, "language_typescript"),
    _Grammar("tree_sitter_typescript", "tsx", _TYPESCRIPT, "language_tsx"),
    _Grammar(
        "tree_sitter_go",
        "go",
        {
            "function_declaration": "func",
            "method_declaration": "func",
            "method_elem": "func",
            "type_spec": "type",
            "type_alias": "type",
        },
    ),
    _Grammar(
        "tree_sitter_rust",
        "rs",
        {
            "enum_item": "enum",
            "function_item": "fn",
            "function_signature_item": "fn",
            "impl_item": "impl",
            "macro_definition": "macro",
            "mod_item": "mod",
            "struct_item": "struct",
            "trait_item": "trait",
            "type_item": "type",
            "union_item": "union",
        },
    ),
    _Grammar(
        "tree_sitter_java",
        "java",
        {
            "annotation_type_declaration": "@interface",
            "annotation_type_element_declaration": "method",
            "class_declaration": "class",
            "compact_constructor_declaration": "constructor",
            "constructor_declaration": "constructor",
            "enum_declaration": "enum",
            "interface_declaration": "interface",
            "method_declaration": "method",
            "record_declaration": "record",
        },
    ),
    _Grammar("tree_sitter_c", "c", _C),
    # A `.h` may be in either language, and the grammar of C++ reads nearly all of C.
    _Grammar(
        "tree_sitter_cpp",
        "h cc cpp cxx hh hpp hxx",
        _C
        | {
            "alias_declaration": "using",
            "concept_definition": "concept",
            "class_specifier": "class",
            "namespace_definition": "namespace",
        },
    ),
)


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


def _syntax_outline(text: str, grammar: _Grammar) -> Outline:
    from tree_sitter import Language, Parser  # Not at the top: files without a grammar would pay for it.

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
    """The next piece and its tree, if it can be parsed. That is all the rest, if it is short enough."""
    if _is_short(data, start, len(data)):
        return data[start:], _parsed(parser, data[start:])
    cuts = (re.compile(_BETWEEN_DEFINITIONS).search(data, start + size) for size in _TRIED_PIECE_BYTES)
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
    tokens = re.compile(_TOKEN).finditer(data, start, end)
    return next(itertools.islice(tokens, _MOST_TOKENS, None), None) is None


def _parsed(parser: Parser, data: bytes) -> Tree | None:
    left = _MOST_READINGS * (len(data) + 100 * _CHUNK)

    def read(offset: int, point: object) -> bytes:
        nonlocal left
        left -= _CHUNK
        return data[offset : offset + _CHUNK] if left > 0 else b""

    tree = parser.parse(read)
    return tree if left > 0 else None


def _definitions(tree: Tree, source: bytes, grammar: _Grammar) -> Iterator[OutlineEntry]:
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
