"""Showing the output of a chain, each segment by its own view. The rules:

1. A short segment is whole. If there is no room for all, those that tell of a failure come first, and the records of a
   loop last, the least usual of them first.
2. A segment is never shown without the heading that an `echo` has given it, nor a loop's heading without its record.
3. Each long segment gets a little. Then a failure gets room for its causes, then the files that the reader has chosen,
   and the others share the rest. What a view leaves unused goes to those after it.
4. A marker says whose output follows wherever a cut could blur that, or if its command has failed.
"""

from __future__ import annotations

import functools
import itertools
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from ..._base.shell_programs import reads_a_file, reads_a_range
from ..._base.shell_text import commands_in
from ..._base.text import STREAMS, Stream, escape_controls, plural, to_text
from .._analysis.cues import SearchedText, shape_of
from .._analysis.programs import in_brief
from .._analysis.transcript import Transcript
from .._values.budget import Budget
from .._values.follow_up import FollowUp
from .._values.output import Ranges
from .compose import compose
from .excerpt import Excerpt, Pointer
from .sheet import Sheet
from .style import SampledSegment

# In tokens.
_LEAST_ROOM = 80
_SHORT = 250
_LEAST_SHARE = 80
_SHARE_OF_A_FAILURE = 700
_MARKER = 16

_MOST_ROOM_FOR_FAILURES = 0.5
_MOST_HEADINGS = 3
_JUDGED_CHARACTERS = 4000
_ANY_ROOM = 1e12


def compose_chain(
    segments: Sequence[SampledSegment],
    budget: Budget,
    room: float,
    status: int | None,
    spare_room: Callable[[Excerpt], float],
) -> Excerpt | None:
    """An excerpt for which `spare_room` is not negative; `None` if there is too little room to tell segments apart."""
    # A call that fails by a command without output, as in `cat build.log; exit 1`, has its cause in the others.
    is_unexplained = bool(status) and not any(each.segment.status or each.segment.hides_a_failure for each in segments)
    parts = [_Portion(each, budget, status if is_unexplained else None) for each in segments]
    parts[-1].has_the_calls_status = parts[-1].segment.status == status
    _link_headings(parts)
    token = max(1, 4 * budget.tokens / budget.bytes)
    if room < _LEAST_ROOM * token or not (admitted := _admit(parts, room, token)):
        return None
    _share_out(admitted, room, token)
    _show(admitted)
    while (spare := spare_room(excerpt := _render(parts, admitted, budget))) < 0:
        cut = [part for part in admitted if part.sheet and not part.is_whole and not part.sheet.is_empty]
        part = max(cut, key=lambda part: (not part.is_a_read, part.share)) if cut else admitted[-1]
        if not (cut and part.sheet and part.sheet.give_back(-spare)):
            _drop(part, admitted)
        if not admitted:
            return None
    return excerpt


class _Portion:
    """A segment, and what it gets of the excerpt."""

    def __init__(self, sampled: SampledSegment, budget: Budget, calls_status: int | None) -> None:
        self.segment, self.samples = sampled.segment, sampled.samples
        self.headings: list[_Portion] = []
        self.labels_another = False
        self.has_the_calls_status = False
        """Then the notice gives it."""
        self.share = 0.0
        self.sheet: Sheet | None = None
        self.is_whole = False
        self.status = calls_status or self.segment.status
        self.has_failed = bool(self.segment.status) or self.segment.hides_a_failure
        self._commands = commands_in(self.segment.command)
        self.is_a_read = reads_a_file(self._commands) and not self.has_failed
        self._sampled = sampled
        self._budget = budget

    @property
    def is_a_range(self) -> bool:
        return self.is_a_read and reads_a_range(self._commands)

    @property
    def beginning(self) -> str:
        data = (stretch.data for sample in self.samples.values() for stretch in sample.stretches[:1])
        return to_text(b"".join(each[:_JUDGED_CHARACTERS] for each in data))

    @functools.cached_property
    def cost(self) -> float:
        """Of showing it whole."""
        is_possible = self.segment.size <= self._budget.bytes and not self._sampled.style.view
        is_possible = is_possible and all(len(sample.stretches) <= 1 for sample in self.samples.values())
        return _ANY_ROOM - self._whole_sheet().left if is_possible else _ANY_ROOM

    def show(self, room: float) -> float:
        """Fill its sheet, and give the room that it has not used."""
        if self.cost <= room:
            self.sheet, self.is_whole = self._whole_sheet(), True
            return room - self.cost
        style, status = self._sampled.style, self.status
        if self.segment.hides_a_failure:
            style, status = style._replace(failed=True), None
        self.sheet = compose(self.samples, self._budget, room, style, status, "", self._sampled.last_run)
        return max(0, self.sheet.left)

    def _whole_sheet(self) -> Sheet:
        kind = "source" if self.is_a_read else "log"
        transcripts = [Transcript(*each, None, self._budget.channel, kind=kind) for each in self.samples.items()]
        sheet = Sheet(transcripts, self._budget, _ANY_ROOM, None)
        for transcript in sheet.transcripts:
            for index, line in enumerate(transcript.lines):
                sheet.take(transcript, index, len(line))
        return sheet


