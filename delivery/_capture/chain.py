"""Finding the segments of a finished capture, and giving each its sample and the owner's rule for its command.

Boundaries come from the shell if it has marked them, and otherwise from the text.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from ..._base.shell_text import script_in
from ..._base.text import STREAMS, Stream, to_text
from .._analysis.json import LARGEST_QUERIED_BYTES, place_of_json
from .._analysis.scanner import Sample
from .._analysis.segments import segments_by_text
from .._values.channel import Channel
from .._values.segment import Segment, StreamPart
from .._views.style import SampledSegment, Style

if TYPE_CHECKING:
    from ...scopes._process.watch import Position, ShellWatch

_MOST_LINES_OF_A_HEADING = 4


def segments_of(
    watch: ShellWatch | None, command: str, cwd: str, samples: tuple[Sample, Sample], status: int | None
) -> list[Segment]:
    """Those that have output, in order. Empty if nothing is known of them."""
    if watch and watch.runs:
        segments = _marked_segments(watch, cwd, status)
    elif any(character in command for character in ";&|\n"):
        segments = segments_by_text(script_in(command), cwd, *samples, status)
    else:
        return []
    failing = {program.step.text for program in watch.programs if not program.was_cut_off} if watch else set[str]()
    return [each._replace(hides_a_failure=each.command in failing and not each.is_in_a_loop) for each in segments]


def sampled(
    segments: Sequence[Segment],
    samples: tuple[Sample, Sample],
    read: Callable[[Stream, int, int], bytes],
    style: Style,
    channel: Channel,
) -> list[SampledSegment]:
    """`read` gives bytes that the samples lack. Empty if the segments cannot be shown apart."""
    found: list[SampledSegment] = []
    for segment in segments:
        parts = dict(zip(STREAMS, samples, strict=True))
        for stream, part in zip(STREAMS, (segment.stdout, segment.stderr), strict=True) if segments[1:] else ():
            if (sample := parts[stream].part(part, lambda start, end, name=stream: read(name, start, end))) is None:
                return []
            parts[stream] = sample
        budget, own_style = style.rule_for(segment.command) if style.rule_for else (None, style)
        own_style = style._replace(
            command=segment.command, view=own_style.view, focus=own_style.focus, kind=own_style.kind
        )
        found.append(SampledSegment(segment, parts, own_style, budget))
    if found[1:] and any(_splits_a_secret([each.samples[stream] for each in found], channel) for stream in STREAMS):
        return []
    return _with_the_queried_one(found, samples[0]) if found[1:] else found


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
        if last and segment.size and last.command == segment.command and last.is_in_a_loop:  # Turns with no heading.
            joined = last.stdout.joined_to(segment.stdout), last.stderr.joined_to(segment.stderr)
            segment = segment._replace(stdout=joined[0], stderr=joined[1], status=None)
            segments.pop()
        is_short = segment.stdout.newlines <= _MOST_LINES_OF_A_HEADING
        if segment.size:
            segments.append(segment._replace(is_a_heading=step.is_an_announcement and is_short))
    return segments


def _between(start: Position, end: Position, stream: Stream) -> StreamPart:
    (first_byte, newlines_before), (end_byte, newlines) = start[stream], end[stream]
    return StreamPart(first_byte, end_byte, newlines_before, newlines - newlines_before)


def _splits_a_secret(samples: Sequence[Sample], channel: Channel) -> bool:
    """Whether the line filter needs to see across a boundary, as after `printf password=`."""
    texts = [to_text(b"\n".join(stretch.data for stretch in sample.stretches)) for sample in samples]
    together = channel.filtered(whole := "".join(texts))
    return together != whole and together != "".join(map(channel.filtered, texts))


def _with_the_queried_one(segments: list[SampledSegment], stdout: Sample) -> list[SampledSegment]:
    """Only the JSON that `read --query` would find in the whole stream may be shown with queries."""
    if len(stdout.stretches) != 1 or stdout.size > LARGEST_QUERIED_BYTES:
        return segments
    for place, each in enumerate(segments):
        own = b"".join(stretch.data for stretch in each.samples["stdout"].stretches).strip()
        if own.startswith((b"{", b"[")) and len(own) > stdout.size / len(segments):
            text = to_text(stdout.stretches[0].data)
            if text[slice(*place_of_json(text))].strip() == to_text(own):
                samples: Mapping[Stream, Sample] = {
                    **each.samples,
                    "stdout": each.samples["stdout"]._replace(can_query=True),
                }
                segments[place] = each._replace(samples=samples)
                break
    return segments
