"""Finding the segments of a finished capture, and giving each its sample and the owner's rule for its command.

Boundaries come from the shell if it has marked them, and otherwise from the text.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

from ..._base.shell_text import script_in
from ..._base.text import STREAMS, Stream, to_text
from .._analysis.scanner import WHOLE_BYTES, Sample, Stretch, merged, sample_of
from .._analysis.segments import records_in, segments_by_text
from .._analysis.trees.formats import find_document, format_of
from .._pages.planner import Captured
from .._store.writer import Spool
from .._values.budget import Budget
from .._values.channel import Channel
from .._values.segment import Segment, StreamPart
from .._views.style import SampledSegment, Style

if TYPE_CHECKING:
    from ...scopes._process.watch import Position, ShellWatch

_MOST_LINES_OF_A_HEADING = 4
_MOST_BYTES_READ_AGAIN = 8 << 20
_END_BYTES = 1 << 15


def with_segments(
    captured: Captured, watch: ShellWatch | None, cwd: str, spool: Spool, style: Style, budget: Budget
) -> Captured:
    """With those that have output, in order. It gets none if they are unknown, or cannot be shown apart."""
    samples, status = captured.samples, captured.exit_code
    if watch and watch.runs:
        segments = [each for marked in _marked_segments(watch, cwd, status) for each in records_in(marked, samples[0])]
    else:
        segments = segments_by_text(script_in(style.command or captured.command), cwd, *samples, status)
    failing = {run.pipeline for run in captured.filtered if not run.was_cut_off}
    segments = [each._replace(hides_a_failure=each.command in failing and not each.is_in_a_loop) for each in segments]
    failed = max((each for each in segments if each.status or each.hides_a_failure), key=_size_of, default=None)
    # The caller's own choice of lines applies to the whole output, and so does a screen.
    is_one_text = (bool(style.view or style.focus) and not style.rule_for) or any(each.screen for each in samples)
    found = [] if not segments or (segments[1:] and is_one_text) else _sampled(segments, samples, spool, style, budget)
    longest = max((each for each in segments if not each.is_a_heading), key=_size_of, default=None)
    made_by = captured.made_by or (longest.command if longest else "")
    return captured._replace(segments=found, failed_segment=failed, made_by=made_by)


def _size_of(segment: Segment) -> int:
    return segment.size


def _sampled(
    segments: Sequence[Segment], samples: tuple[Sample, Sample], spool: Spool, style: Style, budget: Budget
) -> list[SampledSegment]:
    """Empty if the segments cannot be shown apart."""
    if len(segments) == 1:
        return [_under_its_rule(segments[0], dict(zip(STREAMS, samples, strict=True)), style)]
    stdouts = _samples_of([each.stdout for each in segments], samples[0], partial(spool.read, "stdout"), budget)
    stderrs = _samples_of([each.stderr for each in segments], samples[1], partial(spool.read, "stderr"), budget)
    if not stdouts or not stderrs or any(_splits_a_secret(each, budget.channel) for each in (stdouts, stderrs)):
        return []
    if (queried := _place_of_the_queried(stdouts, samples[0])) is not None:
        stdouts[queried] = stdouts[queried]._replace(can_query=True)
    return [
        _under_its_rule(segment, {"stdout": stdout, "stderr": stderr}, style)
        for segment, stdout, stderr in zip(segments, stdouts, stderrs, strict=True)
    ]


def _under_its_rule(segment: Segment, samples: Mapping[Stream, Sample], style: Style) -> SampledSegment:
    budget, ruled = style.rule_for(segment.command) if style.rule_for else (None, style)
    style = style._replace(command=segment.command, view=ruled.view, focus=ruled.focus, kind=ruled.kind)
    return SampledSegment(segment, samples, style, budget)


def _samples_of(
    parts: Sequence[StreamPart], whole: Sample, read: Callable[[int, int], bytes], budget: Budget
) -> list[Sample]:
    """What the sample of a very long stream lacks is read from the store. Empty if that has lost it."""
    samples: dict[int, Sample] = {}
    allowance = _MOST_BYTES_READ_AGAIN
    for place, part in sorted(enumerate(parts), key=lambda each: each[1].size):
        stretches = whole.stretches_in(part)
        if part.size and [len(each.data) for each in stretches] != [part.size]:
            is_read_whole = part.size <= min(WHOLE_BYTES, allowance)
            size = part.size if is_read_whole else min(part.size, _END_BYTES)
            head, tail = read(part.start, part.start + size), read(part.end - size, part.end)
            if not len(head) == len(tail) == size:
                return []
            allowance -= size
            if is_read_whole:
                stretches = sample_of(head, budget).numbered_from(part.newlines_before + 1).stretches
            else:
                stretches = merged([*stretches, *_ends_of(part, head, tail)])
        is_open = bool(stretches) and not stretches[-1].data.endswith(b"\n")
        lines = part.newlines_before + part.newlines + is_open
        passed = min(part.size, max(0, whole.passed - part.start))
        samples[place] = Sample(tuple(stretches), part.size, lines, whole.warning, passed, can_query=False)
    return [samples[place] for place in range(len(parts))]


def _ends_of(part: StreamPart, head: bytes, tail: bytes) -> list[Stretch]:
    """Cut to whole lines, if they have any."""
    head, lines = head[: head.rfind(b"\n") + 1] or head, tail.partition(b"\n")[2]
    tail, first_line = lines or tail, part.newlines_before + 1
    last_stretch = Stretch(part.size - len(tail), first_line + part.newlines - tail.count(b"\n"), tail, bool(lines))
    return [Stretch(0, first_line, head), last_stretch]


def _marked_segments(watch: ShellWatch, cwd: str, status: int | None) -> list[Segment]:
    starts: list[Position] = [dict.fromkeys(STREAMS, (0, 0)), *(run.start for run in watch.runs[1:]), watch.position]
    segments: list[Segment] = []
    for run, (start, end) in zip(watch.runs, itertools.pairwise(starts), strict=True):
        step = run.step
        segment = Segment(
            step.text,
            _between(start, end, "stdout"),
            _between(start, end, "stderr"),
            status if run is watch.runs[-1] and not step.is_negated else run.status,
            step.folder_from(cwd),
            is_in_a_loop=step.loop is not None,
        )
        last = segments[-1] if segments else None
        if last and segment.size and _continues(last, segment):
            stdout, stderr = last.stdout.joined_to(segment.stdout), last.stderr.joined_to(segment.stderr)
            segments[-1] = last._replace(stdout=stdout, stderr=stderr, status=None if step.loop else last.status)
        elif segment.size:
            is_short = segment.stdout.newlines + segment.stderr.newlines <= _MOST_LINES_OF_A_HEADING
            segments.append(segment._replace(is_a_heading=step.is_an_announcement and is_short))
    return segments


def _continues(last: Segment, segment: Segment) -> bool:
    """Whether it is the next turn of a loop that prints no headings, or only ends the line that `last` is."""
    only_ends_its_line = segment.size == segment.stdout.newlines == 1 and last.stdout.size > last.stdout.newlines == 0
    return only_ends_its_line or (last.is_in_a_loop and not last.is_a_heading and last.command == segment.command)


def _between(start: Position, end: Position, stream: Stream) -> StreamPart:
    (first_byte, newlines_before), (end_byte, newlines) = start[stream], end[stream]
    return StreamPart(first_byte, end_byte, newlines_before, newlines - newlines_before)


def _splits_a_secret(samples: Sequence[Sample], channel: Channel) -> bool:
    """Whether the line filter needs to see across a boundary, as after `printf password=`."""
    texts = [to_text(b"\n".join(stretch.data for stretch in sample.stretches)) for sample in samples]
    together = channel.filtered(whole := "".join(texts))
    return together != whole and together != "".join(map(channel.filtered, texts))


def _place_of_the_queried(parts: Sequence[Sample], whole: Sample) -> int | None:
    """Of the part that is just the document which `read --query` would find in the whole stream."""
    texts = [to_text(each.stretches[0].data).strip() if each.stretches else "" for each in parts]
    if len(whole.stretches) != 1 or not any(map(format_of, texts)):
        return None
    everything = to_text(whole.stretches[0].data)
    place = find_document(everything)
    found = everything[place.start : place.end].strip() if place else ""
    return texts.index(found) if found and found in texts else None
