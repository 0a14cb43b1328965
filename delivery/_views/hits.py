"""Parsing, ranking and showing search hits: each path once with its count, and `LINE:TEXT` below it.

grep and its like print `PATH:LINE:TEXT`, with or without each part, context and headings. The parser's rules:

1. The command says which forms are possible, and one form must account for every line.
2. A hit keeps all that its line had, so a number that is not printed as grep prints one is no line's number.
3. What could be read in two ways is not read at all.
"""

import bisect
import fnmatch
import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence

from ..._base.quick_typing import NamedTuple
from ..._base.text import plural
from .._analysis.outline import DEFINITION
from .._analysis.programs import SEARCHERS, SearchCall, is_unknown, pipeline_of, programs_in, search_by
from .._analysis.transcript import Transcript
from .._analysis.unusual import batches, rare_lines, unlike_lines
from .document import DocumentView
from .excerpt import Draft, Shortened, shorten
from .sheet import Sheet
from .taking import relevance

# Parsing.
_NO_NUMBER = -1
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

# Ranking.
# What each feature adds to the logarithm of a hit's worth. `benchmarks/outputs.py` fits all but the first two: the
# labels say which ranges were opened, not which line led there, and whole issue texts stand in for intents.
WEIGHTS = {
    "definition": 0.7,
    "intent": 2.5,
    "rare_alternative": 1.0,
    "import": -0.5,
    "file_has_rare_alternative": 1.9,
    "file_has_definition": 0.4,
    "file_size": -0.2,
    "file_is_test": -0.3,
    "file_is_prose": -1.4,
    "file_intent": 0.8,
    "path_has_pattern": 0.7,
    "path_intent": 0.6,
}
_HIT_WIDTH = 110
_HITS_RANKED_AT_ONCE = 20_000
_PLACE_LINES = 40
_NEW_PLACE_WORTH = 3
_FIRST_IN_FILE_WORTH = 1.25
_CONTEXT_WORTH = 0.5
_FARTHER_CONTEXT_WORTH = 0.95
_NUMBER_CHARACTERS = 14
_ODD_WORTH = 50
_MOST_ODD_HITS = 10
_MOST_ODD_SHARE = 0.02
_LOG_PATH = r"\A\Z|(?i:\.(?:log|out|err|txt|[ct]sv|jsonl)(?:\.[0-9]+)?$|(?:^|/)logs?/)"
_TEST_PATH = r"(?:^|/)(?:tests?|testing|spec|__tests__)/|(?:^|/)test_|[._](?:test|spec)\.|Tests?\."
_PROSE_PATH = r"\.(?:rst|md|txt|pot?|html|lock|map|snap|svg|min\.js)$|CHANGE|(?:^|/)(?:node_modules|vendor|dist)/"

# Layout.
_NAMES_SHARE = 0.35
_CHARACTERS_A_TOKEN = 3
_COUNT_CHARACTERS = 12
_MOST_COMPLAINTS = 5


class HitsView:
    def suits(self, sheet: Sheet, transcript: Transcript) -> bool:
        return isinstance(transcript.parsed, ParsedHits)

    def show(self, sheet: Sheet, transcript: Transcript, share: float) -> None:
        found = transcript.parsed
        assert isinstance(found, ParsedHits)
        best = _ranked(found.hits, found.alternatives, sheet.intent, set(transcript.alarms), int(share / 2) + 1)
        layout = _HitsLayout(transcript, found, best, share)
        if not sheet.arrange(transcript, lambda steps: layout.draft(steps + 1), len(best) - 1, share):
            DocumentView().show(sheet, transcript, share)


class Hit(NamedTuple):
    position: int
    """The index of its line in the output."""
    path: str
    """Empty if only one file was searched."""
    number: int
    """The number of its line in the file, or `_NO_NUMBER` if none was printed."""
    text: str
    is_context: bool = False


class ParsedHits(NamedTuple):
    hits: list[Hit]
    """The hits and their lines of context."""
    complaints: list[int]
    """The indexes of the searcher's own messages. All other lines are blank, dividers or headings."""
    alternatives: list[list[str]]
    """The plain text of each alternative of the pattern."""
    is_a_search: bool
    """False if only the form of the lines says so. Then they are not called hits."""


class _WrongForm(Exception):
    """A line does not have the form that is being tried."""


_HitsForm = Callable[[Sequence[str], Sequence[int]], Iterator[Hit]]
"""Reads the lines at these indexes."""


