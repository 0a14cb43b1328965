"""Reading what `find`, `du`, `ls` and `tree` print into a tree of paths."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

_DETAILS = (
    r"[-dlcbps][-rwxsStT]{9}.*? (?:[0-9]{1,2}:[0-9]{2}(?::[0-9.]+ [-+][0-9]{4})?|[0-9]{1,2}  ?[0-9]{4}) "
    r"|[0-9][0-9.,]*[KMGT]?\t|[0-7]{6} [^\t]+\t"
)
_BRANCH = r"([\u2502|\s\xa0]*)[\u251c\u2514|`][\u2500-]{2} "
_REMARK = r"[\w./-]+: |[0-9]+ director"
_FILLER = r"total [0-9.]+[KMGT]?$|d[-rwxsStT]{9}.* \.\.?/?$"
"""What `ls -la` prints for every folder."""
_BRANCH_WIDTH = 4
_DEEPEST = 100


class Node:
    """A file or a folder."""

    def __init__(self, name: str, parent: Node | None) -> None:
        self.name = name
        self.parent = parent
        self.children: dict[str, Node] = {}
        self.index: int | None = None
        """That of the line that lists it. A folder may have none."""
        self.row = ""
        """That line, with the whole path in place of a bare name."""
        self.paths = 0
        """How many are listed below it."""

    def ancestry(self) -> list[Node]:
        """From the outermost folder down to itself."""
        return [*self.parent.ancestry(), self] if self.parent else []

    @property
    def path(self) -> str:
        return "/".join(node.name for node in self.ancestry())


class Tree:
    def __init__(self, lines: Sequence[str]) -> None:
        self.root = Node("", None)
        self.listed: list[Node] = []
        self.remarks = [index for index, match in enumerate(map(re.compile(_REMARK).match, lines)) if match]
        """The indexes of lines that list nothing, such as complaints and totals."""
        self._folders = {"": self.root}
        lists_nothing = re.compile(f"{_REMARK}|{_FILLER}|$").match
        entries = [(index, line) for index, line in enumerate(lines) if not lists_nothing(line)]
        is_drawn = any(re.match(_BRANCH, line) for line in lines[:5])
        for index, path, row in _drawn(entries) if is_drawn else _plain(entries):
            node = self._node(path.rstrip("/") or path)
            if node.index is None:
                node.index, node.row = index, row
                self.listed.append(node)
        _count(self.root)

    def _node(self, path: str) -> Node:
        folder, slash, name = path.rpartition("/")
        if (parent := self._folders.get(folder + slash)) is None:
            parent = self.root
            for part in folder.split("/", _DEEPEST):
                parent = _child(parent, part)
            self._folders[folder + slash] = parent
        return _child(parent, name)


def _child(parent: Node, name: str) -> Node:
    if name not in parent.children:
        parent.children[name] = Node(name, parent)
    return parent.children[name]


def _count(folder: Node) -> int:
    folder.paths = sum(
        (node.index is not None) + (_count(node) if node.children else 0) for node in folder.children.values()
    )
    return folder.paths


def _plain(entries: Sequence[tuple[int, str]]) -> Iterator[tuple[int, str, str]]:
    """The index, path and row of each. `ls -R` names a folder, with a colon, above its files."""
    folder, has_details = "", re.compile(_DETAILS).match
    for index, line in entries:
        start = details.end() if (details := has_details(line)) else 0
        if line.endswith(":") and not details:
            folder = line[:-1].removesuffix("/") + "/"
        else:
            yield index, folder + line[start:].partition(" -> ")[0], line[:start] + folder + line[start:]


def _drawn(entries: Sequence[tuple[int, str]]) -> Iterator[tuple[int, str, str]]:
    names: list[str] = []
    for index, line in entries:
        branch = re.match(_BRANCH, line)
        depth = min(len(branch[1]) // _BRANCH_WIDTH + 1, _DEEPEST) if branch else 0
        names[depth:] = [line[branch.end() if branch else 0 :].partition(" -> ")[0].rstrip("/")]
        yield index, "/".join(names), line
