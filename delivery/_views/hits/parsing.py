"""Reading what grep and its like print: `PATH:LINE:TEXT`, with or without each part, context and headings.

The rules:

1. The command says which forms are possible, and one form must account for every line.
2. A hit keeps all that its line had, so a number that is not printed as grep prints one is no line's number.
3. What could be read in two ways is not read at all.
"""

import fnmatch
import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from ..._excerpt.invocation import is_unknown, pipeline_of, programs_in
from ..._excerpt.searches import SEARCHERS, SearchCall, search_by
from ..._excerpt.transcript import Transcript

NO_NUMBER = -1

_LONGEST_PATH = 1000
_MOST_LINES_BEFORE_A_HIT = 200
_NUMBER_BETWEEN = re.compile(r"(?=([:-])(0|[1-9][0-9]{0,8})\1)")
_NUMBER_FIRST = re.compile(r"(0|[1-9][0-9]{0,8})([:-])")
_COMPLAINT = re.compile(
    r"(?:\S*/)?(?:[efzu]?grep|rg|ag|ack|find|xargs): |Binary file .* matches$"
    r"|[^:]*: (?:binary file matches \(|WARNING: stopped searching binary)"
)
_HAS_A_SUFFIX = re.compile(r"\.\w{1,12}$").search
_REST_OF_A_PATH = re.compile(r"[^\s\"'(]*\.[a-zA-Z]\w{0,11}:|[\w.-]+(?:/[\w.-]+)+:").match
_REST_OF_A_NUMBERED_PATH = re.compile(r"[^\s\"'(]*\.[a-zA-Z]\w{0,11}:[0-9]+:").match
_REST_OF_A_TIME = re.compile(r"[0-9]{2}[^\s:]*:").match
_EVIDENT_PATH = re.compile(r"[\w./@+~ -]*\.[a-zA-Z]\w{0,7}").fullmatch


class Hit(NamedTuple):
    position: int
    """The index of its line in the output."""
    path: str
    """Empty if only one file was searched."""
    number: int
    """The number of its line in the file, or `NO_NUMBER` if none was printed."""
    text: str
    is_context: bool = False


class Found(NamedTuple):
    hits: list[Hit]
    """With their context."""
    complaints: list[int]
    """The indexes of the searcher's own messages. All other lines are blank, dividers or headings."""
    alternatives: list[list[str]]
    """Those of the pattern."""
    is_a_search: bool
    """False if only the form of the lines says so. Then they are not called hits."""


class _AnotherForm(Exception):
    """A line does not have the form that is being tried."""


_HitsForm = Callable[[Sequence[str], Sequence[int]], Iterator[Hit]]
"""Reads the lines at these indexes."""


def read_hits(transcript: Transcript, command: str) -> Found | None:
    """`None` unless the command may be a search, and all of the stream is understood."""
    if not transcript.is_complete:
        return None
    lines = transcript.lines
    if is_unknown(programs_in(command)):
        return _evident(lines, [])
    printers, is_unbroken = pipeline_of(command)
    searchers = [program for program in printers if program.name in SEARCHERS]
    searches = [search for search in map(search_by, searchers) if search and not search.lists_paths]
    if not searches or len(searches) < len(searchers) or printers[-1].name not in SEARCHERS:
        return None
    alternatives = [alternative for search in searches for alternative in search.alternatives()]
    return _in_first_form(lines, _possible_forms(searches, is_unbroken), alternatives) or _evident(lines, alternatives)


def _evident(lines: Sequence[str], alternatives: list[list[str]]) -> Found | None:
    """Where no command vouches for them, lines are grouped only if each begins with a file's path and a number."""
    found = _in_first_form(lines, [_with_paths_and_numbers], alternatives)
    paths = {hit.path for hit in found.hits} if found else set[str]()
    is_evident = all(map(_EVIDENT_PATH, paths)) and any("/" in path for path in paths)
    return found._replace(is_a_search=False) if found and is_evident else None


def _possible_forms(searches: Sequence[SearchCall], is_unbroken: bool) -> list[_HitsForm]:
    def with_files_searched(form: _HitsForm) -> _HitsForm:
        def checked(lines: Sequence[str], indexes: Sequence[int]) -> Iterator[Hit]:
            hits = list(form(lines, indexes))
            paths = {hit.path for hit in hits}
            has_folders = any("/" in path for path in paths)
            if not all(any(_may_name(search, path, has_folders) for search in searches) for path in paths):
                raise _AnotherForm
            return iter(hits)

        return checked

    forms: list[_HitsForm] = []
    may_have_paths = all(search.has_paths is not False for search in searches)
    if may_have_paths and is_unbroken:  # On a terminal, ripgrep prints headings and numbers unasked.
        forms.append(with_files_searched(_under_headings))
    if all(search.is_numbered or search.reads_input for search in searches):
        forms += [] if any(search.has_paths for search in searches) else [_of_one_file]
        forms += [_with_paths_and_numbers] if may_have_paths else []
    elif may_have_paths and not any(search.is_numbered for search in searches):
        # A settings file may ask for numbers too.
        forms += map(with_files_searched, [_with_paths_and_rising_numbers, _with_paths])
    return forms


