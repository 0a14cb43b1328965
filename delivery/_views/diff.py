"""Parsing and showing a unified diff: every file with its counts of added and removed lines, and then whole hunks.

The parser's rules:

1. Anything may come before the first file, as a commit's message does. From there on, every line is accounted for.
2. A hunk has just the lines that its header counts, so a removed line that looks like a file's header is none.
3. Only the last file may be cut short, as by `head`. Its counts are then lower bounds.
"""

import itertools
import re
from collections.abc import Sequence
from typing import NamedTuple

from ..._base.text import plural
from .._analysis.programs import programs_in
from .._analysis.transcript import Transcript
from .._analysis.unusual import unlike_lines
from .excerpt import shorten
from .sheet import LINE_WIDTH, Sheet
from .taking import best_answers, take_each

# Parsing.
_HUNK = re.compile(r"(@@+)((?: -[0-9]+(?:,[0-9]{1,9})?)+ \+[0-9]+(?:,[0-9]{1,9})?) \1")
_FILE_START = re.compile(r"diff \S|Index: \S")
_ABOUT_A_FILE = re.compile(
    r"(?:old|new|deleted file|new file) mode [0-7,]+$|mode [0-7,]+\.\.[0-7]+$|(?:rename|copy) (?:from|to) "
    r"|(?:dis)?similarity index [0-9]+%$|index [0-9a-f,]+\.\.[0-9a-f]+|={10,}$"
)
_BINARY = re.compile(r"Binary files (?:.* )?differ$|GIT binary patch$")
_BINARY_DATA = re.compile(r"(?:literal|delta) [0-9]+$|[A-Za-z][!-~]{5,65}$|$")
_REMARK = re.compile(
    r"Only in .*: |(?:Binary files|Files|Symbolic links) .* and .* differ$|File .* is a .* while file "
    r"|\* Unmerged path |Submodule \S"
)
_NO_DIFFERENCE = re.compile(r"Common subdirectories: |Files .* are identical$|  [<>] |diff: |warning: |$")
"""Also the commits below a submodule's line, and complaints."""
_LONGEST_PAIR = 9000
_EMPTY_BLOBS = ("e69de29", "473a0f4")
"""How the name of an empty file's content begins, by SHA-1 and by SHA-256."""
_MARKS_WORDS = r"--(?:word-diff|color-words|output-indicator)"

# Showing.
_TOTALS_SHARE = 0.5
_PREAMBLE_SHARE = 0.15
_UNLIKE_SHARE = 0.3
_MOST_MISSES = 20
_GENERATED = r"(?:[-.]lock\.\w+|\.lock|\.sum|\.min\.\w+|\.map|\.snap|\.svg)$|(?:^|/)(?:vendor|dist|node_modules)/"


class DiffView:
    def suits(self, sheet: Sheet, transcript: Transcript) -> bool:
        return isinstance(transcript.parsed, _ParsedDiff)

    def show(self, sheet: Sheet, transcript: Transcript, share: float) -> None:
        floor, diff = sheet.left - share, transcript.parsed
        assert isinstance(diff, _ParsedDiff)
        hunks = _in_turns(diff.files)
        headings = {index: hunk.start for hunk in hunks for index in hunk[1:]}
        headings |= {hunk.start: file.heading for file in diff.files for hunk in file.hunks}
        sheet.set_headings(transcript, headings)
        sheet.landmarks[transcript] = "hunk", [hunk.start for hunk in hunks]
        _note_totals(sheet, transcript, diff, share * _TOTALS_SHARE)
        sheet.take_run(transcript, range(diff.start), share * _PREAMBLE_SHARE, partly=False)
        texts = ["\n".join(transcript.lines[hunk.start : hunk.stop]) for hunk in hunks] if sheet.intent else []
        asked_for = [hunks[position] for position in best_answers(sheet.intent, texts)]
        for hunk in asked_for[:1]:
            take_each(sheet, transcript, hunk, (sheet.left - floor) / 2)
        _take_whole(sheet, transcript, [*asked_for, *hunks], floor)
        for hunk in [hunk for hunk in hunks if not sheet.has(transcript, hunk[-1])][:1]:
            if (left := sheet.left - floor) > share / 8:
                unlike = unlike_lines(transcript.lines[hunk.start + 1 : hunk.stop])
                take_each(sheet, transcript, [hunk[1 + position] for position in unlike], left * _UNLIKE_SHARE)
                take_each(sheet, transcript, hunk, sheet.left - floor)
            sheet.leads += [(transcript, index) for index in hunk if not sheet.has(transcript, index)][:1]


class _ChangedFile:
    def __init__(self, start: int) -> None:
        self.start = start
        self.heading = start
        """The index of the line that names it above its hunks."""
        self.path = ""
        self.changes: list[str] = []
        """Such as `deleted` or `renamed from a.py`."""
        self.hunks: list[range] = []
        self.added = self.removed = 0
        self.has_all_lines = True


