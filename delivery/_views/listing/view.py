"""Opening a listing's folders from the top down, as far as there is room."""

from __future__ import annotations

import heapq
import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence

from ..._excerpt.arrangement import Draft
from ..._excerpt.sheet import LINE_WIDTH, Sheet
from ..._excerpt.shorten import shorten
from ..._excerpt.transcript import Transcript
from ..._text import plural
from ..document import DocumentView
from ..taking import best_answers
from ..unusual import unlike_lines
from .parsing import ListedPath, ParsedListing

_NOT_THE_PROJECTS_OWN = {
    "node_modules", ".git", ".hg", ".venv", "venv", "site-packages", "__pycache__", ".tox", "vendor",
}  # fmt: skip
_SIBLINGS_A_LEVEL = 20
"""So many entries of a folder are worth as much as going one level deeper."""
_TOKENS_AN_ANSWER = 40
_TOKENS_AN_ODD_ENTRY = 250
_MOST_MESSAGES = 3
_NAMED_ENDINGS = 3
_FEW_ENDINGS = 8
_DEEPEST = 100
_UNITS = {"": 1, "K": 1, "M": 1 << 10, "G": 1 << 20, "T": 1 << 30}


class ListingView:
    def suits(self, sheet: Sheet, transcript: Transcript) -> bool:
        return isinstance(transcript.parsed, ParsedListing)

    def show(self, sheet: Sheet, transcript: Transcript, share: float) -> None:
        listing = transcript.parsed
        assert isinstance(listing, ParsedListing)
        entries, root = listing.entries, _Node.root_of(listing.entries)
        answers = best_answers(sheet.intent, [entry.path for entry in entries] if sheet.intent else [])
        odd = (
            position
            for position in unlike_lines([entry.row for entry in entries])
            if _NOT_THE_PROJECTS_OWN.isdisjoint(entries[position].path.split("/"))
        )
        wanted = [
            *answers[: int(share / _TOKENS_AN_ANSWER)],
            *itertools.islice(odd, 1 + int(share / _TOKENS_AN_ODD_ENTRY)),
        ]
        first = (node for position in wanted for node in root.way_to(entries[position]))
        order = list(dict.fromkeys([*first, *_shallowest_first(root, int(share) + 1)]))
        fewest = next((count for count, node in enumerate(order, 1) if node.entry or not node.is_alone), 1)

        def draft(steps: int) -> Draft:
            return _ListingLayout(transcript, listing, root, order[: fewest + steps]).draft()

        if not sheet.arrange(transcript, draft, len(order) - fewest, share):
            DocumentView().show(sheet, transcript, share)


class _Node:
    """A file or a folder. Few are ever opened, so children are made only when they are asked for."""

    __slots__ = ("_children", "depth", "entry", "name", "parent", "paths", "unsorted")

    def __init__(self, name: str, parent: _Node | None) -> None:
        self.name = name
        self.parent = parent
        self.depth: int = parent.depth + 1 if parent else 0
        self.entry: ListedPath | None = None
        """A folder may have none."""
        self.paths = 0
        """How many are listed below it."""
        self.unsorted: list[ListedPath] | None = None
        """The entries below it, until it has children."""
        self._children: dict[str, _Node] | None = None

    @staticmethod
    def root_of(entries: list[ListedPath]) -> _Node:
        root = _Node("", None)
        root.unsorted, root.paths = entries, len(entries)
        return root

    @property
    def path(self) -> str:
        return f"{self.parent.path}/{self.name}" if self.parent and self.parent.parent else self.name

    @property
    def is_alone(self) -> bool:
        """Whether its folder holds nothing else."""
        return self.parent is not None and len(self.parent.children) == 1

    @property
    def children(self) -> dict[str, _Node]:
        if self._children is None:
            self._children, start = {}, len(self.path) + 1 if self.parent else 0
            for entry in self.unsorted or ():
                self._add(entry, start, self._children)
            self.unsorted = None
        return self._children

    def way_to(self, entry: ListedPath) -> Iterator[_Node]:
        """From the outermost folder down to the entry's own node."""
        node = self
        for name in entry.path.split("/", _DEEPEST):
            yield (node := node.children[name])

    def _add(self, entry: ListedPath, start: int, children: dict[str, _Node]) -> None:
        end = entry.path.find("/", start) if self.depth < _DEEPEST else -1
        name = entry.path[start:] if end < 0 else entry.path[start:end]
        child = children.get(name) or children.setdefault(name, _Node(name, self))
        if end < 0:
            child.entry = entry
        else:
            child.unsorted = child.unsorted or []
            child.unsorted.append(entry)
            child.paths += 1


