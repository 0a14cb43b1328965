"""Reading what `find`, `du`, `ls`, `tree` and their like print into paths.

Nearly any line could be a file's name, so the command must say that it is one. Only options that are known to keep
the form of the lines are let through, and a listing has each path once.
"""

import fnmatch
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ....scopes import script_in
from ..._excerpt.invocation import Program, is_unknown, pipeline_of, programs_in
from ..._excerpt.searches import search_by
from ..._excerpt.transcript import Transcript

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


class ListedPath(NamedTuple):
    position: int
    """The index of its line."""
    path: str
    row: str
    """That line, with the whole path in place of a name that stood below its folder's."""


class ParsedListing(NamedTuple):
    entries: list[ListedPath]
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


def read_listing(transcript: Transcript, command: str) -> ParsedListing | None:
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
    return ParsedListing(entries, messages) if 0 < len(paths) == len(entries) and _are_found(paths, command) else None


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


def _are_found(paths: set[str], command: str) -> bool:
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


def _in_rows(lines: Sequence[str], indexes: Iterator[int], form: _ListingForm) -> Iterator[ListedPath]:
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
            yield ListedPath(index, (folder + name).rstrip("/") or name, row)


def _drawn(lines: Sequence[str], indexes: Iterator[int]) -> Iterator[ListedPath]:
    names: list[str] = []
    for index in indexes:
        line = lines[index]
        branch = re.match(_BRANCH, line)
        depth = len(branch[1]) // _BRANCH_WIDTH + 1 if branch else 0
        if depth > len(names):
            raise _NoListing
        names[depth:] = [line[branch.end() if branch else 0 :].partition(" -> ")[0].rstrip("/")]
        yield ListedPath(index, "/".join(names) or "/", line)
