"""XML as a tree.

The rules:

1. An element is an object of its attributes, its children by their tags, and its `text`. With only text, it is that.
2. A tag that repeats under some parent is an array under every parent of that name, so that one query suits them all.
3. Where grouping by tag would lose the order, as in a property list or marked-up text, `children` has them in order.
4. An attribute that has a child's name gets an `@`, and the text a `#`.
"""

import itertools
from xml.parsers import expat

from ..json import Json
from .tree import LineSpan, Tree, check_depth, check_parts


class _XmlElement:
    def __init__(self, tag: str, attributes: dict[str, str], line: int) -> None:
        self.tag = tag
        self.attributes = attributes
        self.content: list[_XmlElement | str] = []
        self.first_line = self.last_line = line


def read_xml(text: str, first_line: int) -> Tree:
    """Raises `ValueError` unless all of the text is XML within the limits, and declares no entity."""
    check_parts(text.count("<") + text.count('="'))
    stripped = text.lstrip()
    reader = _Reader(first_line + text.count("\n", 0, len(text) - len(stripped)))
    element = reader.read(stripped)
    spans: dict[int, LineSpan] = {}
    root: Json = {element.tag: _value(element, reader.repeated, spans)}
    spans[id(root)] = LineSpan(element.first_line, element.last_line)
    return Tree("XML", root, lambda: spans, comments=reader.comments)


class _Reader:
    def __init__(self, first_line: int) -> None:
        self._lines_before = first_line - 1
        self._parser = parser = expat.ParserCreate()
        self._open = [_XmlElement("", {}, first_line)]
        self.repeated: set[tuple[str, str]] = set()
        """Each parent's tag, with that of a child which it may have several of."""
        self.comments = 0
        parser.buffer_text = True
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler, parser.CommentHandler = self._text, self._comment
        parser.EntityDeclHandler = parser.SkippedEntityHandler = self._entity

    def read(self, text: str) -> _XmlElement:
        try:
            self._parser.Parse(text, True)
        except expat.ExpatError as error:
            raise ValueError(str(error)) from None
        return _children(self._open[0])[0]

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        check_depth(len(self._open))
        element = _XmlElement(tag, attributes, self._lines_before + self._parser.CurrentLineNumber)
        self._open[-1].content.append(element)
        self._open.append(element)

    def _end(self, tag: str) -> None:
        element = self._open.pop()
        element.last_line = self._lines_before + self._parser.CurrentLineNumber
        tags = sorted(child.tag for child in _children(element))
        self.repeated.update((tag, child) for child, following in itertools.pairwise(tags) if child == following)

    def _text(self, text: str) -> None:
        self._open[-1].content.append(text)

    def _comment(self, text: str) -> None:
        self.comments += 1

    def _entity(self, name: str, *details: object) -> None:
        raise ValueError(f"it needs the entity {name[:40]!r}")


def _children(element: _XmlElement) -> list[_XmlElement]:
    return [part for part in element.content if isinstance(part, _XmlElement)]


def _value(element: _XmlElement, repeated: set[tuple[str, str]], spans: dict[int, LineSpan]) -> Json:
    children = _children(element)
    text = "".join(part for part in element.content if isinstance(part, str))
    if not children and not element.attributes:
        return text
    runs = [(tag, list(run)) for tag, run in itertools.groupby(children, lambda child: child.tag)]
    inner: dict[str, Json] = {}
    if len(dict(runs)) < len(runs) or (children and text.strip()):
        parts = (part for part in element.content if not isinstance(part, str) or part.strip())
        inner["children"] = [
            part if isinstance(part, str) else {part.tag: _value(part, repeated, spans)} for part in parts
        ]
    elif children:
        for tag, run in runs:
            values = [_value(child, repeated, spans) for child in run]
            inner[tag] = values if (element.tag, tag) in repeated else values[0]
    elif text.strip():
        inner["#text" if "text" in element.attributes else "text"] = text
    value: dict[str, Json] = {f"@{name}" if name in inner else name: each for name, each in element.attributes.items()}
    value |= inner
    spans[id(value)] = LineSpan(element.first_line, element.last_line)
    return value