class _ParsedDiff(NamedTuple):
    start: int
    """The index of its first line after any preamble."""
    files: list[_ChangedFile]
    remarks: list[int]
    """The indexes of lines that tell of a difference without showing it, such as `Only in old: a.txt`."""


class _NoDiff(Exception):
    """A line is not what it must be."""


def read_diff(transcript: Transcript, command: str) -> _ParsedDiff | None:
    """`None` unless it has a hunk, and all of the stream is understood."""
    if not transcript.is_complete or re.search(_MARKS_WORDS, command):
        return None
    try:
        diff = _DiffReader(transcript.lines).read()
    except _NoDiff:
        return None
    if not any(file.hunks for file in diff.files):
        return None
    if any(program.name == "head" for program in programs_in(command)):  # It may cut just where a hunk ends.
        diff.files[-1].has_all_lines = False
    return diff


class _DiffReader:
    def __init__(self, lines: Sequence[str]) -> None:
        self._lines = lines
        self._index = 0

    @property
    def _line(self) -> str:
        return self._ahead(0)

    @property
    def _is_at_the_end(self) -> bool:
        return self._index >= len(self._lines)

    def _ahead(self, distance: int) -> str:
        index = self._index + distance
        return self._lines[index].removesuffix("\r") if index < len(self._lines) else ""

    def read(self) -> _ParsedDiff:
        while not (self._is_at_the_end or self._begins_a_file() or _REMARK.match(self._line)):
            if _HUNK.match(self._line):  # Its file's name is cut off.
                raise _NoDiff
            self._index += 1
        diff = _ParsedDiff(self._index, [], [])
        while not self._is_at_the_end and not self._is_a_signature():
            if self._begins_a_file():
                diff.files.append(self._file())
                continue
            if _REMARK.match(self._line):
                diff.remarks.append(self._index)
            elif not _NO_DIFFERENCE.match(self._line):
                raise _NoDiff
            self._index += 1
        return diff

    def _begins_a_file(self) -> bool:
        if not _FILE_START.match(self._line):
            return self._names_both_sides()
        following = self._ahead(1)
        is_the_last = self._index == len(self._lines) - 1
        return is_the_last or following.startswith("--- ") or bool(_ABOUT_A_FILE.match(following))

    def _names_both_sides(self) -> bool:
        return self._line.startswith("--- ") and self._ahead(1).startswith("+++ ")

    def _is_a_signature(self) -> bool:
        """`git format-patch` ends with one."""
        return self._line == "-- " and len(self._lines) - self._index <= 3

    def _file(self) -> _ChangedFile:
        file, header = _ChangedFile(self._index), list[str]()
        while (not header and _FILE_START.match(self._line)) or _ABOUT_A_FILE.match(self._line):
            header.append(self._line)
            self._index += 1
        sides = self._sides(file)
        is_binary = not sides and self._skip_binary()
        while hunk := _HUNK.match(self._line):
            self._hunk(file, hunk)
        _describe(file, header, sides, is_binary)
        if not file.hunks and not is_binary and (sides or _changes_content(header)):
            file.has_all_lines = False
        return file

    def _sides(self, file: _ChangedFile) -> list[str]:
        """The paths after `---` and `+++`. A merge may have several of the first."""
        sides: list[str] = []
        while self._line.startswith(("--- ", "+++ ")):
            line = self._line
            sides.append(line[4:].partition("\t")[0])
            file.heading = file.heading if sides[-1] == "/dev/null" else self._index
            self._index += 1
            if line.startswith("+++ "):
                break
        return sides

    def _skip_binary(self) -> bool:
        if not _BINARY.match(line := self._line):
            return False
        self._index += 1
        while line == "GIT binary patch" and not self._is_at_the_end and _BINARY_DATA.match(self._line):
            self._index += 1
        return True

    def _hunk(self, file: _ChangedFile, header: re.Match[str]) -> None:
        """Each line has a sign for each old side. A merge has several, and a line counts if it is new to any."""
        *old, new = (int(side.partition(",")[2] or 1) for side in header[2].split())
        start, changed = self._index, file.added + file.removed
        self._index += 1
        while not self._is_at_the_end and (new or any(old) or self._line.startswith("\\")):
            if not self._line.startswith("\\"):
                signs = self._line[: len(old)].ljust(len(old))
                is_removed = "-" in signs
                old = [left - (sign == ("-" if is_removed else " ")) for left, sign in zip(old, signs, strict=True)]
                new -= not is_removed
                if signs.strip(" -" if is_removed else " +") or min(new, *old) < 0:
                    raise _NoDiff
                file.added, file.removed = file.added + ("+" in signs), file.removed + is_removed
            self._index += 1
        if new or any(old):
            file.has_all_lines = False
        elif changed == file.added + file.removed:  # Words are marked, and not lines.
            raise _NoDiff
        file.hunks.append(range(start, self._index))


