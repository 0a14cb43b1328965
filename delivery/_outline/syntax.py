"""Definitions from a syntax tree."""

import importlib
import re
from collections.abc import Callable

from tree_sitter import Language, Node, Parser

from .._text import to_bytes, to_text
from .entry import OutlineEntry
from .grammars import Grammar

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


def syntax_outline(text: str, grammar: Grammar) -> list[OutlineEntry]:
    load: Callable[[], object] = getattr(importlib.import_module(grammar.module), grammar.function)
    language = Language(load())
    tree = Parser(language).parse(to_bytes(text))
    entries: list[OutlineEntry] = []
    # A query would find the nodes too, but compiling one takes longer than this walk.
    waiting: list[tuple[Node, tuple[str, ...]]] = [(tree.root_node, ())]
    while waiting:
        node, path = waiting.pop()
        if node.type in grammar.kinds and (names := _names(node)):
            path += names
            entries.append(_entry(node, path, grammar.kinds[node.type]))
        if _may_hold_definitions(node):
            waiting += ((child, path) for child in reversed(node.named_children))
    return entries


def _may_hold_definitions(node: Node) -> bool:
    """What lies on one line is passed over, unless the line is little more than a definition."""
    is_on_one_line = node.start_point.row == node.end_point.row
    return (
        not is_on_one_line
        or node.type in (*_WRAPPERS, "expression_statement", "variable_declaration")
        or not node.parent
    )


def _entry(node: Node, path: tuple[str, ...], kind: str) -> OutlineEntry:
    line = (node.child_by_field_name("name") or node).start_point.row + 1
    last = node.end_point.row + bool(node.end_point.column)
    while node.parent and node.parent.type in _WRAPPERS and node == node.parent.named_children[-1]:
        node = node.parent
    while (before := node.prev_named_sibling) and before.type in _PREAMBLES and _leads_into(before, node):
        node = before
    return OutlineEntry(path, kind, node.start_point.row + 1, line, last)


def _leads_into(before: Node, node: Node) -> bool:
    """Whether it has lines of its own, right above."""
    earlier = before.prev_sibling
    trails_a_line = earlier and earlier.end_point.column and earlier.end_point.row == before.start_point.row
    return not trails_a_line and before.end_point.row + bool(before.end_point.column) == node.start_point.row


def _names(node: Node) -> tuple[str, ...]:
    """Its name, after that of any type that it says it belongs to. Empty if the node only uses or declares a name."""
    field = node.child_by_field_name
    if node.type in _BINDINGS:
        return _bound_names(node)
    if node.type.endswith("_specifier") and not field("body"):
        return ()
    if node.type == "impl_item":
        return (_type_name(field("type")),)
    if receiver := field("receiver"):
        owners = [_type_name(each.child_by_field_name("type")) for each in receiver.named_children]
        return (*owners, _text(field("name")))
    name = field("name") or _declared(node)
    return tuple(_text(name).split("::")) if name else ()


def _bound_names(node: Node) -> tuple[str, ...]:
    field = node.child_by_field_name
    name, value = field("name") or field("property") or field("left") or field("key"), field("value") or field("right")
    if not name or not value or name.type.endswith("_pattern"):
        return ()
    statement = node.parent and node.parent.parent
    is_at_the_top = (
        node.type == "variable_declarator" and statement and statement.type in ("program", "export_statement")
    )
    if value.type in _FUNCTION_VALUES or (is_at_the_top and value.start_point.row < value.end_point.row):
        return tuple(part for part in _text(name).strip("'\"").split(".") if part not in ("prototype", "this"))
    return ()


def _declared(node: Node) -> Node | None:
    """The name at the heart of a C declarator."""
    is_wanted = node.type not in ("declaration", "field_declaration")
    inner = node.child_by_field_name("declarator")
    while inner and inner.type.endswith("declarator"):
        is_wanted = is_wanted or inner.type == "function_declarator"
        inner = inner.child_by_field_name("declarator") or next(iter(inner.named_children), None)
    return inner if is_wanted else None


def _type_name(node: Node | None) -> str:
    """`*Server[T]` and `&'a net::Server<T>` are both `Server`."""
    return "".join(re.findall(r"\w+", re.split(r"[<\[]", _text(node))[0])[-1:]) or _text(node)


def _text(node: Node | None) -> str:
    return " ".join(to_text((node and node.text) or b"").split())[:_LONGEST_NAME]