def read_hits(transcript: Transcript, command: str) -> ParsedHits | None:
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


def _evident(lines: Sequence[str], alternatives: list[list[str]]) -> ParsedHits | None:
    """Unless the command is a known search, lines are grouped only if each begins with a path and a number."""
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
                raise _WrongForm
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


def _in_first_form(
    lines: Sequence[str], forms: Sequence[_HitsForm], alternatives: list[list[str]]
) -> ParsedHits | None:
    complaints = [index for index, match in enumerate(map(_COMPLAINT.match, lines)) if match]
    skipped = set(complaints)
    indexes = [index for index, line in enumerate(lines) if line not in ("", "--") and index not in skipped]
    for form in forms:
        try:
            hits = list(form(lines, indexes))
        except _WrongForm:
            continue
        if not all(hit.is_context for hit in hits):
            return ParsedHits(hits, complaints, alternatives, is_a_search=True)
    return None


def _of_one_file(lines: Sequence[str], indexes: Sequence[int], path: str = "") -> Iterator[Hit]:
    last = _NO_NUMBER
    for index in indexes:
        match = _NUMBER_FIRST.match(lines[index])
        if not match or int(match[1]) <= last:
            raise _WrongForm
        last = int(match[1])
        yield Hit(index, path, last, lines[index][match.end() :], match[2] == "-")


def _under_headings(lines: Sequence[str], indexes: Sequence[int]) -> Iterator[Hit]:
    """A blank line comes before each heading but the first."""
    starts = [at for at, index in enumerate(indexes) if not at or not lines[index - 1]]
    for start, end in zip(starts, [*starts[1:], len(indexes)], strict=False):
        path = lines[indexes[start]]
        if _NUMBER_FIRST.match(path) or ":" in path or end == start + 1 < len(indexes):
            raise _WrongForm
        yield from _of_one_file(lines, indexes[start + 1 : end], path)


def _with_paths(lines: Sequence[str], indexes: Sequence[int]) -> Iterator[Hit]:
    """Without numbers, a line of context could not be told from a hit in a file with a dash in its name."""
    if "--" in lines:
        raise _WrongForm
    previous = ""
    for index in indexes:
        path, colon, text = lines[index].partition(":")
        is_context = bool(previous) and path.startswith(f"{previous}-")
        if not path or not colon or is_context or _may_go_on(path, text, is_numbered=False):
            raise _WrongForm
        previous = previous if path == previous else path
        yield Hit(index, previous, _NO_NUMBER, text)


def _with_paths_and_numbers(lines: Sequence[str], indexes: Sequence[int]) -> Iterator[Hit]:
    hit: Hit | None = None
    for index in indexes:
        following = hit and _following(hit, lines[index], index)
        new = following or _first_of_a_run(lines, index)
        if hit and hit.path == new.path:
            if hit.number == new.number and hit.text != new.text:
                raise _WrongForm
            new = new._replace(path=hit.path)  # One string for all the hits in a file.
        yield (hit := new)


def _with_paths_and_rising_numbers(lines: Sequence[str], indexes: Sequence[int]) -> Iterator[Hit]:
    last: Hit | None = None
    for hit in _with_paths_and_numbers(lines, indexes):
        if last and last.path == hit.path and last.number >= hit.number:
            raise _WrongForm
        yield (last := hit)


def _following(hit: Hit, line: str, index: int) -> Hit | None:
    """The line as a hit or as context, if it is the one after `hit` in its file."""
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
        raise _WrongForm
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


def _ranked(
    hits: Sequence[Hit], alternatives: Sequence[Sequence[str]], intent: str, alarms: Collection[int], most: int
) -> list[Hit]:
    """The best hits, by worth for their length. To spread them, the first in a file or in a part of one counts more.

    `alarms` are the positions of the lines that are labelled as errors.
    """
    best: dict[Hit, float] = {}
    for batch in batches(hits, _HITS_RANKED_AT_ONCE):
        priority = best | _priorities_among(batch, alternatives, intent, alarms)
        best = {hit: priority[hit] for hit in sorted(priority, key=priority.__getitem__, reverse=True)[:most]}
    return list(best)