def _link_headings(parts: Sequence[_Portion]) -> None:
    """A heading labels the next part, and in a loop all the parts of its turn."""
    for before, part in itertools.pairwise(parts):
        earlier, segment = before.segment, part.segment
        if earlier.is_in_a_loop and not segment.is_in_a_loop:
            continue
        if earlier.is_a_heading:
            headings = [*before.headings, before][-_MOST_HEADINGS:]
            begins_a_turn = any(each.segment.command == segment.command for each in headings)  # The last had no record.
            part.headings, before.labels_another = ([], False) if begins_a_turn else (headings, True)
        elif earlier.is_in_a_loop and not segment.is_a_heading:
            part.headings = before.headings


def _admit(parts: Sequence[_Portion], room: float, token: float) -> list[_Portion]:
    """The parts that are shown, the most important first. Each has the least share that it may get."""
    admitted: list[_Portion] = []
    left = room - _MARKER * token
    for part in _by_importance(parts, token):
        if left < _MARKER * token:
            break
        wanted = [each for each in (*part.headings, part) if not each.share]
        shares = [max(1, each.cost) if each.cost <= _SHORT * token else _LEAST_SHARE * token for each in wanted]
        needs_markers = part.cost > _SHORT * token or part.has_failed
        if (price := sum(shares) + needs_markers * 2 * _MARKER * token) <= left:
            left -= price
            admitted += wanted
            for each, share in zip(wanted, shares, strict=True):
                each.share = share
    return admitted


def _by_importance(parts: Sequence[_Portion], token: float) -> list[_Portion]:
    records = [part for part in parts if part.segment.is_in_a_loop and not part.labels_another]
    forms = {part: frozenset(map(shape_of, part.beginning.split("\n"))) for part in records}
    alike = Counter(forms.values())

    def rank(part: _Portion) -> tuple[int, bool, int]:
        if part not in forms:
            return (0 if part.has_failed else 1 if part.cost <= _SHORT * token else 3), False, 0
        is_troubled = part.has_failed or bool(SearchedText(part.beginning).alarms)
        return 4, not is_troubled, alike[forms[part]]

    return sorted((part for part in parts if not (part.labels_another and part.segment.is_in_a_loop)), key=rank)


def _share_out(parts: Sequence[_Portion], room: float, token: float) -> None:
    cut = [part for part in parts if part.share < part.cost]
    marked = {*cut, *(part for part in parts if part.has_failed)}
    spare = room - sum(part.share for part in parts) - _MARKER * token * (1 + len(marked))
    for_failures = min(spare, room * _MOST_ROOM_FOR_FAILURES)
    spare -= for_failures - _fill([part for part in cut if part.has_failed], for_failures, _SHARE_OF_A_FAILURE * token)
    spare = _fill([part for part in cut if part.is_a_range], spare)
    for part in sorted((part for part in cut if part.is_a_read), key=lambda part: part.cost):
        spare = _fill([part], spare) if part.cost - part.share <= spare else spare
    _fill(cut, spare)


def _fill(parts: Sequence[_Portion], spare: float, most: float = _ANY_ROOM) -> float:
    """Share `spare` evenly among those that can use it, and give what is left of it."""
    wanting = sorted(parts, key=lambda part: part.cost - part.share)
    for position, part in enumerate(wanting):
        lacking = min(part.cost, most) - part.share
        given = max(0, min(lacking, spare / (len(wanting) - position)))
        part.share = min(part.cost, most) if 0 < given == lacking else part.share + given
        spare -= given
    return spare


