"""A command's captured output on its way to the planner, with all that must be read or stored for that.

That is the screen of redrawn output, the segments of a chain, the last run of each command, and the output of programs
that have failed behind filters.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, final

import attrs

from ..._base.constants import BYTES_PER_TOKEN
from ..._base.shell_programs import name_of
from ..._base.text import STREAMS, Stream, to_text
from .._analysis.scanner import WHOLE_BYTES, LastRun, Sample, sample_of
from .._pages.disclosure import LEAST_TOKENS, MOST_TOKENS, Discloser, FilteredRun
from .._pages.notice import Remark
from .._pages.page import EffectPlan, Page, PagePlan, ShellFindings
from .._pages.planner import Captured, plan_excerpt, plan_notice, plan_whole, write_section
from .._store.backend import StoreError
from .._store.manifest import Origin
from .._values.budget import Budget
from .._values.output import BadReference, Output, PendingDelivery, StreamedOutput
from .._values.progress import LiveProgress
from .._values.segment import Segment, StreamPart
from .._views.style import SampledSegment
from .live import Mirror
from .recording import Recording, RedrawCheck

if TYPE_CHECKING:
    from ...scopes._process.watch import FilteredProgram, ShellWatch

_MOST_HELD_BYTES = 8 << 20
"""Of a program behind filters. Most pass, and then their output need not have been scanned or stored."""
_ROOMS_BESIDE_WHOLE_OUTPUT = (MOST_TOKENS, 450, 250)
_SMALL_BUDGET = 500
_MOST_ROOM_FOR_HIDDEN_CAUSES = 0.45


@final
class Capture(Recording):
    """Takes any amount of output in constant memory. Get one from `Store.capture`.

    It stays in memory until it overflows the budget or turns slow. A failing store never raises here: it
    shows at publication. As a context manager, it leaves what it has listed as interrupted on an error.
    """

    _watch: ShellWatch | None = None

    def follow(self, watch: ShellWatch) -> None:
        """Learn from a shell which command has printed what, and what its filters hide. `Processes.run` calls this."""
        self._watch = watch
        if self._budget.raw:
            watch.drop_output()
        for program in [each for each in self._behind_filters if each not in watch.programs]:
            self._behind_filters.pop(program).discard()
        for program in watch.programs:
            if program.chunks and (program.status or program.size > _MOST_HELD_BYTES):
                self._capture_of(program)

    def output(
        self,
        exit_code: int | None = 0,
        failure_class: str = "",
        *,
        remarks: Sequence[Remark] = (),
        effect_done: bool = False,
    ) -> Output:
        """End the capture, and give what was written if that fits, or else a plan to publish an excerpt.

        An `exit_code` of `None` is unknown, and delivered as 0. With `effect_done`, the status stands even if
        storing fails.
        """
        captured = self._finish(exit_code, failure_class, remarks)
        if captured is None:
            return Output(exit_code=exit_code or 0, failure_class=failure_class)
        planned = self._plan(captured, self._filtered_runs())
        self._discard_unused(planned)
        if isinstance(planned, Output):
            return planned
        delivery: PendingDelivery = planned
        if self._passthrough and exit_code == 0 and self._is_stored_by(planned):
            delivery = EffectPlan(planned, self._unseen)
        elif effect_done:
            delivery = EffectPlan(planned)
        return Output(exit_code=exit_code or 0, failure_class=failure_class, delivery=delivery)

    def show_on(self, page: Page, room: float) -> None:
        """End the capture, and write an excerpt of its stdout onto a page that has other parts too.

        It costs at most `room`, with a closing marker that holds the reference. Lines are numbered from the
        description's `source_row`.
        """
        first_line = (self.description and self.description.source_row) or 1
        sample = self._scanners["stdout"].finish().numbered_from(first_line)
        write_section(page, sample, self, room, self._style)

    def close(self) -> None:
        """Stop being the record's writer. Publication does this."""
        super().close()
        for capture in self._behind_filters.values():
            capture.close()

    def _plan(self, captured: Captured, runs: Sequence[FilteredRun]) -> Output | PagePlan:
        calls_budget, made_by = self._budget, self._watch.main_command if self._watch else ""
        if self._style.rule_for:
            from .._pages.chain_budget import ruled_budget  # Not at the top: most owners have no rules.

            captured = self._with_segments(captured)
            self._budget = ruled_budget(captured.segments, calls_budget)
        captured = captured._replace(needs_a_page=bool(made_by) or self._budget is not calls_budget)
        planned, captured = self._plan_within_the_budget(captured, runs)
        if isinstance(planned, Output):
            return planned
        segments = [each.segment for each in captured.segments if not each.segment.is_a_heading]
        made_by = made_by or (max(segments, key=lambda each: each.size).command if segments else "")
        disclosed = captured.disclosure.pipelines
        findings = ShellFindings(
            made_by=disclosed[0] if disclosed else made_by,
            has_failed=captured.failed_segment is not None,
            hidden_failures=len(disclosed),
            size=self.size if captured.disclosure.remarks else None,
        )
        return planned._replace(findings=findings, has_own_budget=self._budget is not calls_budget)

    def _plan_within_the_budget(
        self, captured: Captured, runs: Sequence[FilteredRun]
    ) -> tuple[Output | PagePlan, Captured]:
        """The plan, and `captured` with all that has been added for it."""
        was_watched = isinstance(self._relay, Mirror) and any(self._passed.values())
        checks = [RedrawCheck(sample, self.spool, name) for sample, name in zip(captured.samples, STREAMS, strict=True)]
        needs_a_screen = self._style.always_draws and any(check.is_redrawn for check in checks)
        if (was_watched or not needs_a_screen) and (found := self._whole_with_disclosure(captured, runs)):
            if not self._is_stored_by(found[0]):
                self.discard()
            return found
        self.spool.spill()  # First, since the notice must declare what the size limit drops.
        captured = captured._replace(lost=self.spool.lost)
        if was_watched:
            if runs:
                disclosure = self._discloser(captured, runs, _text_of(captured.samples)).within(self._room_for_causes)
                captured = captured._replace(disclosure=disclosure)
            return plan_notice(captured, self._progress.remaining(self._budget)), captured
        stdout, stderr = (check.with_screen(self._new_scanner()) for check in checks)
        captured = self._with_last_runs(self._with_segments(captured._replace(samples=(stdout, stderr))))
        return self._excerpt_with_disclosure(captured, runs)

    def _whole_with_disclosure(
        self, captured: Captured, runs: Sequence[FilteredRun]
    ) -> tuple[Output | PagePlan, Captured] | None:
        """`None` if the output does not fit, or leaves too little room for the causes that its filters have hidden."""
        if (whole := self._plan_whole(captured, self._budget)) is None or not runs:
            return None if whole is None else (whole, captured)
        captured, budget = self._with_segments(captured), self._budget
        discloser = self._discloser(captured, runs, _text_of(captured.samples))
        client = budget.channel.client
        if budget.is_assumed and not (client.max_bytes or client.max_tokens or budget.limited_by):
            # Nobody has named a limit, so what was asked for is not cut to make room.
            budget = attrs.evolve(
                budget, tokens=budget.tokens + MOST_TOKENS, bytes=budget.bytes + MOST_TOKENS * BYTES_PER_TOKEN
            )
        rooms = _ROOMS_BESIDE_WHOLE_OUTPUT if discloser.has_causes else (0,)
        for room in (*rooms, LEAST_TOKENS, 0) if budget.tokens < _SMALL_BUDGET else rooms:
            disclosed = captured._replace(disclosure=discloser.within(room))
            if (whole := self._plan_whole(disclosed, budget)) is not None:
                self._budget = budget
                return whole, disclosed
        return None

    def _excerpt_with_disclosure(self, captured: Captured, runs: Sequence[FilteredRun]) -> tuple[PagePlan, Captured]:
        if captured.segments[1:]:
            from .._pages.chain_budget import with_room_for_reads  # Not at the top: one command would pay for it.

            self._budget = with_room_for_reads(captured.segments, self._budget, bool(captured.exit_code))
        budget, room = self._progress.remaining(self._budget), self._room_for_causes
        if runs:  # What counts as hidden depends on how much of the output is shown beside it.
            smaller = attrs.evolve(budget, tokens=budget.tokens - room, bytes=budget.bytes - room * BYTES_PER_TOKEN)
            shown = plan_excerpt(captured, smaller, self._style).without_references()
            discloser = self._discloser(captured, runs, budget.spent + shown.stdout + shown.stderr)
            captured = captured._replace(disclosure=discloser.within(room))
        return plan_excerpt(captured, budget, self._style), captured

    def _plan_whole(self, captured: Captured, budget: Budget) -> Output | PagePlan | None:
        """What would have fitted at once arrives whole, unless a client would cut it and our status lines together."""
        progress, channel = self._progress, budget.channel
        if self._relay and (progress.remaining(budget).spent or any(self._passed.values())):
            stdout, stderr = (sample._replace(passed=0) for sample in captured.samples)
            if plan_whole(captured._replace(samples=(stdout, stderr)), attrs.evolve(budget, spent="")) is None:
                return None
            if isinstance(progress, LiveProgress) and not (channel.client.success_bytes or channel.client.max_bytes):
                progress.waive()
        return plan_whole(captured, progress.remaining(budget))

    def _with_segments(self, captured: Captured) -> Captured:
        """The caller's own choice of lines applies to the whole output, and so does a screen."""
        from .chain import sampled, segments_of  # Not at the top: output that fits would pay for it.

        style, command = self._style, self._style.command or captured.command
        segments = segments_of(self._watch, command, self._origin.cwd, captured.samples, captured.exit_code)
        failed = (each for each in segments if each.status or each.hides_a_failure)
        captured = captured._replace(failed_segment=max(failed, key=lambda each: each.size, default=None))
        is_chosen = bool(style.view or style.focus) and not style.rule_for
        if segments[1:] and (is_chosen or any(sample.screen for sample in captured.samples)):
            segments = []
        found = sampled(segments, captured.samples, self.spool, style, self._budget) if segments else []
        self.segments = [each.segment for each in found]
        if len(found) == 1:
            self.segments = [segments[0]._replace(status=captured.exit_code or segments[0].status)]
        return captured._replace(segments=found)

    def _with_last_runs(self, captured: Captured) -> Captured:
        if captured.failure_class:
            return captured
        if not any(each.folder for each in self.segments) and len(self.segments) <= 1:
            last_run = self._last_run(self._origin) if captured.exit_code != 0 else None
            return captured._replace(
                last_run=last_run, segments=[each._replace(last_run=last_run) for each in captured.segments]
            )
        segments: list[SampledSegment] = []
        for each, segment in zip(captured.segments, self.segments, strict=True):
            may_have_failed = segment.status or (segment.status is None and captured.exit_code != 0)
            is_compared = may_have_failed and segment.folder and not segment.is_in_a_loop
            segments.append(each._replace(last_run=self._last_run(self._origin_of(segment))) if is_compared else each)
        return captured._replace(segments=segments)

    def _origin_of(self, segment: Segment) -> Origin:
        return self._origin._replace(command=segment.command, cwd=segment.folder)

    def _last_run(self, origin: Origin) -> LastRun | None:
        """What the same command printed the time before, unless that run was cut short or is too long to compare."""
        try:
            if not (found := self._roots.last_run(self._scope, origin)):
                return None
            record, segment = found
            if record.failure_class or segment.size > WHOLE_BYTES:
                return None
            streams: dict[Stream, bytes] = {
                "stdout": record.stdout.read(*segment.stdout),
                "stderr": record.stderr.read(*segment.stderr),
            }
            samples: dict[Stream, Sample] = {
                name: sample_of(data, self._budget) for name, data in streams.items() if data
            }
            return LastRun(samples, has_passed=segment.exit_code == 0)
        except (OSError, BadReference, StoreError):  # The excerpt is of use without the comparison.
            return None

    def _unseen(self, error: Exception) -> Output | None:
        """A client that keeps whole output itself is better served by all of it than by an excerpt alone."""
        return self._passthrough.rest(self._passed) if self._passthrough else None

    def _is_stored_by(self, planned: Output | PagePlan, payload: StreamedOutput | None = None) -> bool:
        remarks = () if isinstance(planned, Output) else planned.remarks
        return any(remark.payload is (payload or self) for remark in remarks)

    # Programs behind filters

    @functools.cached_property
    def _behind_filters(self) -> dict[FilteredProgram, Capture]:
        return {}

    @property
    def _room_for_causes(self) -> int:
        """In tokens, beside an excerpt."""
        tokens = min(self._budget.tokens, self._budget.bytes // BYTES_PER_TOKEN)
        room = min(MOST_TOKENS, int(tokens * _MOST_ROOM_FOR_HIDDEN_CAUSES))
        return room if room >= LEAST_TOKENS else 0

    def _capture_of(self, program: FilteredProgram) -> Capture:
        """It takes over the output that the watch holds."""
        if program not in self._behind_filters:
            self._behind_filters[program] = Capture(self._roots, self._scope, self._origin, self._budget, visible=False)
        while program.chunks:
            self._behind_filters[program].write(program.chunks.pop(0))
        return self._behind_filters[program]

    def _filtered_runs(self) -> list[FilteredRun]:
        programs = self._watch.programs if self._watch and not self._budget.raw else ()
        return [self._capture_of(each)._as_a_filtered_run(each) for each in programs]  # noqa: SLF001

    def _as_a_filtered_run(self, program: FilteredProgram) -> FilteredRun:
        step, sample = program.step, self._scanners["stdout"].finish()
        sample = RedrawCheck(sample, self.spool, "stdout").with_screen(self._new_scanner())
        is_whole = program.status is not None and not program.was_cut_off
        self.own_status, self.status_known = program.status, program.status is not None
        self.failure_class = "" if is_whole else "signal"
        folder = step.folder_from(self._origin.cwd)
        self.segments = [
            Segment(step.unfiltered_text, StreamPart(0, sample.size), status=program.status, folder=folder)
        ]
        last_run = self._last_run(self._origin_of(self.segments[0])) if is_whole and folder else None
        filters = [name_of(stage.words) for stage in step.filters]
        name = step.stages[-len(filters) - 1].text
        return FilteredRun(name, step.text, filters, program.status, program.was_cut_off, self, sample, last_run)

    def _discloser(self, captured: Captured, runs: Sequence[FilteredRun], seen: str) -> Discloser:
        pipelines = {run.pipeline for run in runs}
        seen_of = dict.fromkeys(pipelines, "") if self._watch and self._watch.runs and captured.segments else {}
        for each in captured.segments:
            if each.segment.command in seen_of:
                seen_of[each.segment.command] += _text_of(list(each.samples.values()))
        further = self._watch.further_failures if self._watch else 0
        return Discloser(runs, further, seen, seen_of, captured.exit_code, self._budget)

    def _discard_unused(self, planned: Output | PagePlan) -> None:
        for program, capture in list(self._behind_filters.items()):
            if not self._is_stored_by(planned, capture):
                self._behind_filters.pop(program).discard()


def _text_of(samples: Sequence[Sample]) -> str:
    return "\n".join(to_text(stretch.data) for sample in samples for stretch in sample.stretches)
