"""Showing nodes: those of an indented tree, a page or a snapshot, each under what gives it meaning."""

import bisect
import itertools
from collections.abc import Iterable, Iterator, Sequence

from ...._base.text import plural
from ..._analysis.transcript import Transcript
from ..._analysis.trees.tree import LineSpan, Tree
from ..excerpt import Draft, Pointer, shorten
from .asked import answers_among
from .markers import read_of_part
from .nodes import rank_branches, rank_page
from .snapshot import rank_snapshot

_RANKINGS = {"HTML": rank_page, "snapshot": rank_snapshot, "tree": rank_branches}

_CHARACTERS_A_TOKEN = 3.5
_TOKENS_A_ROW = 4
_LEAST_WIDTH = 160
_CHARACTERS_OF_A_ROW = 0.4
"""For each token of the room, unless there are few rows."""
_ASKED_SHARE = 0.4
_LEAST_GAP_IN_A_SNAPSHOT = 8
"""Nearly every row has a smaller one after it, which only the last marker counts."""


class NodeOutline:
    """Rows for the nodes that are worth one, and the order in which they are chosen."""

    def __init__(self, transcript: Transcript, tree: Tree, intent: str, room: float) -> None:
        self._transcript = transcript
        self._nodes, self._format = tree.nodes, tree.format
        self._room = room
        self._rows, (first_turn, *turns) = _RANKINGS[tree.format](tree.nodes)
        self._indexes = list(self._rows)
        main_rows = sum(self._nodes[index].get("role") != "aside" for index in self._rows)
        self._width = int(max(_LEAST_WIDTH, room * _CHARACTERS_OF_A_ROW, room * 2 / (main_rows or 1)))
        self._chosen: dict[int, None] = {}
        self._ends: list[int] = []
        """How many nodes are chosen after each choice, which brings those that it needs."""
        answers = answers_among(intent, [row.text for row in self._rows.values()]) if intent else []
        asked = (self._indexes[position] for position in answers)
        with_sequels = (each for index in asked for each in (index, *self._rows[index].sequel))
        for turn in (first_turn, (with_sequels, _ASKED_SHARE), *turns):
            self._choose(*turn)

    @property
    def fullest(self) -> int:
        """The highest level of detail for `draft`."""
        return max(0, len(self._ends) - 1)

    def draft(self, level: int) -> Draft:
        shown = sorted(itertools.islice(self._chosen, self._ends[level] if self._ends else 0))
        rows: list[str | Pointer] = []
        depths: dict[int | None, int] = {None: -1}
        is_any_cut = False
        for index, following in itertools.pairwise([*shown, len(self._nodes)]):
            depths[index] = depths[self._rows[index].parent] + 1
            text, is_cut = shorten(self._rows[index].text, self._width)
            is_any_cut = is_any_cut or is_cut
            rows += self._with_its_gap("  " * depths[index] + text, index, following)
        if len(shown) < len(self._nodes):
            rows.append(self._marker(shown))
        if self._format != "tree":
            return Draft(rows)
        lines = [self._nodes[index]["line"] - self._transcript.first_number for index in shown]
        return Draft(rows, lines, cuts_lines=is_any_cut)

    def _with_its_gap(self, row: str, index: int, following: int) -> Iterator[str]:
        """The row of a node, and what stands for the nodes between it and the next that is shown."""
        nodes, gap = self._nodes, range(index + 1, following)
        if self._format == "snapshot":
            yield row
            rows = bisect.bisect_left(self._indexes, following) - bisect.bisect_right(self._indexes, index)
            if rows >= _LEAST_GAP_IN_A_SNAPSHOT:
                yield f"[... {len(gap)} nodes]"
            return
        is_in_a_tree = self._format == "tree"
        beside = next((at for at in gap if is_in_a_tree and nodes[at]["depth"] <= nodes[index]["depth"]), following)
        yield f"{row} [+{beside - gap.start}]" if beside > gap.start else row
        if beside < following:
            yield f"{'  ' * nodes[beside]['depth']}[... {plural(following - beside, 'node')}]"

    def _marker(self, shown: Sequence[int]) -> Pointer:
        nodes, is_shown = self._nodes, set(shown).__contains__
        unshown = itertools.filterfalse(is_shown, self._rows)
        first = next((index for index in unshown if nodes[index].get("role") != "aside"), 0)
        said = (
            f"{len(nodes) - len(shown)} of {plural(len(nodes), 'block' if self._format == 'HTML' else 'node')} omitted"
        )
        if self._format == "snapshot":
            query = f"[{first}:] | [?text].[role, text, ref]"
        elif self._format == "HTML":
            said, query = f"{said}, +N of them after a line", f"[{first}:].text"
        else:
            said, query = f"{said}, +N of them under a line", f"[{first}:].[depth, text]"
        span = LineSpan(nodes[first]["line"], self._transcript.last_number)
        return Pointer(said, read_of_part(self._transcript, query, lambda: span))

    def _choose(self, indexes: Iterable[int], share: float) -> None:
        """Until they cost about that share of the room."""
        left = self._room * share
        for wanted in indexes:
            if left <= 0:
                return
            waiting, before = [wanted], len(self._chosen)
            while waiting:
                if (index := waiting.pop()) not in self._chosen:
                    self._chosen[index] = None
                    row = self._rows[index]
                    waiting += [*row.needs, *([] if row.parent is None else [row.parent])]
                    left -= min(len(row.text), self._width) / _CHARACTERS_A_TOKEN + _TOKENS_A_ROW
            if len(self._chosen) > before:
                self._ends.append(len(self._chosen))
