"""Showing nodes: those of an indented tree, a page or a snapshot, each under what gives it meaning."""

import itertools
from collections.abc import Iterable, Sequence

from ...._base.text import plural
from ..._analysis.transcript import Transcript
from ..._analysis.trees.tree import Span, Tree
from ..excerpt import Draft, Pointer, shorten
from ..taking import best_answers
from .markers import read_of_part
from .nodes import rank_branches, rank_page
from .snapshot import rank_snapshot

_CHARACTERS_A_TOKEN = 3.5
_TOKENS_A_ROW = 4
_LEAST_WIDTH = 160
_ASKED_SHARE = 0.4
_RANKINGS = {"HTML": rank_page, "snapshot": rank_snapshot, "tree": rank_branches}


class Outline:
    """Rows for the nodes that are worth one, and the order in which they are chosen."""

    def __init__(self, transcript: Transcript, tree: Tree, intent: str, room: float) -> None:
        self._transcript = transcript
        self._tree = tree
        self._room = room
        self._width = int(max(_LEAST_WIDTH, room * 0.4, room * 3 / len(tree.nodes)))
        self._chosen: dict[int, None] = {}
        self.ends: list[int] = []
        """How many nodes are chosen after each choice, which brings those that it needs."""
        self._rows, turns = _RANKINGS[tree.format](tree.nodes)
        indexes = list(self._rows)
        answers = best_answers(intent, [row.text for row in self._rows.values()]) if intent else []
        for turn in (turns[0], ((indexes[position] for position in answers), _ASKED_SHARE), *turns[1:]):
            self._choose(*turn)

    def draft(self, choices: int) -> Draft:
        nodes, format = self._tree.nodes, self._tree.format
        shown = sorted(itertools.islice(self._chosen, self.ends[choices] if self.ends else 0))
        rows: list[str | Pointer] = []
        depths: dict[int | None, int] = {None: -1}
        is_any_cut = False
        for index, following in itertools.pairwise([*shown, len(nodes)]):
            row = self._rows[index]
            depths[index] = depths[row.parent] + 1
            text, is_cut = shorten(row.text, self._width)
            is_any_cut = is_any_cut or is_cut
            # In a snapshot nearly every row would have a count, of nodes that only wrap others.
            count = f" [+{following - index - 1}]" if following > index + 1 and format != "snapshot" else ""
            rows.append("  " * depths[index] + text + count)
        if len(shown) < len(nodes):
            rows.append(self._marker(shown))
        lines = [nodes[index]["line"] - self._transcript.first_number for index in shown] if format == "tree" else []
        return Draft(rows, lines, cuts_lines=is_any_cut)

    def _marker(self, shown: Sequence[int]) -> Pointer:
        nodes, format = self._tree.nodes, self._tree.format
        unshown = sorted(set(range(len(nodes))) - set(shown))
        first = next((at for at in unshown if at in self._rows and nodes[at].get("role") != "aside"), unshown[0])
        said = f"{len(unshown)} of {plural(len(nodes), 'block' if format == 'HTML' else 'node')} omitted"
        if format == "snapshot":
            query = f"[{first}:] | [?text].[role, text, ref]"
        else:
            said += ", as +N counts after a line"
            query = f"[{first}:].text" if format == "HTML" else f"[{first}:].[depth, text]"
        span = Span(nodes[first]["line"], self._transcript.last_number)
        return Pointer(said, read_of_part(self._transcript, query, lambda: span))

    def _choose(self, indexes: Iterable[int], share: float) -> None:
        """Until they cost about that share of the room."""
        left = self._room * share
        for index in indexes:
            if left <= 0:
                return
            waiting, before = [index], len(self._chosen)
            while waiting:
                if (index := waiting.pop()) not in self._chosen:
                    self._chosen[index] = None
                    row = self._rows[index]
                    waiting += [*row.needs, *([] if row.parent is None else [row.parent])]
                    left -= min(len(row.text), self._width) / _CHARACTERS_A_TOKEN + _TOKENS_A_ROW
            if len(self._chosen) > before:
                self.ends.append(len(self._chosen))
