"""Which nodes of an indented tree or a page are worth a row, what each needs beside it, and their order."""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from ...._base.quick_typing import NamedTuple
from ..._analysis.trees.oddities import tells_of_trouble
from ..._analysis.trees.tree import TreeNode
from ..._analysis.unusual import odd_values, oddest_first

# Shares of the room.
OPENING_SHARE = 0.12
ODD_SHARE = 0.25
HEADINGS_SHARE = 0.6
ALL_THE_REST = 2.0
_FIRST_BLOCKS_SHARE = 0.4
_TERMS_SHARE = 0.3

_LEAST_MAIN_TEXT = 200
"""With fewer characters, the rest of a page is shown too: what was taken for a sidebar may be its content."""
_TRIED_WIDTH = 200
_NODES_A_REMARK = 5
"""With more kinds of remark than that, the nodes are free text, and a rare one says nothing."""


class NodeRow(NamedTuple):
    text: str
    needs: Sequence[int] = ()
    """The nodes that give it meaning. Each is shown whenever it is."""
    parent: int | None = None
    """It is indented under this node, which it needs too."""
    sequel: Sequence[int] = ()
    """The next few nodes, which a reader who asks for it will want too."""


class Ranking(NamedTuple):
    rows: dict[int, NodeRow]
    """By the indexes of their nodes."""
    turns: list[tuple[Iterable[int], float]]
    """Nodes in the order of their worth, each group with the share of the room that it may take."""


def parents_of(nodes: Sequence[TreeNode]) -> list[int | None]:
    """For each node, the nearest one above it that is less deep."""
    parents: list[int | None] = []
    ancestors: list[int] = []
    for index, node in enumerate(nodes):
        while ancestors and nodes[ancestors[-1]]["depth"] >= node["depth"]:
            ancestors.pop()
        parents.append(ancestors[-1] if ancestors else None)
        ancestors.append(index)
    return parents


def odd_among(texts: Mapping[int, str]) -> list[int]:
    """The nodes with a text that few of the others have, the oddest first. A word of trouble leads."""
    indexes, found = list(texts), odd_values([text[:_TRIED_WIDTH] for text in texts.values()])
    odd = (indexes[oddity.row] for oddity in oddest_first(found))
    return sorted(odd, key=lambda index: not tells_of_trouble(texts[index]))


def rank_branches(nodes: Sequence[TreeNode]) -> Ranking:
    """Nodes with an unusual remark, and then level by level."""
    rows = {index: NodeRow(nodes[index]["text"], (), parent) for index, parent in enumerate(parents_of(nodes))}
    remarks = {index: _remark_in(node["text"]) for index, node in enumerate(nodes)}
    counts = Counter(remarks.values())
    troubles = {remark for remark, count in counts.items() if 2 * count < len(nodes) and tells_of_trouble(remark)}
    by_depth = sorted(rows, key=lambda index: nodes[index]["depth"])
    odd = _one_of_each_first({index: remarks[index] for index in by_depth if remarks[index] in troubles})
    if len(counts) * _NODES_A_REMARK <= len(nodes):
        odd += [index for index in odd_among(remarks) if remarks[index]]
    return Ranking(rows, [(by_depth[:1], OPENING_SHARE), (odd, ODD_SHARE), (by_depth, ALL_THE_REST)])


def _remark_in(text: str) -> str:
    """Its plain words, other than a name at its start. The key of a setting counts."""
    first, *others = text[:_TRIED_WIDTH].split()
    words = [first, *others] if others and (first.isupper() or first.endswith(":")) else others
    key = [first] if others[:1] == ["="] else []
    return " ".join([*key, *(word for word in words if re.fullmatch(r"\W*[^\W\d_]{2,}\W*", word))])


def _one_of_each_first(texts: Mapping[int, str]) -> list[int]:
    alike: dict[str, list[int]] = defaultdict(list)
    for index, text in texts.items():
        alike[text].append(index)
    return [index for turn in itertools.zip_longest(*alike.values()) for index in turn if index is not None]


def rank_page(nodes: Sequence[TreeNode]) -> Ranking:
    """Its title, opening and headings, the first block under each, the terms that it defines, and then its text."""
    rows: dict[int, NodeRow] = {}
    by_role: dict[str, list[int]] = defaultdict(list)
    open_headings: list[int] = []
    for index, node in enumerate(nodes):
        role = re.sub("h[1-6]", "heading", node.get("role", ""))
        while role == "heading" and open_headings and nodes[open_headings[-1]]["depth"] >= node["depth"]:
            open_headings.pop()
        label = {"heading": "#" * (node["depth"] + 1) + " ", "title": "title: "}.get(role, "")
        rows[index] = NodeRow(label + node["text"], () if role == "aside" else open_headings[-1:])
        by_role[role].append(index)
        if role == "heading":
            open_headings.append(index)
    text = sorted(by_role["text"] + by_role["term"])
    headings = sorted(by_role["heading"], key=lambda index: nodes[index]["depth"])
    is_text = set(text).__contains__
    asides = by_role["aside"] if sum(len(rows[index].text) for index in text) < _LEAST_MAIN_TEXT else []
    turns = [
        (by_role["title"], OPENING_SHARE),
        (text, OPENING_SHARE),
        (headings, HEADINGS_SHARE),
        (_troubled_rows(nodes, text), ODD_SHARE),
        (filter(is_text, (index + 1 for index in headings)), _FIRST_BLOCKS_SHARE),
        (by_role["term"], _TERMS_SHARE),
        ([*sorted([*text, *headings]), *asides], ALL_THE_REST),
    ]
    return Ranking(rows, list(turns))


def _troubled_rows(nodes: Sequence[TreeNode], indexes: Sequence[int]) -> Iterator[int]:
    """The rows of a page's tables that have a rare word of trouble in a cell, after their table's first row."""
    for separators, run in itertools.groupby(indexes, lambda index: nodes[index]["text"].count(" | ")):
        header, *rows = run
        cells = {index: nodes[index]["text"].split(" | ") for index in rows} if separators else {}
        for column in range(1, separators + 1):
            texts = {index: each[column] for index, each in cells.items()}
            if troubled := [index for index in odd_among(texts) if tells_of_trouble(texts[index])]:
                yield from (header, *troubled)
