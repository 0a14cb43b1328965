"""From a file's name and text to its outline."""

from .entry import Outline, OutlineEntry
from .grammars import grammar_for
from .headings import heading_outline
from .indented import indented_outline

_MARKDOWN = ("md", "markdown", "mdx")


def outline(name: str, text: str) -> list[OutlineEntry]:
    """The definitions or headings in a file, in order. The suffix of `name` says which language it is in.

    In a language for which there is no grammar, definitions are found by their keywords and indentation.
    """
    return outline_of(name, text).entries


def outline_of(name: str, text: str) -> Outline:
    if grammar := grammar_for(name.rpartition(".")[2].lower()):
        from .syntax import syntax_outline  # Not at the top: other files would pay for loading tree-sitter.

        return syntax_outline(text, grammar)
    lines = text.removesuffix("\n").split("\n")
    if is_markdown(name):
        return Outline(heading_outline(lines), is_parsed=True, is_complete=True)
    return Outline(indented_outline(lines))


def is_markdown(name: str) -> bool:
    return name.rpartition(".")[2].lower() in _MARKDOWN