def _show(parts: Sequence[_Portion]) -> None:
    """A failure's view most often leaves room unused, and a chosen file has most use for it."""
    waiting = sorted(parts, key=lambda part: (part.share < part.cost, part.is_a_read, not part.has_failed, part.cost))
    for position, part in enumerate(waiting):
        if (unused := part.show(part.share)) >= 1:
            later = waiting[position + 1 :]
            _fill(later, _fill([each for each in later if each.is_a_range], unused))


def _drop(part: _Portion, admitted: list[_Portion]) -> None:
    admitted.remove(part)
    for heading in part.headings:
        if heading in admitted and not any(heading in each.headings for each in admitted):
            admitted.remove(heading)


def _render(parts: Sequence[_Portion], admitted: Sequence[_Portion], budget: Budget) -> Excerpt:
    excerpts = {part: part.sheet.render() for part in admitted if part.sheet}
    cut = [part for part in excerpts if not part.is_whole]
    has_clauses = [part for part in excerpts if excerpts[part].clauses]
    is_notice_enough = len(cut) == 1 and has_clauses == cut
    rows = {stream: list(_rows(parts, excerpts, stream, budget, is_notice_enough)) for stream in STREAMS}
    omitted = (part for part in parts if part not in excerpts)
    lead = max(cut, key=lambda part: (part.has_failed, part.is_a_range, part.segment.size), default=None)
    return Excerpt(
        rows["stdout"],
        "".join(map(str, rows["stderr"])),
        [_joined([run for each in excerpts.values() for run in each.shown[stream]]) for stream in (0, 1)],
        excerpts[lead].follow_up if lead else _read_from(next(omitted, parts[0]), parts[-1]),
        excerpts[cut[0]].clauses if is_notice_enough else (),
        lines=sum(max(part.samples[stream].lines for part in parts) for stream in STREAMS),
        shows_parts=any(each.shows_parts for each in excerpts.values()),
        cuts_lines=any(each.cuts_lines for each in excerpts.values()),
    )


def _rows(
    parts: Sequence[_Portion], excerpts: dict[_Portion, Excerpt], stream: Stream, budget: Budget, is_notice_enough: bool
) -> Iterator[str | Pointer]:
    before: _Portion | None = None
    printing = (part for part in parts if part.samples[stream].size)
    for is_shown, run in itertools.groupby(printing, lambda part: part in excerpts):
        if not is_shown:
            omitted = list(run)
            first, last = omitted[0].samples[stream].stretches[0].line, omitted[-1].samples[stream].lines
            count = plural(sum(not part.segment.is_a_heading for part in omitted) or 1, "command")
            span = f"lines {first}-{last}" if last > first else f"line {first}"
            yield f"[... {span} omitted: the output of {count}]\n"
            before = omitted[-1]
            continue
        for part in run:
            said = [f"exit {part.segment.status}"] if part.segment.status and not part.has_the_calls_status else []
            said += () if is_notice_enough else excerpts[part].clauses
            is_labelled = before is None or part.segment.is_a_heading or before in part.headings
            is_beside_a_cut = not (part.is_whole and before in excerpts and before.is_whole)
            if said or (is_beside_a_cut and not is_labelled):
                name = in_brief(budget.channel.filtered(part.segment.command))
                yield escape_controls(f"[... {'; '.join([f'output of `{name}`', *said])}]") + "\n"
            yield from excerpts[part].stdout_parts if stream == "stdout" else [excerpts[part].stderr]
            before = part


def _read_from(first: _Portion, last: _Portion) -> FollowUp:
    stream = "stdout" if first.samples["stdout"].size else "stderr"
    lines = f"{first.samples[stream].stretches[0].line}-{last.samples[stream].lines}"
    return FollowUp().with_options(stderr=stream == "stderr", lines=lines)


def _joined(runs: Sequence[tuple[int, int]]) -> Ranges:
    """In order, and with those that touch as one. Two segments share a line if the first has not ended it."""
    joined: list[tuple[int, int]] = []
    for first, last in sorted(runs):
        joined.append((joined.pop()[0] if joined and joined[-1][1] >= first - 1 else first, last))
    return tuple(joined)
