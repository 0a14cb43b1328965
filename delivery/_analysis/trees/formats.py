"""Which format a text is in, and where its document lies among other lines.

Both follow from the text alone, so an excerpt and `read --query` always mean the same document. A parser is imported
when its format is met. None resolves an entity, a tag or an outside reference.
"""

from __future__ import annotations

import importlib
import itertools
import re
from typing import TYPE_CHECKING

from ...._base.quick_typing import NamedTuple
from ...._base.text import escape_stray_bytes

if TYPE_CHECKING:
    from .tree import Format, Tree

LARGEST_BYTES = 8 << 20
"""Of any document but JSON, whose parser is many times faster."""

JSON_START = (
    r"\ufeff?\s*(?:(?://.*\n|/\*(?s:.{0,2000}?)\*/)\s*){0,40}+"
    r'(?:\[\s*){0,20}(?:\{\s*(?:["}]|/[/*])|\[\s*(?:"|/[/*]|(?:-?[0-9][-+0-9.eE]*|true|false|null)\s*,))'
)
BRANCH = (
    r"(?:\[INFO\] )?(?:[\s\u2502]|\|(?!-))*+"
    r"(?:[\u251c\u2514\u2570]\u2500++[\u252c\u2510>]? ?|[+\\]-+ |[|`]-{1,3} ?(?![-|+]))(?=\S)"
)
"""Matches what is drawn before a node of a tree."""

_PARSERS = {
    "JSON": "json.read_json",
    "YAML": "yaml.read_yaml",
    "XML": "xml.read_xml",
    "HTML": "html.read_html",
    "snapshot": "snapshot.read_snapshot",
    "tree": "indented.read_indented",
}

_HTML_START = (
    r"(?is)\s*(?:<\?xml[^>]*>\s*)?(?:<!--.{0,4000}?-->\s*){0,9}+"
    r"<(?:!doctype html|(?:html|head|body|main|article|section|div|table|ul|h1|h2|p)[\s>])"
)
_XML_START = r"\s*<(?:\?xml|!DOCTYPE |!--|[A-Za-z_][\w:.-]*(?:\s+[\w:.-]+=[\"']|>\s*<))"
_YAML_LINE = r"\s*+(?:- +)*+(?:[\w\"'<][^\s]*|\"[^\"]*\"):(?: |$)|\s*+-(?: |$)"
_ALIGNED_FIELD = r"\s*+\w[\w .-]*:  +\S"
"""As in what `kubectl describe` prints, which only looks like YAML."""
_YAML_ASIDE = r"\s*+#|---|%YAML"
_SNAPSHOT_LINE = r"\s*+(?:uid=\S+ [\w\"]|- '?/?[a-z]+(?: \[| \"|:|$))"
_SNAPSHOT_SIGN = r"\[ref=|RootWebArea|uid=[0-9]+_[0-9]|- (?:link|button|heading) \""
_NODE_OF_SEVERAL_LINES = r"(?m)^ *uid=\w+ .*+(?:\n(?! *uid=\w+(?: |$)).*+)++(?=\n +uid=)"

INNER_BREAK = "\ud801"
"""Stands for a line break inside a node of a snapshot. No decoded text holds a high surrogate."""

_TRIED_CHARACTERS = 20_000
"""A document must begin within so many."""
_FENCE = r"(?m)^```\w*\n"
_LEAST_SHARE = 0.7
"""Of a text, for a document that has other lines around it."""


class DocumentPlace(NamedTuple):
    """A document's format, and the offsets of its whole lines in a text."""

    format: Format
    start: int
    end: int


def format_of(text: str) -> Format | None:
    """What a text that begins so would be. Its end may be missing."""
    beginning = text[:_TRIED_CHARACTERS]
    if not (place := _likely_place(beginning)):
        return None
    if place.format != "JSON":
        return place.format
    # Many logs have a line of JSON here and there.
    size = sum(map(len, re.findall(r'(?m)^[ \t\[\]{}"/].*', beginning[place.start :])))
    return "JSON" if size > len(beginning) * _LEAST_SHARE else None


