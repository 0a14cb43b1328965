"""Showing a diff: every file with its added and removed lines, and then whole hunks."""

import itertools
import re
from collections.abc import Sequence

from .._excerpt.sheet import Sheet
from .._excerpt.transcript import Transcript
from .._text import plural
from .document import read_from_the_top
from .taking import best_answers, take_each

_TOTALS_SHARE = 0.5
_PREAMBLE_SHARE = 0.15
_MOST_MISSES = 20
_HUNK = r"@@+ -[0-9]+(?:,([0-9]+))? .*?\+[0-9]+(?:,([0-9]+))? @@"
_GENERATED = r"(?:[-.]lock\.\w+|\.lock|\.sum|\.min\.\w+|\.map|\.snap|\.svg)$|(?:^|/)(?:vendor|dist|node_modules)/"


class _File:
    def __init__(self, start: int, path: str) -> None:
        self.start = start
        self.heading = start
        """The index of the line that names it above its hunks."""
        self.path = path
        self.change = ""
        self.hunks: list[range] = []
        self.added = self.removed = 0

    @property
    def says_little(self) -> bool:
        return ", deleted" in self.change or bool(re.search(_GENERATED, self.path))

    def totals(self) -> str:
        return f"{self.path}: +{self.added} -{self.removed}{self.change}"


class DiffView:
    def suits(self, sheet: Sheet, transcript: Transcript) -> bool:
        return transcript.kind == "diff"

    def show(self, sheet: Sheet, transcript: Transcript, share: float) -> None:
        floor, files = sheet.left - share, _files(transcript)
        if not any(file.hunks for file in files):
            read_from_the_top(sheet, transcript, share)
            return
        hunks = _in_turns(files)
        headings = {index: hunk.start for hunk in hunks for index in hunk[1:]}
        sheet.set_headings(transcript, headings | {hunk.start: file.heading for file in files for hunk in file.hunks})
        sheet.landmarks[transcript] = "hunk", [hunk.start for hunk in hunks]
        _note_totals(sheet, transcript, files, share * _TOTALS_SHARE)
        sheet.take_run(transcript, range(files[0].start), share * _PREAMBLE_SHARE, partly=False)
        texts = ["\n".join(transcript.lines[hunk.start : hunk.stop]) for hunk in hunks] if sheet.intent else []
        asked_for = [hunks[position] for position in best_answers(sheet.intent, texts)]
        for hunk in asked_for[:1]:
            take_each(sheet, transcript, hunk, (sheet.left - floor) / 2)
        _take_whole(sheet, transcript, [*asked_for, *hunks], floor)
        for hunk in [hunk for hunk in hunks if not sheet.has(transcript, hunk[-1])][:1]:
            if sheet.left - floor > share / 8:
                take_each(sheet, transcript, hunk, sheet.left - floor)
            sheet.leads += [(transcript, index) for index in hunk]


def _in_turns(files: Sequence[_File]) -> list[range]:
    """The first hunk of each file, then the second of each, and so on. Those that say little come last."""
    hunks: list[range] = []
    for says_little in (False, True):
        turns = itertools.zip_longest(*(file.hunks for file in files if file.says_little == says_little))
        hunks += [hunk for turn in turns for hunk in turn if hunk]
    return hunks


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


def _note_totals(sheet: Sheet, transcript: Transcript, files: Sequence[_File], limit: float) -> None:
    def totals(some: Sequence[_File], noun: str) -> str:
        return f"{plural(len(some), noun)}: +{sum(file.added for file in some)} -{sum(file.removed for file in some)}"

    floor = sheet.left - limit
    if not transcript.is_complete:
        sheet.note(transcript, -1, f"{transcript.last_number - len(transcript)} lines were too many to count")
    if len(files) > 1:
        sheet.note(transcript, -1, totals(files, "file"))
    for position, file in enumerate(files):
        if sheet.left - 2 * sheet.gap_cost < floor or not sheet.note(transcript, -1, file.totals()):
            sheet.note(transcript, -1, totals(files[position:], "more file"))
            return


def _files(transcript: Transcript) -> list[_File]:
    lines, files, index = transcript.lines, list[_File](), 0
    while index < len(lines):
        line = lines[index].rstrip("\r")
        file = files[-1] if files and not files[-1].hunks else None
        if line.startswith(("diff ", "Index: ", "Only in ")):
            files.append(_File(index, _path(line.rpartition(" b/")[2] if " b/" in line else line.split(None, 1)[-1])))
        elif line.startswith("--- ") and "".join(lines[index + 1 : index + 2]).startswith("+++ "):
            if not file:
                files.append(file := _File(index, ""))
            is_deleted = lines[index + 1].startswith("+++ /dev/null")
            file.heading = index if is_deleted else index + 1
            file.path = _path(lines[file.heading][4:])
        elif file and (change := re.match(r"(new|deleted) file|(Binary) files|rename (from .*)", line)):
            file.change += f", {change[1] or (change[2] or '').lower() or 'renamed ' + change[3]}"
        elif files and (hunk := re.match(_HUNK, line)):
            index = _read_hunk(transcript, index, int(hunk[1] or 1), int(hunk[2] or 1), files[-1]) - 1
        index += 1
    return files


def _path(text: str) -> str:
    return re.sub(r'^("?)[ab]/', r"\1", text.partition("\t")[0].strip())[:300]


def _read_hunk(transcript: Transcript, start: int, old: int, new: int, file: _File) -> int:
    """Count its lines, and return where it ends. A removed line may look like a file's header, so the counts decide."""
    lines, end = transcript.lines, start + 1
    while end < len(lines) and (sign := lines[end][:1]) in " +-\\" and (old > 0 or new > 0 or sign == "\\"):
        if transcript.numbers[end] != transcript.numbers[end - 1] + 1:
            break
        old, new = old - (sign in " -"), new - (sign in " +")
        file.added, file.removed = file.added + (sign == "+"), file.removed + (sign == "-")
        end += 1
    file.hunks.append(range(start, end))
    return end
