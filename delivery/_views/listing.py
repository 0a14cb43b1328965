"""Parsing and showing what `find`, `du`, `ls`, `tree` and their like print. Folders are opened from the top down.

Nearly any line could be a file's name, so the command must say that it is one. Only options that are known to keep
the form of the lines are let through, and a listing has each path once.
"""

from __future__ import annotations

import fnmatch
import heapq
import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence

from ..._base.quick_typing import NamedTuple
from ..._base.shell_text import script_in
from ..._base.text import plural
from .._analysis.programs import Program, is_unknown, pipeline_of, programs_in, search_by
from .._analysis.transcript import Transcript
from .._analysis.unusual import unlike_lines
from .document import DocumentView
from .excerpt import Draft, shorten
from .sheet import LINE_WIDTH, Sheet
from .taking import best_answers

# Parsing.
_LONG = r"[-dlcbps][-rwxsStT]{9}.*? (?:[0-9]{1,2}:[0-9]{2}(?::[0-9.]+ [-+][0-9]{4})?|[0-9]{1,2}  ?[0-9]{4}) "
_SIZE = r"[ 0-9][ 0-9.,]*[BKMGT]?\t"
_GIT_OBJECT = r"[0-7]{6} [^\t]+\t"
_BRANCH = r"((?:[\u2502| ][ \xa0]{3})*)[\u251c\u2514|`][\u2500-]{2} "
_BRANCH_WIDTH = 4
_MESSAGE = (
    r"(?:\S*/)?(?:find|ls|du|rg|grep|xargs|warning): |\[fd error\]: |[0-9]+ director(?:y|ies)(?:, [0-9]+ files?)?$"
)
_EVIDENT_PATH = r"[\w.@+~/-]+(?: [\w.@+~/-]+){0,2}"
_EVIDENT_FILE = r"/.*\.[a-zA-Z]\w{0,7}$"

_WITH_A_VALUE = {
    "ls": "-I --ignore",
    "du": "-d -t --max-depth --exclude --threshold",
    "tree": "-L -I -P --charset",
    "git ls-files": "-x --exclude",
    "git ls-tree": "",
}
_SWITCHES = {
    "ls": "-NUMBER -1 -a -A -d -F -g -G -h -l -L -n -o -p -r -R -S -t -U -v -X --all --almost-all --color --recursive "
    "--full-time --group-directories-first --human-readable --reverse --sort",
    "du": "-a -b -h -k -L -m -s -S -x --all --apparent-size --human-readable --summarize",
    "tree": "-a -C -d -F -n -r -t -v --dirsfirst --gitignore --noreport --prune",
    "git ls-files": "-c -d -i -m -o --cached --deleted --directory --exclude-standard --full-name --ignored --modified "
    "--others --recurse-submodules",
    "git ls-tree": "-d -l -r -t --full-name --full-tree --long --name-only",
}
_OTHER_OUTPUT_OF_FIND = r"-(?:f?print[f0]|fprint|f?ls|exec|execdir|ok|okdir)"
_OTHER_OUTPUT_OF_FD = r"-[a-zA-Z]*[xXl0]|--(?:exec|exec-batch|format|list-details|print0)(?:=.*)?"

# Showing.
_THIRD_PARTY_FOLDERS = {
    "node_modules", ".git", ".hg", ".venv", "venv", "site-packages", "__pycache__", ".tox", "vendor",
}  # fmt: skip
_SIBLINGS_A_LEVEL = 20
"""So many entries of a folder are worth as much as going one level deeper."""
_TOKENS_AN_ANSWER = 40
_TOKENS_AN_ODD_ENTRY = 250
_MOST_MESSAGES = 3
_NAMED_SUFFIXES = 3
_FEW_SUFFIXES = 8
_DEEPEST = 100
_UNITS = {"": 1, "K": 1, "M": 1 << 10, "G": 1 << 20, "T": 1 << 30}