def find_document(text: str) -> DocumentPlace | None:
    """It is all of the text, or a fenced block that is most of it, or what follows some other lines."""
    from ..json import is_json, place_of_json  # Not at the top: a log would pay for it.

    place = _likely_place(text)
    if place and (place.format != "JSON" or place.end < len(text)):
        return place
    if is_json(text):
        return DocumentPlace("JSON", 0, len(text))
    start, end = place_of_json(text)
    has_comments = place and not place.start and re.search(r"(?m)^[ \t]*+/[/*]", f"{text[:start]}\n{text[end:]}")
    if start < end and not has_comments:
        return DocumentPlace("JSON", start, end)
    return DocumentPlace("JSON", 0, len(text)) if re.match(r'\s*[\[{"/]', text) else None


def read_tree(text: str, place: DocumentPlace, first_line: int = 1) -> Tree:
    """Raises `ValueError` with the cause, unless all of that place is understood and within the limits."""
    document = text[place.start : place.end]
    if place.format != "JSON":
        if len(document) > LARGEST_BYTES:
            raise ValueError(f"it is over {LARGEST_BYTES} bytes")
        document = escape_stray_bytes(document)
    module, name = _PARSERS[place.format].split(".")
    parse = getattr(importlib.import_module(f"{__package__}.{module}"), name)
    return parse(document, first_line + text.count("\n", 0, place.start))


def with_a_line_for_each_node(snapshot: str) -> str:
    """Chrome's DevTools print the line breaks of a page's text as they are. Blank lines keep the numbering."""

    def joined(node: re.Match[str]) -> str:
        return node[0].replace("\n", INNER_BREAK) + "\n" * node[0].count("\n")

    return re.sub(_NODE_OF_SEVERAL_LINES, joined, snapshot)


def _likely_place(text: str) -> DocumentPlace | None:
    """By its first lines alone. Where JSON ends is known only if it is fenced."""
    beginning = text[:_TRIED_CHARACTERS]
    if fence := re.search(_FENCE, beginning):
        start, closing = fence.end(), text.find("\n```", fence.end())
        end = len(text) if closing < 0 else closing
        if end - start > len(text) * _LEAST_SHARE and (format := _format_at(beginning[start:end])):
            return DocumentPlace(format, start, end)
    for start in (0, *_later_starts(beginning)):
        if format := _format_at(beginning[start:]):
            return DocumentPlace(format, start, _end_of_markup(text) if format in ("XML", "HTML") else len(text))
    return None


def _later_starts(beginning: str) -> list[int]:
    """Where JSON or markup may begin after other lines, such as warnings or the headers of a response."""
    found = (match.start() + 1 for match in re.finditer(r"\n(?:[\[{]|<(?i:\?xml|!doctype|html))", beginning))
    is_json = re.compile(JSON_START).match
    return list(itertools.islice((start for start in found if beginning[start] == "<" or is_json(beginning, start)), 1))


def _format_at(text: str) -> Format | None:
    if re.match(JSON_START, text):
        return "JSON"
    if re.match(r"\s*<", text):
        return "HTML" if re.match(_HTML_START, text) else "XML" if re.match(_XML_START, text) else None
    may_be_a_snapshot = re.search(_SNAPSHOT_SIGN, text)
    text = with_a_line_for_each_node(text) if may_be_a_snapshot else text
    lines = [line[:300] for line in text.split("\n") if line.strip()]

    def share(pattern: str, among: list[str] = lines) -> float:
        return sum(map(bool, map(re.compile(pattern).match, among))) / max(1, len(among))

    if may_be_a_snapshot and share(_SNAPSHOT_LINE) > 0.8:
        return "snapshot"
    if share(BRANCH) > 0.5:
        return "tree"
    if _later_starts(text):  # What stands before it may look like anything, as headers look like YAML.
        return None
    if share(_ALIGNED_FIELD) > 0.4 and share(r"[ \t]") > 0.3:
        return "tree"
    # Further down, any text may stand in a block scalar.
    said = [line for line in lines if not re.match(_YAML_ASIDE, line)][:4]
    if share(_YAML_LINE, said[:1]) and share(_YAML_LINE, said) >= 0.5:
        return "YAML"
    return "tree" if share(r"[ \t]") > 0.7 else None


def _end_of_markup(text: str) -> int:
    """After the last line that ends a tag. A program's own remarks may follow."""
    return text.rfind(">\n") + 1 if ">\n" in text and not text.rstrip().endswith(">") else len(text)
