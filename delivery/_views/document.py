"""Showing what is read from the top: source code, diffs, listings, search hits, JSON and plain text."""

from __future__ import annotations

import re

from .._excerpt.sheet import LINE_WIDTH, Sheet
from .._excerpt.transcript import Transcript

_MAP_SHARE = 0.3
_TAIL_SHARE = 0.06
_TAIL_LINES = 3
_MAP_WIDTH = 100
_MAX_MAP_LINES = 4000
_UNCUT = 1 << 40

_DEFINITION = (
    r"(?:(?:export|default|pub(?:\(\w+\))?|public|private|protected|static|final|abstract|async|unsafe) )*"
    r"(?:def|class|fn|func|function|impl|struct|enum|trait|interface|module|type) "
)
# For each kind, its landmarks from the coarsest to the finest.
_LANDMARKS = {
    "diff": (r"diff |commit [0-9a-f]{7}|Only in ", r"\+\+\+ ", r"@@"),
    "source": (rf"{_DEFINITION}|[a-z_][\w *]* \*?\w+\([^;]*$", rf"(?: {{2}}| {{4}}|\t){_DEFINITION}"),
    "json": (r'(?: {1,4}|\t)"[^"]*": [\[{]',),
    "prose": (r"#{1,2} \S", r"#{3,4} \S"),
}


class DocumentView:
    """An unbroken beginning, a map of the rest made of its own lines, and its last lines."""

    def suits(self, sheet: Sheet, transcript: Transcript) -> bool:
        return True

    def show(self, sheet: Sheet, transcript: Transcript, share: float) -> None:
        floor = sheet.left - share
        lines = range(len(transcript))
        sheet.take_run(transcript, lines, share * (1 - _MAP_SHARE - _TAIL_SHARE), _UNCUT)
        sheet.take_run(
            transcript,
            lines[: -_TAIL_LINES - 1 : -1],
            max(share * _TAIL_SHARE, min(share / 4, 25)),
            partly=len(transcript.lines[-1]) > LINE_WIDTH,
        )
        # What the beginning will reach anyway is no use on the map.
        reached = next((index for index in lines if not sheet.has(transcript, index)), len(lines))
        _take_map(sheet, transcript, reached, max(floor, sheet.left - share * _MAP_SHARE))
        sheet.take_run(transcript, lines[reached:], sheet.left - floor, _UNCUT, partly=sheet.left - floor > share / 5)


def _take_map(sheet: Sheet, transcript: Transcript, start: int, floor: float) -> None:
    """Take landmarks from line `start` on, the coarsest first, until only `floor` is left."""
    for level in _landmarks(transcript, start):
        for index in _evenly_first(level):
            if sheet.left - sheet.cost(transcript, index, _MAP_WIDTH) - sheet.gap_cost < floor:
                return
            sheet.take(transcript, index, _MAP_WIDTH)


def _landmarks(transcript: Transcript, start: int) -> list[list[int]]:
    lines = transcript.lines
    rest = range(max(1, start), len(lines))
    if transcript.kind in ("hits", "listing"):
        groups = [line.partition(":")[0] if transcript.kind == "hits" else line.rpartition("/")[0] for line in lines]
        levels = [[index for index in rest if groups[index] != groups[index - 1]]]
        return levels if len(levels[0]) < len(rest) / 2 else []
    patterns = [re.compile(pattern) for pattern in _LANDMARKS.get(transcript.kind, ())]
    levels = [[index for index in rest if pattern.match(lines[index])] for pattern in patterns]
    if transcript.kind == "diff":  # Either kind of header names the file; one is enough.
        levels = [levels[0] or levels[1], levels[2]]
    if transcript.kind == "log":
        levels.insert(0, [index for index in transcript.alarms if index >= start])
    return [level[:_MAX_MAP_LINES] for level in levels]


def _evenly_first(indexes: list[int]) -> list[int]:
    """An order whose every beginning is spread over the whole, by reversing the bits of each position."""
    return [indexes[position] for position in sorted(range(len(indexes)), key=lambda n: f"{n:016b}"[::-1])]
