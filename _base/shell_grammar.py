"""Parsing shell text with tree-sitter-bash, and refusing a tree that the shell might not agree with.

The grammar is made for editors. It forgives what a shell would not, ends a here-document at a line that only looks like
its delimiter, and lets a redirection take in the list before it. So only its tokens are used, once they are checked.
"""

from __future__ import annotations

import functools
import itertools
import sys
from importlib.machinery import PathFinder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator
    from typing import Any

    from tree_sitter import Node

REDIRECTIONS = ("file_redirect", "herestring_redirect", "heredoc_redirect")

_LONGEST_SCRIPT = 50_000
_MOST_PARSES = 20
_MISREAD = (b"\r", b"\0", b"&!", b"\\ #", b"\\\t#")
"""The grammar takes a CR and an escaped blank for spaces, and zsh's `&!` for two operators."""
_GROUPINGS = ("program", "list", "pipeline", "redirected_statement", "negated_command")
_PARTS_OF_A_HERE_DOCUMENT = ("file_descriptor", "<<", "<<-", "heredoc_start", "heredoc_body", "heredoc_end")
_ON_ONE_LINE = ("command", "declaration_command", "unset_command", "file_redirect", "redirected_statement")
_RESERVED_WORDS = b"{ } do done then elif else fi esac coproc foreach repeat end"


def parse(source: bytes) -> Node | None:
    """The tree of a script; `None` if there is any doubt of it."""
    if len(source) > _LONGEST_SCRIPT or any(each in source for each in _MISREAD):
        return None
    if b"<<" in source:  # The grammar lacks `<<END 2>&1 | tail`. This says the same, and moves nothing.
        source = source.replace(b" 2>&1 | ", b" |&     ")
    tree_sitter, bash = _binding_of("tree_sitter"), _binding_of("tree_sitter_bash")
    parser, given = tree_sitter.Parser(tree_sitter.Language(bash.language())), bytearray(source)
    for _ in range(_MOST_PARSES):
        root: Node = parser.parse(bytes(given)).root_node
        corrections = [each for node in descendants(root) for each in _corrections(node, source)]
        if not corrections:
            return None if root.has_error or not all(_is_sound(node, source) for node in descendants(root)) else root
        place, character = min(corrections)
        given[place] = ord(character)
    return None


def descendants(node: Node) -> Iterator[Node]:
    """The node and all that lie inside it, in no particular order."""
    waiting = [node]
    while waiting:
        yield (node := waiting.pop())
        waiting += node.children


def tokens_of(nodes: Iterable[Node]) -> Iterator[Node]:
    """The commands, redirections and operators among these nodes, in order. A compound command is one token."""
    waiting = list(nodes)[::-1]
    while waiting:
        node = waiting.pop()
        if node.type in _GROUPINGS:
            waiting += reversed(node.children)
        elif node.type != "comment":
            yield node
            waiting += reversed(_rest_of_the_line(node)) if node.type == "heredoc_redirect" else ()


def _rest_of_the_line(here_document: Node) -> list[Node]:
    """What follows `<<END` on its line, which the grammar puts inside the here-document."""
    return [child for child in here_document.children if child.type not in _PARTS_OF_A_HERE_DOCUMENT]


def has_a_line_end(text: bytes) -> bool:
    """Whether it has a newline that no backslash continues."""
    return b"\n" in text.replace(b"\\\n", b"")


def child_of(node: Node, kind: str) -> Node | None:
    return next((child for child in node.children if child.type == kind), None)


@functools.cache
def _binding_of(package: str) -> Any:
    """A package's compiled module alone. Their `__init__` files import `typing` and `importlib.resources`, which would
    more than double what the grammar adds to a call.
    """
    if loaded := sys.modules.get(f"{package}._binding"):
        return loaded
    if sys.flags.no_site and not PathFinder.find_spec(package):  # A wrapper knows only the folder that Offcut is in.
        import site

        site.main()
    found: Any = PathFinder.find_spec(package)
    if found is None:
        raise ModuleNotFoundError(f"No module named {package!r}")
    spec: Any = PathFinder.find_spec(f"{package}._binding", found.submodule_search_locations)
    module = spec.loader.create_module(spec)
    spec.loader.exec_module(module)
    return module


def _corrections(node: Node, source: bytes) -> Iterator[tuple[int, str]]:
    """Where another character would stop the grammar from taking later commands for the arguments of this one."""
    is_an_argument = node.type in ("==", "=~") and node.parent is not None and node.parent.type in ("command", "ERROR")
    if is_an_argument:  # After `echo ==` it looks for a pattern.
        yield node.start_byte, "x"
    for one, other in itertools.pairwise(node.children) if node.type == "command" else ():
        gap = source[one.end_byte : other.start_byte]
        if gap.isspace() and b"\n" in gap and one.type != "comment":  # It misses a line's end after `a | b | c`.
            yield one.end_byte + gap.index(b"\n"), ";"


def _is_sound(node: Node, source: bytes) -> bool:
    text = source[node.start_byte : node.end_byte]
    if node.type == "heredoc_redirect":
        has_arguments = node.child_by_field_name("argument") is not None
        return not has_arguments and _ends_where_a_shell_would(node, source)
    if node.type == "command_name":
        following = source[node.end_byte :].split(None, 1)[:1]
        times_a_compound = text == b"time" and not b"".join(following).lstrip(b"-./_$\"'")[:1].isalnum()
        return text not in _RESERVED_WORDS.split() and not times_a_compound
    if node.type == "simple_expansion":  # The grammar joins a lone `$` to the next word.
        return len(text.split()) == 1
    if node.type == "word":
        return not has_a_line_end(text)
    if node.type in _ON_ONE_LINE:
        gaps = itertools.pairwise(node.children)
        return not any(has_a_line_end(source[one.end_byte : other.start_byte]) for one, other in gaps)
    return True


def _ends_where_a_shell_would(here_document: Node, source: bytes) -> bool:
    start, end = child_of(here_document, "heredoc_start"), child_of(here_document, "heredoc_end")
    if start is None or end is None:
        return False
    delimiter = source[start.start_byte : start.end_byte].strip(b"'\"\\")
    line_end = source.find(b"\n", start.end_byte)
    rest, *lines = source[start.end_byte : source.find(b"\n", end.end_byte) % (len(source) + 1)].split(b"\n")
    if child_of(here_document, "<<-"):
        lines = [line.lstrip(b"\t") for line in lines]
    is_plain = delimiter.replace(b"_", b"").replace(b"-", b"").isalnum() and b"<<" not in rest
    is_continued = any(line.endswith(b"\\") for line in (rest, *lines[-2:]))
    fits_its_line = all(node.end_byte <= line_end for node in _rest_of_the_line(here_document))
    return is_plain and fits_its_line and not is_continued and lines[-1:] == [delimiter] and lines.count(delimiter) == 1
