"""Reading what the same command printed the time before, for a view to compare its failures with."""

from __future__ import annotations

from ..._base.text import Stream
from ...scopes._retained import Retained
from .._analysis.scanner import WHOLE_BYTES, LastRun, Sample, sample_of
from .._pages.planner import Captured
from .._store.backend import StoreError
from .._store.manifest import Origin
from .._store.roots import Roots
from .._values.budget import Budget
from .._values.output import BadReference
from .._values.segment import Segment
from .._views.style import SampledSegment


class LastRuns:
    """Those of one call's commands. `origin` is the call's own."""

    def __init__(self, roots: Roots, scope: Retained, origin: Origin, budget: Budget) -> None:
        self._roots = roots
        self._scope = scope
        self._origin = origin
        self._budget = budget

    def added_to(self, captured: Captured) -> Captured:
        """For each command that may have failed. One that is not known by itself goes by the call's whole text."""
        if captured.failure_class:
            return captured
        segments, has_failed = captured.segments, captured.exit_code != 0
        if len(segments) <= 1 and not any(each.segment.folder for each in segments):
            last_run = self._read(self._origin) if has_failed else None
            return captured._replace(
                last_run=last_run, segments=[each._replace(last_run=last_run) for each in segments]
            )

        def compared(each: SampledSegment) -> SampledSegment:
            status = each.segment.status
            may_have_failed = status or (has_failed and (status is None or len(segments) == 1))
            return each._replace(last_run=self.of(each.segment)) if may_have_failed else each

        return captured._replace(segments=[each if each.segment.is_in_a_loop else compared(each) for each in segments])

    def of(self, segment: Segment) -> LastRun | None:
        return (
            self._read(self._origin._replace(command=segment.command, cwd=segment.folder)) if segment.folder else None
        )

    def _read(self, origin: Origin) -> LastRun | None:
        """`None` too if that run was cut short, or is too long to compare."""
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
        except (OSError, BadReference, StoreError):  # The excerpt is of use without the comparison.
            return None
        samples: dict[Stream, Sample] = {name: sample_of(data, self._budget) for name, data in streams.items() if data}
        return LastRun(samples, has_passed=segment.exit_code == 0)