def _priorities_among(
    hits: Sequence[Hit], alternatives: Sequence[Sequence[str]], intent: str, alarms: Collection[int]
) -> dict[Hit, float]:
    matches = [hit for hit in hits if not hit.is_context]
    columns = [
        [WEIGHTS[name] * value for value in column] for name, column in features(matches, alternatives, intent).items()
    ]
    worth = {hit: math.exp(sum(values)) for hit, *values in zip(matches, *columns, strict=True)}
    for hit in _odd_ones(matches, alarms):
        worth[hit] *= _ODD_WORTH
    priority: dict[Hit, float] = {}
    for file in _by_file(hits).values():
        priority |= _priorities(file, worth)
    return priority


def _by_file(hits: Sequence[Hit]) -> dict[str, list[Hit]]:
    files: dict[str, list[Hit]] = defaultdict(list)
    for hit in hits:
        files[hit.path].append(hit)
    return files


def features(hits: Sequence[Hit], alternatives: Sequence[Sequence[str]], intent: str) -> dict[str, Sequence[float]]:
    """For each name in `WEIGHTS`, its value for each hit."""
    files, texts = _by_file(hits), [hit.text.lstrip()[:400] for hit in hits]
    paths = list(files)

    def of_file(values: Sequence[float]) -> list[float]:
        value_of = dict(zip(paths, values, strict=True))
        return [value_of[hit.path] for hit in hits]

    def best_in_file(values: Sequence[float]) -> list[float]:
        best = {hit.path: value for value, hit in sorted(zip(values, hits, strict=True))}
        return [best[hit.path] for hit in hits]

    rarity = _rarity([hit.text for hit in hits], alternatives)
    definitions = list(map(bool, map(re.compile(DEFINITION).match, texts)))
    whole_files = ["\n".join(hit.text[:400] for hit in file) for file in files.values()] if intent else paths
    return {
        "definition": definitions,
        "intent": relevance(intent, texts),
        "rare_alternative": rarity,
        "import": [text.startswith(("import ", "from ", "use ", "#include")) for text in texts],
        "file_has_rare_alternative": best_in_file(rarity),
        "file_has_definition": best_in_file(definitions),
        "file_size": of_file([math.log(len(file)) for file in files.values()]),
        "file_is_test": of_file([bool(re.search(_TEST_PATH, path)) for path in paths]),
        "file_is_prose": of_file([bool(re.search(_PROSE_PATH, path)) for path in paths]),
        "file_intent": of_file(relevance(intent, whole_files)),
        "path_has_pattern": of_file(relevance(" ".join(" ".join(each) for each in alternatives), paths)),
        "path_intent": of_file(relevance(intent, paths)),
    }


def _odd_ones(hits: Sequence[Hit], alarms: Collection[int]) -> list[Hit]:
    """The few that stand out from a mass of others: errors and odd rows in logs and data, and rare lines anywhere."""
    logs = {path for path in {hit.path for hit in hits} if re.search(_LOG_PATH, path)}
    in_logs = [hit for hit in hits if hit.path in logs]
    errors = [hit for hit in in_logs if hit.position in alarms]
    unlike = [in_logs[index] for index in unlike_lines([hit.text for hit in in_logs])]
    rare = [hits[index] for index in rare_lines([hit.text for hit in hits])]
    few = (group for group in (errors, unlike, rare) if len(group) <= len(hits) * _MOST_ODD_SHARE)
    return list(dict.fromkeys(hit for group in few for hit in group[:_MOST_ODD_HITS]))


def _rarity(texts: Sequence[str], alternatives: Sequence[Sequence[str]]) -> list[float]:
    """From 0 for a hit of an alternative that all match, to 1 for the only hit of one."""
    rarity = [0.0] * len(texts)
    lowered = list(map(str.lower, texts))
    for stretches in alternatives:
        matching = _holding(texts, stretches) or _holding(lowered, list(map(str.lower, stretches)))
        for position in matching:
            rarity[position] = max(rarity[position], 1 - math.log(len(matching), len(texts) + 1))
    return rarity


def _holding(texts: Sequence[str], stretches: Sequence[str]) -> Sequence[int]:
    positions: Sequence[int] = range(len(texts))
    for stretch in stretches:
        positions = [position for position in positions if stretch in texts[position]]
    return positions