def _may_name(search: SearchCall, path: str, has_folders: bool) -> bool:
    """Whether this search would print that path. The lines of a single file may begin with `WORD:` too."""
    if search.has_paths:
        return True
    if not search.files:
        return has_folders and not search.reads_input
    return any(
        fnmatch.fnmatchcase(path, f"{file.rstrip('/')}/*") or path == file or fnmatch.fnmatchcase(path, file)
        for file in search.files
    )


def _in_first_form(lines: Sequence[str], forms: Sequence[_HitsForm], alternatives: list[list[str]]) -> Found | None:
    complaints = [index for index, match in enumerate(map(_COMPLAINT.match, lines)) if match]
    skipped = set(complaints)
    indexes = [index for index, line in enumerate(lines) if line not in ("", "--") and index not in skipped]
    for form in forms:
        try:
            hits = list(form(lines, indexes))
        except _AnotherForm:
            continue
        if not all(hit.is_context for hit in hits):
            return Found(hits, complaints, alternatives, is_a_search=True)
    return None


def _of_one_file(lines: Sequence[str], indexes: Sequence[int], path: str = "") -> Iterator[Hit]:
    last = NO_NUMBER
    for index in indexes:
        match = _NUMBER_FIRST.match(lines[index])
        if not match or int(match[1]) <= last:
            raise _AnotherForm
        last = int(match[1])
        yield Hit(index, path, last, lines[index][match.end() :], match[2] == "-")


def _under_headings(lines: Sequence[str], indexes: Sequence[int]) -> Iterator[Hit]:
    """A blank line comes before each heading but the first."""
    starts = [at for at, index in enumerate(indexes) if not at or not lines[index - 1]]
    for start, end in zip(starts, [*starts[1:], len(indexes)], strict=False):
        path = lines[indexes[start]]
        if _NUMBER_FIRST.match(path) or ":" in path or end == start + 1 < len(indexes):
            raise _AnotherForm
        yield from _of_one_file(lines, indexes[start + 1 : end], path)


def _with_paths(lines: Sequence[str], indexes: Sequence[int]) -> Iterator[Hit]:
    """Without numbers, a line of context could not be told from a hit in a file with a dash in its name."""
    if "--" in lines:
        raise _AnotherForm
    previous = ""
    for index in indexes:
        path, colon, text = lines[index].partition(":")
        is_context = bool(previous) and path.startswith(f"{previous}-")
        if not path or not colon or is_context or _may_go_on(path, text, is_numbered=False):
            raise _AnotherForm
        previous = previous if path == previous else path
        yield Hit(index, previous, NO_NUMBER, text)


def _with_paths_and_numbers(lines: Sequence[str], indexes: Sequence[int]) -> Iterator[Hit]:
    hit: Hit | None = None
    for index in indexes:
        following = hit and _following(hit, lines[index], index)
        new = following or _first_of_a_run(lines, index)
        if hit and hit.path == new.path:
            if hit.number == new.number and hit.text != new.text:
                raise _AnotherForm
            new = new._replace(path=hit.path)  # One string for all the hits in a file.
        yield (hit := new)


def _with_paths_and_rising_numbers(lines: Sequence[str], indexes: Sequence[int]) -> Iterator[Hit]:
    last: Hit | None = None
    for hit in _with_paths_and_numbers(lines, indexes):
        if last and last.path == hit.path and last.number >= hit.number:
            raise _AnotherForm
        yield (last := hit)


def _following(hit: Hit, line: str, index: int) -> Hit | None:
    """If the line is the one after `hit` in its file."""
    for mark in ":-" if line.startswith(hit.path) else ():
        if line.startswith(label := f"{mark}{hit.number + 1}{mark}", len(hit.path)):
            return Hit(index, hit.path, hit.number + 1, line[len(hit.path) + len(label) :], mark == "-")
    return None


def _first_of_a_run(lines: Sequence[str], index: int) -> Hit:
    """A path may itself hold `-12-`, so a line is context only if the next lines of that file lead to a hit."""
    line, cut_short = lines[index], None
    for match in _NUMBER_BETWEEN.finditer(line, 1, _LONGEST_PATH):
        path, text = line[: match.start()], line[match.end(2) + 1 :]
        first = Hit(index, path, int(match[2]), text, match[1] == "-")
        last = _end_of_context(first, lines)
        if not last.is_context:
            if _may_go_on(path, text, is_numbered=True) or re.search(r":[0-9]+$|\.\w+-[0-9]+-.*\s", path):
                break
            return first
        if last.position == len(lines) - 1:  # `head` has cut off its hit.
            cut_short = cut_short or first
    if not cut_short:
        raise _AnotherForm
    return cut_short


def _end_of_context(hit: Hit, lines: Sequence[str]) -> Hit:
    for index in range(hit.position + 1, min(len(lines), hit.position + _MOST_LINES_BEFORE_A_HIT)):
        if not hit.is_context or not (following := _following(hit, lines[index], index)):
            break
        hit = following
    return hit


def _may_go_on(path: str, text: str, is_numbered: bool) -> bool:
    """Whether the colon after `path` may be a part of a longer one, as in `logs/10:30:00.txt`."""
    if _HAS_A_SUFFIX(path):
        return False
    rest_of_a_path = _REST_OF_A_NUMBERED_PATH if is_numbered else _REST_OF_A_PATH
    return bool(rest_of_a_path(text, 0, _LONGEST_PATH) or (path[-1].isdigit() and _REST_OF_A_TIME(text)))