def _shallowest_first(root: _Node, most: int) -> list[_Node]:
    """Each folder comes before what it holds. What a project only installs stays closed, unless it is all there is."""
    tickets = itertools.count()
    queue = [(0.0, next(tickets), root)]
    order: list[_Node] = []
    while queue and len(order) <= most:
        level, _, node = heapq.heappop(queue)
        order.append(node)
        if node.paths and (node.name not in _NOT_THE_PROJECTS_OWN or node.paths >= root.paths - node.depth):
            step = 0 if len(node.children) == 1 else 1
            for rank, child in enumerate(_most_telling_first(node.children.values(), most)):
                heapq.heappush(queue, (level + step + rank / _SIBLINGS_A_LEVEL, next(tickets), child))
    return order[1:]


def _most_telling_first(nodes: Collection[_Node], most: int) -> list[_Node]:
    """The largest if they have sizes. Otherwise folders, and then files in order.

    Among a few sorts of file, one of each comes before a second, so that the odd one is seen.
    """
    seen: Counter[str] = Counter()
    has_few_sorts = len(set(map(_ending, nodes))) <= _FEW_ENDINGS

    def rank(node: _Node) -> tuple[float, bool, int]:
        size = node.entry and re.match(r"([0-9]+(?:\.[0-9]+)?)([KMGT]?)\t", node.entry.row)
        seen[_ending(node)] += has_few_sorts
        return -float(size[1]) * _UNITS[size[2]] if size else 0, not node.paths, -node.paths or seen[_ending(node)]

    return heapq.nsmallest(most, nodes, key=rank)


def _ending(node: _Node) -> str:
    stem, _, suffix = node.name.rpartition(".")
    return f".{suffix}" if stem and len(suffix) < 10 and suffix[:1].isalpha() and not node.paths else ""


def _count(nodes: Sequence[_Node]) -> int:
    return sum(node.paths + (node.entry is not None) for node in nodes)


def _sorts(nodes: Sequence[_Node]) -> str:
    """What these are, such as `10 .py, 12 in 2 folders`."""
    endings = Counter(ending for node in nodes if (ending := _ending(node))).most_common(_NAMED_ENDINGS)
    sorts = [f"{count} {ending}" for ending, count in endings if count > 1 and count >= len(nodes) / 20]
    if folders := [node for node in nodes if node.paths]:
        sorts.append(f"{_count(folders)} in {plural(len(folders), 'folder')}")
    return ", ".join(sorts)


class _ListingLayout:
    def __init__(self, transcript: Transcript, listing: ParsedListing, root: _Node, nodes: Sequence[_Node]) -> None:
        self._transcript = transcript
        self._listing = listing
        self._root = root
        self._messages = listing.messages[-_MOST_MESSAGES:] if len(nodes) > 1 else []
        self._shown = [*self._messages, *(node.entry.position for node in nodes if node.entry)]
        self._open: dict[_Node | None, set[_Node]] = defaultdict(set)
        for node in nodes:
            self._open[node.parent].add(node)

    def draft(self) -> Draft:
        rows = [*self._inside(self._root), *(_shortened(self._transcript.lines[index]) for index in self._messages)]
        if unseen := len(self._listing.messages) - len(self._messages):
            rows.append(f"[... {plural(unseen, 'more message')}]")
        return Draft(rows, self._shown, f"{plural(self._root.paths, 'path')}, grouped by folder")

    def _inside(self, folder: _Node) -> Iterator[str]:
        shown = self._open[folder]
        for node in filter(shown.__contains__, folder.children.values()):
            row = _shortened(node.entry.row if node.entry else f"{node.path}/")
            if node.paths and not self._open[node]:
                yield f"{row} [... {node.paths} inside]"
                continue
            if node.entry:
                yield row
            yield from self._inside(node)
        if rest := [node for node in folder.children.values() if node not in shown]:
            where, sorts = f" in {_shortened(folder.path)}/" if folder.parent else "", _sorts(rest)
            yield f"[... {_count(rest)} more{where}{sorts and ': '}{sorts}]"


def _shortened(text: str) -> str:
    return shorten(text, LINE_WIDTH)