def _priorities(file: Sequence[Hit], worth: Mapping[Hit, float]) -> dict[Hit, float]:
    def price(hit: Hit) -> int:
        return min(len(hit.text.strip()), _HIT_WIDTH) + _NUMBER_CHARACTERS

    priority: dict[Hit, float] = {}
    places: list[int] = []
    ceiling = math.inf
    for hit in sorted(filter(worth.__contains__, file), key=lambda hit: worth[hit] / price(hit), reverse=True):
        nearest = bisect.bisect_left(places, hit.number - _PLACE_LINES)
        is_new_place = nearest == len(places) or places[nearest] > hit.number + _PLACE_LINES
        if is_new_place:
            places.insert(nearest, hit.number)
        heading = 0 if priority else len(hit.path) / 2  # The file would be named anyway, if there were room.
        spread = (_NEW_PLACE_WORTH if is_new_place else 1) * (1 if priority else _FIRST_IN_FILE_WORTH)
        priority[hit] = min(ceiling, worth[hit] * spread / (price(hit) + heading))
        ceiling = priority[hit] if len(priority) == 1 else ceiling
    return priority | _context_priorities(file, priority)


def _context_priorities(file: Sequence[Hit], priority: Mapping[Hit, float]) -> dict[Hit, float]:
    """A line of context comes some way after the best hit that it belongs to."""
    found: dict[Hit, float] = {}
    for lines in (file, file[::-1]) if len(file) > len(priority) else ():
        level, previous = 0.0, -1
        for line in lines:
            if not line.is_context:
                level = priority[line] * _CONTEXT_WORTH
            else:
                level *= _FARTHER_CONTEXT_WORTH if abs(line.position - previous) == 1 else 0
                found[line] = max(level, found.get(line, 0))
            previous = line.position
    return found


class _HitsLayout:
    def __init__(self, transcript: Transcript, found: ParsedHits, best: Sequence[Hit], share: float) -> None:
        self._transcript = transcript
        self._best = best
        self._complaints = found.complaints
        self._words = [stretches[0] for stretches in found.alternatives]
        self._counts = Counter(hit.path for hit in found.hits if not hit.is_context)
        self._keeps_indents = any(hit.is_context for hit in found.hits)
        self._room_for_names = share * _NAMES_SHARE * _CHARACTERS_A_TOKEN
        self._hit, self._file = ("hit", "file") if found.is_a_search else ("line", "path")
        self._has_uncounted = any("binary file" in transcript.lines[index].lower() for index in found.complaints)

    def draft(self, count: int) -> Draft:
        complaints = self._complaints[: min(_MOST_COMPLAINTS, 1 + count // 4)]
        lines = {index: self._shortened(self._transcript.lines[index]) for index in complaints}
        rows = [line.text for line in lines.values()]
        if unseen := len(self._complaints) - len(complaints):
            rows.append(f"[... {plural(unseen, 'more message')}]")
        files = _by_file(self._best[:count])
        for path, hits in files.items():
            rows.append(self._heading(path, sum(not hit.is_context for hit in hits)))
            for hit in sorted(hits):
                lines[hit.position] = self._shortened(hit.text if self._keeps_indents else hit.text.lstrip(" \t"))
                label = "  " if hit.number == _NO_NUMBER else f"{hit.number}{'-' if hit.is_context else ':'}"
                rows.append(label + lines[hit.position].text)
        rows += self._names(files)
        total = plural(self._counts.total(), self._hit, at_least=self._has_uncounted)
        if "" not in self._counts:
            total += f" in {plural(len(self._counts), self._file)}"
        clause = f"{total}, grouped" if self._keeps_indents else f"{total}, grouped and unindented"
        return Draft(rows, list(lines), clause, cuts_lines=any(line.is_cut for line in lines.values()))

    def _heading(self, path: str, shown: int) -> str:
        count = self._counts[path]
        if not path:
            return f"[... {shown} of {plural(count, self._hit)}]"
        return f"{path} ({count})" if shown == count else f"{path} ({shown} of {count})"

    def _shortened(self, text: str) -> Shortened:
        columns = sorted(column for word in self._words if (column := text.find(word)) >= 0)
        return shorten(text, _HIT_WIDTH, columns[:1])

    def _names(self, shown: dict[str, list[Hit]]) -> list[str]:
        """The rows for the files of which no hit is shown."""
        paths = [path for path in self._counts if path not in shown]
        rows: list[str] = []
        room = self._room_for_names
        for path in paths:
            if (room := room - len(path) - _COUNT_CHARACTERS) < 0:
                break
            rows.append(self._heading(path, 0))
        if rest := paths[len(rows) :]:
            hits = plural(sum(map(self._counts.__getitem__, rest)), self._hit)
            rows.append(f"[... {plural(len(rest), f'more {self._file}')} with {hits}]")
        return rows
