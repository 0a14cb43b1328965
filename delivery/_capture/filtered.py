"""Keeping what programs have written to their filters, until it is known whether the reader must be told of it."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from ..._base.shell_programs import name_of
from ...scopes._retained import Retained
from .._pages.planner import FilteredRun
from .._store.manifest import Origin
from .._store.roots import Roots
from .._values.budget import Budget
from .._values.output import StreamedOutput
from .._values.segment import Segment, StreamPart
from .last_run import LastRuns
from .recording import Recording, RedrawCheck

if TYPE_CHECKING:
    from ...scopes._process.watch import FilteredProgram, ShellWatch


class FilteredOutputs:
    """A recording for each program behind filters that has failed, or has written too much for the watch to hold."""

    def __init__(self, watch: ShellWatch, roots: Roots, scope: Retained, origin: Origin, budget: Budget) -> None:
        self.watch = watch
        self._new_recording = lambda: _FilteredOutput(roots, scope, origin, budget, visible=False)
        self._last_runs = LastRuns(roots, scope, origin, budget)
        self._recordings: dict[FilteredProgram, _FilteredOutput] = {}

    def catch_up(self) -> None:
        """Call this now and then while the shell runs."""
        for program in [each for each in self._recordings if each not in self.watch.programs]:  # It has passed.
            self._recordings.pop(program).discard()
        for program in self.watch.programs:
            if program.status or program.is_too_long_to_hold:
                self._take_over(program)

    def runs(self) -> list[FilteredRun]:
        """Call this once the shell has ended."""
        return [self._take_over(program).as_a_run(program, self._last_runs) for program in self.watch.programs]

    def discard_unless(self, is_wanted: Callable[[StreamedOutput], bool]) -> None:
        for program in [program for program, recording in self._recordings.items() if not is_wanted(recording)]:
            self._recordings.pop(program).discard()

    def _take_over(self, program: FilteredProgram) -> _FilteredOutput:
        if program not in self._recordings:
            self._recordings[program] = self._new_recording()
        self._recordings[program].write(b"".join(program.chunks))
        program.chunks.clear()
        return self._recordings[program]


class _FilteredOutput(Recording):
    def as_a_run(self, program: FilteredProgram, last_runs: LastRuns) -> FilteredRun:
        """End the recording. It is stored under the program's own text and status."""
        step, status = program.step, program.status
        sample = RedrawCheck(self._scanners["stdout"].finish(), self.spool, "stdout").with_screen(self._new_scanner())
        is_whole = status is not None and not program.was_cut_off
        folder = step.folder_from(self._origin.cwd)
        segment = Segment(step.unfiltered_text, StreamPart(0, sample.size), status=status, folder=folder)
        self.segments, self.own_status, self.status_known = [segment], status, status is not None
        self.failure_class = "" if is_whole else "signal"
        return FilteredRun(
            command=step.stages[-len(step.filters) - 1].text,
            pipeline=step.text,
            filters=[name_of(stage.words) for stage in step.filters],
            status=status,
            was_cut_off=program.was_cut_off,
            payload=self,
            sample=sample,
            last_run=last_runs.of(segment) if is_whole else None,
        )
