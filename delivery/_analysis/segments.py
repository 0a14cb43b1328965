"""Splitting the output of a chain by the text alone, where no shell has told us of its steps.

The lines that its `echo` commands have printed are the boundaries. Commands with no such line between them share a
segment. If a line could be either a heading or some command's output, nothing is split.
"""

from __future__ import annotations

import re
import shlex
from collections import Counter
from collections.abc import Sequence

from ..._base.quick_typing import NamedTuple
from ..._base.shell_steps import ShellScript, ShellStep
from ..._base.text import to_bytes
from .._values.segment import Segment, StreamPart
from .scanner import Sample

_FILLED_IN = r"\$\([^()]*\)|\$\{[^{}]*\}|\$\w+|`[^`]*`|%[-0-9.]*[sd]"
_LEAST_FIXED_CHARACTERS = 2
_LONGEST_HEADING = 300
_MOST_FILLED_IN = 3
_MOST_HEADINGS = 2000


class _Heading(NamedTuple):
    """A line that a step has printed."""

    step: int
    start: int
    end: int


def segments_by_text(command: str, cwd: str, stdout: Sample, stderr: Sample, status: int | None) -> list[Segment]:
    """Empty if nothing is known beyond that `command` has printed it all."""
    if not (script := ShellScript.of(command)) or script.has_stray_output:
        return []
    steps = [step for step in script.steps if step.prints or step.is_an_announcement]
    whole = Segment(command, _all_of(stdout), _all_of(stderr), status)
    unsplit: list[Segment] = []
    if len(steps) == 1:
        unsplit = [whole._replace(command=steps[0].text, folder=steps[0].folder_from(cwd))]
        steps = _steps_behind_filters(steps[0])
    if len(stdout.stretches) != 1 or not (headings := _headings_in(stdout.stretches[0].data, steps)):
        return unsplit
    segments = _split_at(headings, stdout.stretches[0].data, steps, cwd, command)
    if stderr.size:  # Nothing says which command has written what of it.
        end = segments[-1].stdout
        nothing = StreamPart(end.end, end.end, end.newlines_before + end.newlines)
        segments.append(Segment(command, nothing, whole.stderr))
    return segments


def records_in(segment: Segment, stdout: Sample) -> list[Segment]:
    """A shell cannot mark the turns of a loop whose output is piped, so such a segment is split by its text."""
    part, stretches = segment.stdout, stdout.stretches_in(segment.stdout)
    may_be_one = re.search(r"\bdone\b[^;]*\|", segment.command) and not segment.stderr.size
    if not may_be_one or [len(each.data) for each in stretches] != [part.size]:
        return [segment]
    own = Sample((stretches[0]._replace(line=1),), part.size, part.newlines)
    records = segments_by_text(segment.command, "", own, Sample((), 0, 0), None)
    moved = [each._replace(stdout=each.stdout.within(part), stderr=segment.stderr) for each in records]
    return moved if moved[1:] else [segment]


def _all_of(sample: Sample) -> StreamPart:
    ends_a_line = not sample.stretches or sample.stretches[-1].data.endswith(b"\n")
    return StreamPart(0, sample.size, 0, sample.lines - (not ends_a_line))


def _steps_behind_filters(step: ShellStep) -> list[ShellStep]:
    """Those of a loop or a group whose output is piped, as in `for ...; done | head`. Each is given the filters too."""
    compound = step.stages[-len(step.filters) - 1]
    script = ShellScript.of(compound.text) if step.filters and not compound.words else None
    steps = [each for each in script.steps if each.prints or each.is_an_announcement] if script else []
    for each in steps:
        each.text, each.folder = " | ".join([each.text, *(stage.text for stage in step.filters)]), None
    return steps if len(steps) > 1 else []


def _pattern_of(step: ShellStep) -> bytes | None:
    """Matches the one line of text that an announcement prints, if that could hardly be any other line."""
    try:
        program, *arguments = shlex.split(step.stages[0].text)
    except ValueError:
        return None
    if program == "printf" or arguments[:1] == ["-e"]:
        text = "".join(arguments[:1]) if program == "printf" else " ".join(arguments[1:])
        text = text.replace("\\n", "\n").strip("\n")
    else:
        text = " ".join(arguments)
    fixed = re.split(_FILLED_IN, text)
    if "\n" in text or len("".join("".join(fixed).split())) < _LEAST_FIXED_CHARACTERS or fixed[_MOST_FILLED_IN + 1 :]:
        return None
    return b".*".join(re.escape(to_bytes(part)) for part in fixed)


def _headings_in(data: bytes, steps: Sequence[ShellStep]) -> list[_Heading]:
    """Empty if the lines do not come as often, and in the order, that the steps would print them."""
    patterns = {
        place: each for place, step in enumerate(steps) if step.is_an_announcement and (each := _pattern_of(step))
    }
    expected = Counter(patterns.values())
    found = sorted(
        (match.start(), match.end(), pattern)
        for pattern in expected
        for match in re.finditer(rb"(?m)^(?=.{0,%d}$)%b$\n?" % (_LONGEST_HEADING, pattern), data)
    )
    repeated = {pattern for place, pattern in patterns.items() if steps[place].loop}
    counts = Counter(pattern for _, _, pattern in found)
    if len(found) > _MOST_HEADINGS or any(
        counts[each] not in (0, expected[each]) for each in expected.keys() - repeated
    ):
        return []
    headings = [_Heading(-1, 0, 0)]
    for start, end, pattern in found:
        last = headings[-1]
        fitting = [place for place, each in patterns.items() if each == pattern]
        loop = steps[last.step].loop if last.step >= 0 else None
        next_turn = [place for place in fitting if loop and steps[place].loop is loop]
        later = [place for place in fitting if place > last.step]
        if start < last.end or not (later or next_turn) or (later and next_turn and later[0] not in next_turn):
            return []
        headings.append(_Heading((later or next_turn)[0], start, end))
    return headings[1:]


def _split_at(
    headings: Sequence[_Heading], data: bytes, steps: Sequence[ShellStep], cwd: str, script: str
) -> list[Segment]:
    segments: list[Segment] = []

    def add(start: int, end: int, printers: Sequence[ShellStep], is_a_heading: bool = False) -> None:
        before = segments[-1].stdout if segments else StreamPart()
        part = StreamPart(start, end, before.newlines_before + before.newlines, data.count(b"\n", start, end))
        command = "\n".join(step.text for step in printers) or script
        folder = printers[0].folder_from(cwd) if len(printers) == 1 else ""
        is_in_a_loop = any(step.loop for step in printers)
        if part.size:
            segments.append(Segment(command, part, folder=folder, is_a_heading=is_a_heading, is_in_a_loop=is_in_a_loop))

    last = _Heading(-1, 0, 0)
    for heading in [*headings, _Heading(len(steps), len(data), len(data))]:
        between = steps[last.step + 1 : heading.step]
        if 0 <= heading.step <= last.step:  # The loop has turned.
            body = [(place, step) for place, step in enumerate(steps) if step.loop is steps[last.step].loop]
            between = [step for place, step in body if not heading.step <= place <= last.step]
        add(last.end, heading.start, between)
        add(heading.start, heading.end, steps[heading.step : heading.step + 1], is_a_heading=True)
        last = heading
    return segments
