"""An HTML page as nodes: its title, its headings and its blocks of text. Scripts and styles are left out.

The main text is what lies in `<main>`, or else in the only `<article>`, or else in the body, but for menus, sidebars,
footers and what is hidden. Those have the role `aside`.
"""

import re

from lxml import etree

from .tree import Tree, TreeNode, check_depth, check_parts, tree_of_nodes

_HtmlElement = etree._Element  # pyright: ignore[reportPrivateUsage]  # noqa: SLF001

_UNREAD = {"head", "script", "style", "svg", "template", "noscript", "iframe", "canvas", "title"}
_HEADINGS = {"h1", "h2", "h3", "h4", "h5", "h6"}
_MARKS = {"sup": ("^", ""), "sub": ("_", ""), "del": ("~~", "~~"), "s": ("~~", "~~")}
"""What stands before and after the text of a tag that changes its meaning."""
_CELLS = {"td", "th"}
_BLOCK = re.compile(
    "address|article|aside|blockquote|body|br|caption|d[dlt]|details|div|fieldset|figcaption|figure|footer|form|h[1-6r]"
    "|header|li|main|nav|[ou]l|option|p|pre|section|summary|table|tr"
)
_ASIDE_TAGS = {"nav", "aside", "footer"}
_ASIDE_NAME = re.compile(
    r"(?i)(?:(?:site|main|page|top)[-_]?)?"
    r"(?:nav(?:bar|igation|header|footer)?|menu|sidebar|footer|breadcrumbs?|toc|banner|contentinfo|cookie[\w-]*)"
)
_PARTS_A_TAG = 3
"""The parser's own tree takes more memory than ours."""
_LONGEST_ROW = 600
"""A table whose row has more text than this only lays out the page."""


def read_html(text: str, first_line: int) -> Tree:
    """Raises `ValueError` if the page has no text, or is past the limits."""
    check_parts(_PARTS_A_TAG * text.count("<"))
    parser = etree.HTMLParser(encoding="utf-8", no_network=True, remove_comments=True, remove_pis=True)
    try:
        root = etree.fromstring(text.encode(), parser)
    except etree.LxmlError as error:
        raise ValueError(str(error)) from None
    for fatal in parser.error_log.filter_from_fatals():  # The parser has then dropped the rest.
        raise ValueError(fatal.message)
    if root is None:  # pyright: ignore[reportUnnecessaryComparison]
        raise ValueError("it has no text")
    articles = root.findall(".//article")
    main = [*root.findall(".//main"), *root.findall(".//*[@role='main']"), *(articles if len(articles) == 1 else ())]
    page = _PageReader(first_line, next((each for each in main if "".join(each.itertext()).strip()), root))
    for title in root.findall("head/title")[:1]:
        page.add_title(title)
    page.add(root, is_aside=True)
    return tree_of_nodes("HTML", page.nodes)


class _PageReader:
    """Gathers inline text, and makes a node of it wherever a block begins or ends."""

    def __init__(self, first_line: int, main: _HtmlElement) -> None:
        self.nodes: list[TreeNode] = []
        self._lines_before = first_line - 1
        self._main = main
        self._texts: list[str] = []
        self._urls: list[str] = []
        self._line = first_line
        self._depth = 0
        """The level of the last heading."""

    def add_title(self, title: _HtmlElement) -> None:
        self._begin(title)
        self._texts += title.itertext()
        self._end("title")

    def add(self, element: _HtmlElement, is_aside: bool, depth: int = 0, is_in_a_line: bool = False) -> None:
        """`is_aside` says so of its parent. With `is_in_a_line`, as in a heading or a row, blocks run on."""
        tag = str(element.tag)
        if tag in _UNREAD or (_is_hidden(element) and not _BLOCK.fullmatch(tag)):
            return
        check_depth(depth)
        outer_role = "aside" if is_aside else "text"
        is_block = bool(_BLOCK.fullmatch(tag)) or element is self._main
        if is_block:
            is_aside = element is not self._main and (is_aside or self._is_aside(element))
        role = "aside" if is_aside else tag if tag in _HEADINGS else "term" if tag == "dt" else "text"
        if is_block and not is_in_a_line:
            self._end(outer_role)
            self._begin(element)
        if tag == "pre" and not is_in_a_line:
            self._add_lines("".join(element.itertext()), role)
            return
        self._texts.append(self._opening(element, is_block))
        if tag == "a" and (url := element.get("href")):
            self._urls.append(url)
        self._texts.append(element.text or "")
        is_a_line = is_in_a_line or tag in _HEADINGS or (tag == "tr" and _is_a_row_of_data(element))
        for child in element:
            self.add(child, is_aside, depth + 1, is_a_line)
            self._texts.append(child.tail or "")
        self._texts.append(_MARKS.get(tag, ("", ""))[1])
        if is_block and is_in_a_line:
            self._texts.append(" ")
        elif is_block:
            self._end(role)

    def _is_aside(self, element: _HtmlElement) -> bool:
        if element.tag in _ASIDE_TAGS or _is_hidden(element):
            return True
        names = " ".join(element.get(name, "") for name in ("role", "id", "class")).split()
        # A theme may name the whole page after its sidebar, and a manual may have a section with the id `menu`.
        return any(map(_ASIDE_NAME.fullmatch, names)) and element.tag not in ("body", "section", *_HEADINGS)

    def _opening(self, element: _HtmlElement, is_block: bool) -> str:
        if element.tag in _CELLS:
            return " | " if element.getprevious() is not None else ""
        if element.tag == "img":
            return f" {element.get('alt', '')} "
        if element.tag in _MARKS:
            return _MARKS[str(element.tag)][0]
        # A style may set two neighbours apart, and two numbers must not run together.
        before = element.getprevious()
        touches = before is not None and not before.tail and (before.text or " ")[-1].isalnum()
        return " " if is_block or (touches and (element.text or " ")[0].isalnum()) else ""

    def _begin(self, element: _HtmlElement) -> None:
        self._line = self._lines_before + (element.sourceline or 1)

    def _end(self, role: str) -> None:
        text = " ".join("".join(self._texts).split())
        if text.strip("| "):
            self._depth = int(role[1]) if role in _HEADINGS else self._depth
            self._append(text, role)
        self._texts, self._urls = [], []

    def _add_lines(self, text: str, role: str) -> None:
        for line in filter(str.strip, text.split("\n")):
            self._append(line.rstrip(), role)

    def _append(self, text: str, role: str) -> None:
        node = TreeNode(line=self._line, depth=self._depth - (role in _HEADINGS), role=role, text=text)
        if self._urls:
            node["urls"] = self._urls
        self.nodes.append(node)


def _is_hidden(element: _HtmlElement) -> bool:
    style = element.get("style", "").replace(" ", "")
    return "hidden" in element.attrib or "display:none" in style or "visibility:hidden" in style


def _is_a_row_of_data(row: _HtmlElement) -> bool:
    lays_out = next(row.iterdescendants("table", *_HEADINGS), None) is not None
    return not lays_out and sum(len(text.strip()) for text in row.itertext()) <= _LONGEST_ROW
