"""Opening a listing's folders from the top down, as far as there is room."""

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
from ..view import SHARE_FOR_PATHS
from .tree import Node, Tree

_NOT_THE_PROJECTS_OWN = {
    "node_modules", ".git", ".hg", ".venv", "venv", "site-packages", "__pycache__", ".tox", "vendor",
}  # fmt: skip
_SIBLINGS_A_LEVEL = 20
"""So many entries of a folder are worth as much as going one level deeper."""
_TOKENS_AN_ANSWER = 40
_MOST_OTHER_LINES = 3
_NAMED_ENDINGS = 3
_FEW_ENDINGS = 8
_UNITS = {"": 1, "K": 1, "M": 1 << 10, "G": 1 << 20, "T": 1 << 30}


class ListingView:
    def suits(self, sheet: Sheet, transcript: Transcript) -> bool:
        return transcript.kind == "listing"

    def show(self, sheet: Sheet, transcript: Transcript, share: float) -> None:
        tree = Tree(transcript.lines)
        answers = best_answers(sheet.intent, [node.path for node in tree.listed] if sheet.intent else [])
        asked_for = (node for at in answers[: int(share / _TOKENS_AN_ANSWER)] for node in tree.listed[at].ancestry())
        order = list(dict.fromkeys([*asked_for, *itertools.islice(_shallowest_first(tree.root), int(share))]))

        def draft(steps: int) -> Draft:
            return _ListingLayout(transcript, tree, order[:steps]).draft()

        if not sheet.arrange(transcript, draft, len(order), share * SHARE_FOR_PATHS):
            DocumentView().show(sheet, transcript, share)


def _shallowest_first(root: Node) -> Iterator[Node]:
    """Each folder comes before what it holds. What a project only installs stays closed, unless it is all there is."""
    tickets = itertools.count()
    queue = [(0.0, next(tickets), root)]
    while queue:
        level, _, node = heapq.heappop(queue)
        if node is not root:
            yield node
        if node.name not in _NOT_THE_PROJECTS_OWN or node.paths >= root.paths - len(node.ancestry()):
            step = 0 if len(node.children) == 1 else 1
            for rank, child in enumerate(_most_telling_first(node.children.values())):
                heapq.heappush(queue, (level + step + rank / _SIBLINGS_A_LEVEL, next(tickets), child))


def _most_telling_first(nodes: Collection[Node]) -> list[Node]:
    """The largest if they have sizes. Otherwise folders, and then files in order.

    Among a few sorts of file, one of each comes before a second, so that the odd one is seen.
    """
    seen: Counter[str] = Counter()
    has_few_sorts = len(set(map(_ending, nodes))) <= _FEW_ENDINGS

    def rank(node: Node) -> tuple[float, bool, int]:
        size = re.match(r"([0-9]+(?:\.[0-9]+)?)([KMGT]?)\t", node.row)
        seen[_ending(node)] += has_few_sorts
        return -float(size[1]) * _UNITS[size[2]] if size else 0, not node.children, -node.paths or seen[_ending(node)]

    return sorted(nodes, key=rank)


def _ending(node: Node) -> str:
    stem, _, suffix = node.name.rpartition(".")
    return f".{suffix}" if stem and len(suffix) < 10 and suffix[:1].isalpha() and not node.children else ""


def _count(nodes: Sequence[Node]) -> int:
    return sum(node.paths + (node.index is not None) for node in nodes)


def _sorts(nodes: Sequence[Node]) -> str:
    """What these are, such as `10 .py, 12 in 2 folders`."""
    endings = Counter(ending for node in nodes if (ending := _ending(node))).most_common(_NAMED_ENDINGS)
    sorts = [f"{count} {ending}" for ending, count in endings if count > 1 and count >= len(nodes) / 20]
    if folders := [node for node in nodes if node.children]:
        sorts.append(f"{_count(folders)} in {plural(len(folders), 'folder')}")
    return ", ".join(sorts)


class _ListingLayout:
    def __init__(self, transcript: Transcript, tree: Tree, nodes: Sequence[Node]) -> None:
        self._transcript = transcript
        self._tree = tree
        self._or_more = "" if transcript.is_complete else "+"
        self._others = tree.remarks[-_MOST_OTHER_LINES:] if nodes else []
        self._shown = [*self._others, *(node.index for node in nodes if node.index is not None)]
        self._open: dict[Node | None, set[Node]] = defaultdict(set)
        for node in nodes:
            self._open[node.parent].add(node)

    def draft(self) -> Draft:
        transcript, tree = self._transcript, self._tree
        rows = [*self._inside(tree.root), *(self._shortened(transcript.lines[i], i) for i in self._others)]
        if unseen := len(tree.remarks) - len(self._others):
            rows.append(f"[... {plural(unseen, 'more line')} without a path]")
        if not transcript.is_complete:
            rows.append(f"[... {transcript.last_number - len(transcript)} lines were too many to count]")
        return Draft(rows, self._shown, f"{tree.root.paths}{self._or_more} paths, grouped by folder")

    def _inside(self, folder: Node) -> Iterator[str]:
        shown = self._open[folder]
        for node in filter(shown.__contains__, folder.children.values()):
            row = self._shortened(node.row or f"{node.path}/", node.index)
            if node.children and not self._open[node]:
                yield f"{row} [... {node.paths}{self._or_more} inside]"
                continue
            if node.row:
                yield row
            yield from self._inside(node)
        if rest := [node for node in folder.children.values() if node not in shown]:
            where, sorts = f" in {self._shortened(folder.path, None)}/" if folder.parent else "", _sorts(rest)
            yield f"[... {_count(rest)}{self._or_more} more{where}{sorts and ': '}{sorts}]"

    def _shortened(self, text: str, index: int | None) -> str:
        holes = self._transcript.holes.get(-1 if index is None else index, [])
        return shorten(text, LINE_WIDTH, holes=holes)
