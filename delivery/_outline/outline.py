"""From a file's name and text to its outline."""

from .entry import OutlineEntry
from .grammars import grammar_for
from .headings import heading_outline
from .indented import indented_outline


def outline(name: str, text: str) -> list[OutlineEntry]:
    """The definitions or headings in a file, in order. The suffix of `name` says which language it is in.

    In a language for which there is no grammar, definitions are found by their keywords and indentation.
    """
    suffix = name.rpartition(".")[2].lower()
    if grammar := grammar_for(suffix):
        from .syntax import syntax_outline  # Not at the top: other files would pay for loading tree-sitter.

        return syntax_outline(text, grammar)
    lines = text.removesuffix("\n").split("\n")
    return heading_outline(lines) if suffix in ("md", "markdown", "mdx") else indented_outline(lines)
