"""The lines of a failed run that say least: library frames, equal items, progress dots and repeated warnings."""

import itertools
import re
from collections.abc import Iterator, Sequence

from .._excerpt.cues import WARNING, shape_of
from .._excerpt.transcript import Transcript
from .anatomy import LIBRARY
from .reports import Report, end_of_indented

_DOTS = r"(?:^| )[.FEsx]{20,}(?: |$)"
_ITEM = r"E? +(?:[\[{(]*(?:['\"].*|-?[0-9.]+)|[\]})]*),?$"
_DIFFERING_ITEM = r"E? *[-+?] |.* != "
_LEAST_ITEMS = 20
_LONGEST_WARNING = 12


def progress_dots(transcript: Transcript) -> Iterator[int]:
    has_dots = re.compile(_DOTS).search
    return (index for index, line in enumerate(transcript.lines) if ".." in line and has_dots(line, 0, 200))


def library_frames(transcript: Transcript, reports: Sequence[Report]) -> Iterator[int]:
    """Only those inside a failed test. Elsewhere they are often all that there is of a cause."""
    is_in_a_library, errors = re.compile(LIBRARY).search, set(transcript.alarms)
    inside = (index for report in reports if report.shape == "section" for index in report.lines[1:])
    return (index for index in inside if is_in_a_library(transcript.lines[index], 0, 300) and index not in errors)


def equal_items(transcript: Transcript) -> Iterator[int]:
    """Long runs of the items of a list or a map, as a comparison prints those that do not differ."""
    lines, start = transcript.lines, 0
    for is_item, run in itertools.groupby(map(bool, map(re.compile(_ITEM).match, lines))):
        end = start + len(list(run))
        if is_item and end - start >= _LEAST_ITEMS:
            yield from (index for index in range(start, end) if not re.match(_DIFFERING_ITEM, lines[index][:300]))
        start = end


def repeated_warnings(transcript: Transcript) -> Iterator[int]:
    """Each warning after the first of its shape, with the lines that it quotes."""
    lines, errors, seen = transcript.lines, set(transcript.errors), set[str]()
    for index in transcript.matching(WARNING):
        if (shape := shape_of(lines[index])) in seen and index not in errors:
            quoted = range(index, end_of_indented(lines, index, min(len(lines), index + _LONGEST_WARNING)))
            yield from itertools.takewhile(lambda each: each not in errors, quoted)
        seen.add(shape)
