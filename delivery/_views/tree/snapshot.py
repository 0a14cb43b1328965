"""Which nodes of an accessibility snapshot are worth a row, and their order. Most only wrap others, and get none.

A *record* is a table's row, a list's item or an article. Whatever is shown of one comes with the node that names it.
"""

import functools
import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Sequence

from ..._analysis.tables import mask_numbers
from ..._analysis.trees.oddities import tells_of_trouble
from ..._analysis.trees.tree import TreeNode
from ..excerpt import shorten
from .nodes import ALL_THE_REST, HEADINGS_SHARE, ODD_SHARE, OPENING_SHARE, NodeRow, Ranking, odd_among, parents_of

# Roles, in lower case.
_FIELDS = {"button", "textbox", "searchbox", "checkbox", "radio", "combobox", "switch", "slider", "spinbutton", "tab"}
_CLICKABLE = _FIELDS | {"link", "menuitem", "treeitem", "option"}
_URGENT = {"alert", "alertdialog", "dialog", "status"}
_AROUND_THE_CONTENT = {"navigation", "banner", "contentinfo", "complementary"}
_REGIONS = _AROUND_THE_CONTENT | {"alert", "alertdialog", "dialog", "form", "search", "iframe"}
_RECORDS = {"row", "listitem", "article"}
_INLINE = {"text", "statictext", "linebreak", "code", "strong", "emphasis", "superscript", "subscript", "mark", "time"}

_POINTER = "[cursor=pointer]"
_NAME_WIDTH = 100
_MOST_COPIES = 2
"""A text that more nodes have does not say which one is meant."""
_WORDS_OF_A_SENTENCE = 7
_TRIED_NAMES = 20
_SEQUEL = 4


def rank_snapshot(nodes: Sequence[TreeNode]) -> Ranking:
    """Alerts, odd cells, headings and the opening; then what can be clicked, the most telling first; then the rest."""
    page = _SnapshotNodes(nodes)
    said = sorted(page.texts, key=lambda index: page.is_aside[index])
    urgent = [index for index in said if page.is_urgent(index)]
    headings = [index for index in said if page.roles[index] == "heading"]
    distinct = [index for index in said if not page.is_repeated(index)]
    sentences = (index for index in distinct if len(page.texts[index].split()) >= _WORDS_OF_A_SENTENCE)
    turns = [
        (urgent, ODD_SHARE),
        (page.odd, ODD_SHARE),
        (sorted(headings, key=page.level_of), HEADINGS_SHARE),
        (itertools.filterfalse(page.can_be_clicked, sentences), OPENING_SHARE / 2),
        (sorted(filter(page.is_a_target, distinct), key=page.rank), ALL_THE_REST),
        ([index for index in said if page.roles[index] not in _REGIONS], ALL_THE_REST),
    ]
    return Ranking(page.rows(), list(turns))