class ListingView:
    def suits(self, sheet: Sheet, transcript: Transcript) -> bool:
        return isinstance(transcript.parsed, _ParsedListing)

    def show(self, sheet: Sheet, transcript: Transcript, share: float) -> None:
        listing = transcript.parsed
        assert isinstance(listing, _ParsedListing)
        entries, root = listing.entries, _Node.root_of(listing.entries)
        answers = best_answers(sheet.intent, [entry.path for entry in entries] if sheet.intent else [])
        odd = (
            position
            for position in unlike_lines([entry.row for entry in entries])
            if _THIRD_PARTY_FOLDERS.isdisjoint(entries[position].path.split("/"))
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


class _ListedPath(NamedTuple):
    position: int
    """The index of its line."""
    path: str
    row: str
    """That line, with the whole path in place of a name that stood below its folder's."""


class _ParsedListing(NamedTuple):
    entries: list[_ListedPath]
    messages: list[int]
    """The indexes of the lister's complaints and totals."""


class _ListingForm(NamedTuple):
    details: str = ""
    """The pattern of what comes before each path."""
    is_ls: bool = False
    has_headings: bool = False
    """Whether a folder may be named, with a colon, above its files."""
    is_drawn: bool = False


class _NoListing(Exception):
    """A line does not have the form that the command promises."""


def read_listing(transcript: Transcript, command: str) -> _ParsedListing | None:
    """`None` unless the command lists paths, and all of the stream is understood."""
    lines = transcript.lines
    if not transcript.is_complete or (form := _form_of(command, lines)) is None:
        return None
    messages = [index for index, match in enumerate(map(re.compile(_MESSAGE).match, lines)) if match]
    skipped = set(messages)
    indexes = (index for index, line in enumerate(lines) if line and index not in skipped)
    try:
        entries = list(_drawn(lines, indexes) if form.is_drawn else _in_rows(lines, indexes, form))
    except _NoListing:
        return None
    paths = {entry.path for entry in entries}
    return (
        _ParsedListing(entries, messages)
        if 0 < len(paths) == len(entries) and _are_under_roots(paths, command)
        else None
    )


def _form_of(command: str, lines: Sequence[str]) -> _ListingForm | None:
    printers, is_unbroken = pipeline_of(command)
    searches = list(map(search_by, printers))
    if is_unknown(programs_in(command)) or all(search and search.reads_input for search in searches):
        are_paths = all(map(re.compile(_EVIDENT_PATH).fullmatch, lines))
        files = sum(map(bool, map(re.compile(_EVIDENT_FILE).search, lines)))
        return _ListingForm() if are_paths and files * 2 > len(lines) else None
    forms = set(map(_form_printed_by, printers))
    if len(forms) != 1 or re.search(r"(?:^|[;&(\n]\s*)(?:echo|printf|pwd)\b", script_in(command)):
        return None
    form = forms.pop()
    return None if form and (form.has_headings or form.is_drawn) and not is_unbroken else form


def _form_printed_by(program: Program) -> _ListingForm | None:
    if search := search_by(program):
        return _ListingForm() if search.lists_paths else None
    if program.name in ("find", "fd", "fdfind"):
        other_output = _OTHER_OUTPUT_OF_FIND if program.name == "find" else _OTHER_OUTPUT_OF_FD
        return None if any(re.fullmatch(other_output, word) for word in program.arguments) else _ListingForm()
    if program.name not in _SWITCHES:
        return None
    options = program.options(_WITH_A_VALUE[program.name].split())
    if not options.names <= {*_SWITCHES[program.name].split(), *_WITH_A_VALUE[program.name].split()}:
        return None
    if program.name == "ls":
        has_several = len(options.operands) > 1 or bool(re.search(r"[*?${\[]", "".join(options.operands)))
        return _ListingForm(
            _LONG if options.names & {"-l", "-g", "-n", "-o", "--full-time"} else "",
            is_ls=True,
            has_headings="-d" not in options.names and (has_several or bool(options.names & {"-R", "--recursive"})),
        )
    has_objects = program.name == "git ls-tree" and "--name-only" not in options.names
    return _ListingForm(
        _SIZE if program.name == "du" else _GIT_OBJECT if has_objects else "", is_drawn=program.name == "tree"
    )


def _are_under_roots(paths: set[str], command: str) -> bool:
    """`find` begins each path with where it was told to look. The rest of a name that holds a newline does not."""
    roots: list[str] = []
    for program in pipeline_of(command).printers:
        words = (word for word in program.arguments if word not in ("-H", "-L", "-P"))
        given = list(itertools.takewhile(lambda word: not word.startswith(("-", "(", "!")), words)) or ["."]
        if program.name != "find" or re.search(r"[$~{`]", "".join(given)):
            return True
        roots += (root.rstrip("/") for root in given)
    is_below_a_root = re.compile("|".join(f"{re.escape(root)}|{fnmatch.translate(f'{root}*')}" for root in roots)).match
    return all(map(is_below_a_root, paths))


def _in_rows(lines: Sequence[str], indexes: Iterator[int], form: _ListingForm) -> Iterator[_ListedPath]:
    folder, details_of = "", re.compile(form.details).match
    for index in indexes:
        line = lines[index]
        if form.has_headings and line.endswith(":") and (not index or not lines[index - 1]):
            folder = line[:-1].removesuffix("/") + "/"
            continue
        if form.details == _LONG and re.fullmatch(r"total [0-9.,]+[KMGT]?", line):
            continue
        if not (details := details_of(line)):
            raise _NoListing
        name = line[details.end() :]
        if form.is_ls and not form.details and re.search(r"\t|  ", name):  # On a terminal, names stand in columns.
            raise _NoListing
        name = name.partition(" -> ")[0] if form.details == _LONG and line.startswith("l") else name
        if not (form.is_ls and name.removesuffix("/") in (".", "..")):
            row = f"{details[0]}{folder}{line[details.end() :]}" if folder else line
            yield _ListedPath(index, (folder + name).rstrip("/") or name, row)


def _drawn(lines: Sequence[str], indexes: Iterator[int]) -> Iterator[_ListedPath]:
    names: list[str] = []
    for index in indexes:
        line = lines[index]
        branch = re.match(_BRANCH, line)
        depth = len(branch[1]) // _BRANCH_WIDTH + 1 if branch else 0
        if depth > len(names):
            raise _NoListing
        names[depth:] = [line[branch.end() if branch else 0 :].partition(" -> ")[0].rstrip("/")]
        yield _ListedPath(index, "/".join(names) or "/", line)


class _Node:
    """A file or a folder. Few are ever opened, so children are made only when they are asked for."""

    __slots__ = ("_children", "depth", "entry", "name", "parent", "paths", "unsorted")

    def __init__(self, name: str, parent: _Node | None) -> None:
        self.name = name
        self.parent = parent
        self.depth: int = parent.depth + 1 if parent else 0
        self.entry: _ListedPath | None = None
        """A folder may have none."""
        self.paths = 0
        """How many are listed below it."""
        self.unsorted: list[_ListedPath] | None = None
        """The entries below it, until it has children."""
        self._children: dict[str, _Node] | None = None

    @staticmethod
    def root_of(entries: list[_ListedPath]) -> _Node:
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

    def way_to(self, entry: _ListedPath) -> Iterator[_Node]:
        """From the outermost folder down to the entry's own node."""
        node = self
        for name in entry.path.split("/", _DEEPEST):
            yield (node := node.children[name])

    def _add(self, entry: _ListedPath, start: int, children: dict[str, _Node]) -> None:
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
    """Each folder comes before what it holds. Third-party folders stay closed, unless they are all there is."""
    tickets = itertools.count()
    queue = [(0.0, next(tickets), root)]
    order: list[_Node] = []
    while queue and len(order) <= most:
        level, _, node = heapq.heappop(queue)
        order.append(node)
        if node.paths and (node.name not in _THIRD_PARTY_FOLDERS or node.paths >= root.paths - node.depth):
            step = 0 if len(node.children) == 1 else 1
            for rank, child in enumerate(_most_telling_first(node.children.values(), most)):
                heapq.heappush(queue, (level + step + rank / _SIBLINGS_A_LEVEL, next(tickets), child))
    return order[1:]


def _most_telling_first(nodes: Collection[_Node], most: int) -> list[_Node]:
    """The largest if they have sizes. Otherwise folders, and then files in order.

    Among a few sorts of file, one of each comes before a second, so that the odd one is seen.
    """
    seen: Counter[str] = Counter()
    has_few_sorts = len(set(map(_suffix, nodes))) <= _FEW_SUFFIXES

    def rank(node: _Node) -> tuple[float, bool, int]:
        size = node.entry and re.match(r"([0-9]+(?:\.[0-9]+)?)([KMGT]?)\t", node.entry.row)
        seen[_suffix(node)] += has_few_sorts
        return -float(size[1]) * _UNITS[size[2]] if size else 0, not node.paths, -node.paths or seen[_suffix(node)]

    return heapq.nsmallest(most, nodes, key=rank)


def _suffix(node: _Node) -> str:
    stem, _, suffix = node.name.rpartition(".")
    return f".{suffix}" if stem and len(suffix) < 10 and suffix[:1].isalpha() and not node.paths else ""


def _count(nodes: Sequence[_Node]) -> int:
    return sum(node.paths + (node.entry is not None) for node in nodes)


def _sorts(nodes: Sequence[_Node]) -> str:
    """What these are, such as `10 .py, 12 in 2 folders`."""
    suffixes = Counter(suffix for node in nodes if (suffix := _suffix(node))).most_common(_NAMED_SUFFIXES)
    sorts = [f"{count} {suffix}" for suffix, count in suffixes if count > 1 and count >= len(nodes) / 20]
    if folders := [node for node in nodes if node.paths]:
        sorts.append(f"{_count(folders)} in {plural(len(folders), 'folder')}")
    return ", ".join(sorts)


class _ListingLayout:
    def __init__(self, transcript: Transcript, listing: _ParsedListing, root: _Node, nodes: Sequence[_Node]) -> None:
        self._transcript = transcript
        self._listing = listing
        self._root = root
        self._messages = listing.messages[-_MOST_MESSAGES:] if len(nodes) > 1 else []
        self._shown = [*self._messages, *(node.entry.position for node in nodes if node.entry)]
        self._cuts_lines = False
        self._open: dict[_Node | None, set[_Node]] = defaultdict(set)
        for node in nodes:
            self._open[node.parent].add(node)

    def draft(self) -> Draft:
        rows = [
            *self._inside(self._root),
            *(self._shortened(self._transcript.lines[index]) for index in self._messages),
        ]
        if unseen := len(self._listing.messages) - len(self._messages):
            rows.append(f"[... {plural(unseen, 'more message')}]")
        clause = f"{plural(self._root.paths, 'path')}, grouped by folder"
        return Draft(rows, self._shown, clause, cuts_lines=self._cuts_lines)

    def _inside(self, folder: _Node) -> Iterator[str]:
        shown = self._open[folder]
        for node in filter(shown.__contains__, folder.children.values()):
            row = self._shortened(node.entry.row if node.entry else f"{node.path}/")
            if node.paths and not self._open[node]:
                yield f"{row} [... {node.paths} inside]"
                continue
            if node.entry:
                yield row
            yield from self._inside(node)
        if rest := [node for node in folder.children.values() if node not in shown]:
            where, sorts = f" in {self._shortened(folder.path)}/" if folder.parent else "", _sorts(rest)
            yield f"[... {_count(rest)} more{where}{sorts and ': '}{sorts}]"

    def _shortened(self, text: str) -> str:
        text, is_cut = shorten(text, LINE_WIDTH)
        self._cuts_lines |= is_cut
        return text