def _describe(file: _ChangedFile, header: Sequence[str], sides: Sequence[str], is_binary: bool) -> None:
    def value(label: str) -> str:
        return next((line.removeprefix(label) for line in header if line.startswith(label)), "")

    merged = value("diff --cc ") or value("diff --combined ")
    named = next((side for side in reversed(sides) if side != "/dev/null"), "")
    pair = value("diff --git ")
    file.path = merged or value("rename to ") or value("copy to ") or (_path_in(pair, named) if pair else named)
    file.path = file.path or header[0].split(None, 1)[1]
    old_mode, new_mode = (value("old mode "), value("new mode ")) if not merged else value("mode ").partition("..")[::2]
    changes = {
        "new": value("new file mode ") or sides[:1] == ["/dev/null"],
        "deleted": value("deleted file mode ") or sides[-1:] == ["/dev/null"],
        f"renamed from {value('rename from ')}": value("rename from "),
        f"copied from {value('copy from ')}": value("copy from "),
        f"mode {old_mode} to {new_mode}": old_mode and new_mode,
        "binary": is_binary,
        "against all parents": merged,
    }
    file.changes = [change for change, applies in changes.items() if applies]


def _path_in(pair: str, named: str) -> str:
    """From the two paths after `diff --git`. Each has a prefix such as `a/`, unless that is turned off."""
    if same := re.fullmatch(r"(.*) \1", pair[:_LONGEST_PAIR]):
        return same[1]
    if same := re.fullmatch(r'("?)[^/ ]*/(.*) \1[^/ ]*/\2', pair[:_LONGEST_PAIR]):
        return same[1] + same[2]
    return re.sub(r'^("?)[ab]/', r"\1", named) if re.match(r'"?[ab]/', pair) and named else named or pair


def _changes_content(header: Sequence[str]) -> bool:
    """For a file without hunks. `git diff -D` leaves out those of a deleted file, and `head` may cut them off."""
    blobs = [blob for line in header if line.startswith("index ") for blob in line.split()[1].split("..")]
    return len(header) < 2 or any(blob.strip("0") and not blob.startswith(_EMPTY_BLOBS) for blob in blobs)


def _in_turns(files: Sequence[_ChangedFile]) -> list[range]:
    """The first hunk of each file, then the second of each, and so on. Those that say little come last."""
    ranked: list[tuple[bool, int, int, range]] = []
    for file in files:
        says_little = "deleted" in file.changes or bool(re.search(_GENERATED, file.path))
        ranked += ((says_little, turn, hunk.start, hunk) for turn, hunk in enumerate(file.hunks))
    return [hunk for *_, hunk in sorted(ranked)]


def _take_whole(sheet: Sheet, transcript: Transcript, hunks: Sequence[range], floor: float) -> None:
    misses = 0
    for hunk in hunks:
        room = sheet.left - floor
        prices = itertools.accumulate(
            (sheet.cost(transcript, i) for i in hunk[1:]), initial=sheet.price(transcript, hunk.start)
        )
        if all(price <= room for price in prices):
            sheet.take_run(transcript, hunk, room, partly=False)
        elif (misses := misses + 1) > _MOST_MISSES:
            return


def _note_totals(sheet: Sheet, transcript: Transcript, diff: _ParsedDiff, limit: float) -> None:
    """A marker for each file and each remark, as far as there is room, and one for those that are left."""
    by_path: dict[str, list[_ChangedFile]] = {}
    for file in diff.files:  # A file that becomes a link is deleted, and then new.
        by_path.setdefault(file.path, []).append(file)
    files, remarks = list(by_path.values()), [transcript.lines[index].rstrip("\r") for index in diff.remarks]
    floor = sheet.left - limit

    def note(text: str) -> bool:
        text = shorten(text, LINE_WIDTH).text
        return sheet.left - sheet.cost_of_note(text) - sheet.gap_cost >= floor and sheet.note(transcript, -1, text)

    if len(files) + len(remarks) > 1:
        sheet.note(transcript, -1, _sum(files, len(remarks), ""))
    noted = sum(1 for _ in itertools.takewhile(note, itertools.chain(map(_totals, files), remarks)))
    if noted < len(files) + len(remarks) and noted:
        sheet.note(transcript, -1, _sum(files[noted:], len(remarks[max(0, noted - len(files)) :]), "more "))


def _totals(parts: Sequence[_ChangedFile]) -> str:
    changes = list(dict.fromkeys(change for part in parts for change in part.changes))
    has_no_lines = not any(part.hunks for part in parts) and "binary" in changes
    return f"{parts[0].path}: {', '.join(changes if has_no_lines else [_counts(parts), *changes])}"


def _sum(files: Sequence[Sequence[_ChangedFile]], remarks: int, more: str) -> str:
    of_files = f"{plural(len(files), f'{more}file')}: {_counts([part for parts in files for part in parts])}"
    others = plural(remarks, f"{more}remark")
    return f"{of_files}, and {others}" if files and remarks else of_files if files else others


def _counts(parts: Sequence[_ChangedFile]) -> str:
    counts = f"+{sum(part.added for part in parts)} -{sum(part.removed for part in parts)}"
    return counts if all(part.has_all_lines for part in parts) else f"at least {counts}"