class _SnapshotNodes:
    def __init__(self, nodes: Sequence[TreeNode]) -> None:
        self._nodes = nodes
        self._parents = parents_of(nodes)
        self._children: dict[int | None, list[int]] = defaultdict(list)
        for index, parent in enumerate(self._parents):
            self._children[parent].append(index)
        self.roles = [node.get("role", "").lower() for node in nodes]
        self.is_aside = [around is not None for around in self._nearest(_AROUND_THE_CONTENT)]
        self._urgent_around = self._nearest(_URGENT)
        self._record_of = self._nearest(_RECORDS)
        self.texts = dict(self._said_below(None))
        """For each node that gets a row."""
        self._copies = Counter((self.roles[index], text) for index, text in self.texts.items())
        self._shapes = {index: mask_numbers(text) for index, text in self.texts.items()}
        self._alike = Counter(self._shapes.values())
        self._records: dict[int, list[int]] = defaultdict(list)
        for index in self.texts:
            if (record := self._record_of[index]) is not None:
                self._records[record].append(index)
        self._names = {
            record: max(own[:_TRIED_NAMES], key=self._worth_as_a_name) for record, own in self._records.items()
        }

    def can_be_clicked(self, index: int) -> bool:
        """A pointer counts only where it begins, since all that lies inside inherits it."""
        parent = self._parents[index]
        inherits_a_pointer = parent is not None and _POINTER in self._nodes[parent].get("state", "")
        has_a_pointer = _POINTER in self._nodes[index].get("state", "")
        return self.roles[index] in _CLICKABLE or (has_a_pointer and not inherits_a_pointer)

    def is_a_target(self, index: int) -> bool:
        """Whether it can be clicked or names a record."""
        return self.can_be_clicked(index) or self._is_a_name(index)

    def is_urgent(self, index: int) -> bool:
        return self._urgent_around[index] is not None or self.roles[index] == "rootwebarea"

    def is_repeated(self, index: int) -> bool:
        return self._copies[self.roles[index], self.texts[index]] > _MOST_COPIES

    def level_of(self, heading: int) -> int:
        level = re.search(r'level="?([1-6])', self._nodes[heading].get("state", ""))
        return int(level[1]) if level else 2

    def rank(self, index: int) -> tuple[bool, int, bool, int]:
        """Fields and buttons, then links that name a record, then others. What reads like many others comes last."""
        text, can_be_clicked = self.texts[index], self.can_be_clicked(index)
        is_a_name = self._is_a_name(index) and not self.is_aside[index]
        is_common = self._alike[self._shapes[index]] > _MOST_COPIES and not is_a_name
        repeats_a_heading = self.roles[index] == "link" and self._copies["heading", text] > 0
        kind = 0 if self.roles[index] in _FIELDS else 3 if not can_be_clicked else 1 if is_a_name else 2
        return is_common or not text or (repeats_a_heading and not is_a_name), kind, self.is_aside[index], index

    @functools.cached_property
    def odd(self) -> list[int]:
        """What differs from the same place in nearly all the other records.

        Chrome's DevTools leave a table's rows out, so outside records a place is known by the role before it.
        """
        columns: dict[tuple[int | str | None, ...], dict[int, str]] = defaultdict(dict)
        for record, indexes in self._records.items():
            for position, index in enumerate(indexes):
                columns[self._nodes[record]["depth"], position][index] = self.texts[index]
        for before, index in itertools.pairwise(self.texts):
            if self._record_of[index] is None:
                columns[self._parents[index], self.roles[before], self.roles[index]][index] = self.texts[index]
        regular = (each for each in columns.values() if 4 * len({self._shapes[index] for index in each}) <= len(each))
        found = [index for column in regular for index in odd_among(column)]
        return sorted(found, key=lambda index: not tells_of_trouble(self.texts[index]))

    def rows(self) -> dict[int, NodeRow]:
        """A node needs its heading and its record's name, and a name needs a ref.

        A node that many others equal also needs the last one before it that is distinct.
        """
        rows: dict[int, NodeRow] = {}
        regions = self._nearest(_REGIONS)
        heading: list[int] = []
        distinct: list[int] = []
        said = list(self.texts)
        owners = self._owners_outside_records()
        for position, index in enumerate(said):
            name, parent = self._name_beside(index), self._parents[index]
            is_a_heading = self.roles[index] == "heading"
            needs = [name, *(() if is_a_heading or self.is_aside[index] else heading)]
            if index in owners:
                needs.append(owners[index])
            if self.is_repeated(name):
                needs += distinct
            if self._is_a_name(index) and not self.can_be_clicked(index):
                needs += itertools.islice(filter(self.can_be_clicked, self._records[self._record_of[index] or 0]), 1)
            region = None if parent is None else regions[parent]
            sequel = said[position + 1 : position + 1 + _SEQUEL]
            rows[index] = NodeRow(self._spelled(index), needs, region if region in rows else None, sequel)
            heading = [index] if is_a_heading and not self.is_aside[index] else heading
            distinct = distinct if self.is_repeated(index) else [index]
        return rows

    def _owners_outside_records(self) -> dict[int, int]:
        """What is odd there belongs to the node before it, and so does the text after a link."""
        odd = set(self.odd)
        return {
            index: before
            for before, index in itertools.pairwise(self.texts)
            if self._record_of[index] is None
            and (index in odd or (self.roles[before] == "link" and self.roles[index] in _INLINE))
        }

    def _nearest(self, roles: Container[str]) -> list[int | None]:
        """For each node, the nearest with one of the roles among itself and those around it."""
        found: list[int | None] = []
        for index, parent in enumerate(self._parents):
            found.append(index if self.roles[index] in roles else None if parent is None else found[parent])
        return found

    def _said_below(self, parent: int | None) -> Iterator[tuple[int, str]]:
        """A heading or what can be clicked has the text inside it. A run of inline text belongs to its first node."""
        for is_inline, grouped in itertools.groupby(self._children.get(parent, ()), self._is_inline):
            run = list(grouped)
            if not is_inline:
                yield from itertools.chain.from_iterable(map(self._said_by, run))
            elif re.search(r"\w", text := " ".join(self._nodes[index]["text"] for index in run)):
                yield run[0], text

    def _said_by(self, index: int) -> Iterator[tuple[int, str]]:
        text, inner = self._nodes[index]["text"], list(self._said_below(index))
        if self.roles[index] == "heading" or self.can_be_clicked(index):
            yield index, text or " ".join(said for _, said in inner)
            yield from (each for each in inner if self.can_be_clicked(each[0]) or (text and each[1] not in text))
            return
        only_sums_up = bool(inner) and inner[0][1] in text  # As the name of a row or a cell does.
        if self.roles[index] in _REGIONS or (text and not only_sums_up):
            yield index, text
        yield from inner

    def _is_inline(self, index: int) -> bool:
        return index not in self._children and self.roles[index] in _INLINE and not self.can_be_clicked(index)

    def _name_beside(self, index: int) -> int:
        """The node that names its record or, outside all records, itself."""
        record = self._record_of[index]
        return index if record is None else self._names[record]

    def _is_a_name(self, index: int) -> bool:
        return self._record_of[index] is not None and self._name_beside(index) == index

    def _worth_as_a_name(self, index: int) -> tuple[bool, bool, int]:
        """The best is the longest heading or link that few others are like."""
        text = self.texts[index]
        is_its_own = not self.is_repeated(index) and bool(re.search(r"[^\W\d]{2}", text))
        is_a_title = self.roles[index] in ("heading", "link")
        return is_its_own, self._alike[self._shapes[index]] <= _MOST_COPIES, is_a_title * len(text)

    def _spelled(self, index: int) -> str:
        node, text = self._nodes[index], " ".join(self.texts[index].split())
        role, state = node.get("role", ""), " ".join(node.get("state", "").replace(_POINTER, "").split())
        if self.can_be_clicked(index):
            name = f'"{shorten(text, _NAME_WIDTH).text}"' if text else ""
            return " ".join(filter(None, [role, name, state, f"[ref={node['ref']}]" if "ref" in node else ""]))
        if role == "heading":
            return f"{'#' * self.level_of(index)} {text}"
        return ": ".join(filter(None, [f"{role} {state}".strip(), text]))
