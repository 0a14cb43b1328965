"""Showing a diff: every file with its added and removed lines, and then whole hunks."""

import itertools
import re
from collections.abc import Sequence

from ..._excerpt.sheet import LINE_WIDTH, Sheet
from ..._excerpt.shorten import shorten
from ..._excerpt.transcript import Transcript
from ..._text import plural
from ..taking import best_answers, take_each
from ..unusual import unlike_lines
from .parsing import ChangedFile, ParsedDiff

_TOTALS_SHARE = 0.5
_PREAMBLE_SHARE = 0.15
_UNLIKE_SHARE = 0.3
_MOST_MISSES = 20
_GENERATED = r"(?:[-.]lock\.\w+|\.lock|\.sum|\.min\.\w+|\.map|\.snap|\.svg)$|(?:^|/)(?:vendor|dist|node_modules)/"


class DiffView:
    def suits(self, sheet: Sheet, transcript: Transcript) -> bool:
        return isinstance(transcript.parsed, ParsedDiff)

    def show(self, sheet: Sheet, transcript: Transcript, share: float) -> None:
        floor, diff = sheet.left - share, transcript.parsed
        assert isinstance(diff, ParsedDiff)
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


def _in_turns(files: Sequence[ChangedFile]) -> list[range]:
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


def _note_totals(sheet: Sheet, transcript: Transcript, diff: ParsedDiff, limit: float) -> None:
    """A marker for each file and each remark, as far as there is room, and one for those that are left."""
    by_path: dict[str, list[ChangedFile]] = {}
    for file in diff.files:  # A file that becomes a link is deleted, and then new.
        by_path.setdefault(file.path, []).append(file)
    files, remarks = list(by_path.values()), [transcript.lines[index].rstrip("\r") for index in diff.remarks]
    floor = sheet.left - limit

    def note(text: str) -> bool:
        text = shorten(text, LINE_WIDTH)
        return sheet.left - sheet.cost_of_note(text) - sheet.gap_cost >= floor and sheet.note(transcript, -1, text)

    if len(files) + len(remarks) > 1:
        sheet.note(transcript, -1, _sum(files, len(remarks), ""))
    noted = sum(1 for _ in itertools.takewhile(note, itertools.chain(map(_totals, files), remarks)))
    if noted < len(files) + len(remarks) and noted:
        sheet.note(transcript, -1, _sum(files[noted:], len(remarks[max(0, noted - len(files)) :]), "more "))


def _totals(parts: Sequence[ChangedFile]) -> str:
    changes = list(dict.fromkeys(change for part in parts for change in part.changes))
    has_no_lines = not any(part.hunks for part in parts) and "binary" in changes
    return f"{parts[0].path}: {', '.join(changes if has_no_lines else [_counts(parts), *changes])}"


def _sum(files: Sequence[Sequence[ChangedFile]], remarks: int, more: str) -> str:
    of_files = f"{plural(len(files), f'{more}file')}: {_counts([part for parts in files for part in parts])}"
    others = plural(remarks, f"{more}remark")
    return f"{of_files}, and {others}" if files and remarks else of_files if files else others


def _counts(parts: Sequence[ChangedFile]) -> str:
    counts = f"+{sum(part.added for part in parts)} -{sum(part.removed for part in parts)}"
    return counts if all(part.has_all_lines for part in parts) else f"at least {counts}"
