"""Where a command with much to say writes it."""

from __future__ import annotations

import contextlib
import functools
import time
import weakref
from collections.abc import Sequence
from typing import Self, final

from ...scopes import Retained
from .._budget import Budget
from .._excerpt.scanner import Scanner
from .._excerpt.style import Style
from .._notice import Remark
from .._output import OmittedOutput, Output
from .._passthrough import Passthrough
from .._plans import Captured, EffectPlan, Plan, plan_output
from .._progress import SLOW_SECONDS, LiveProgress, Progress
from .._references import new_record_name
from .._relay import Relay
from .._text import STREAMS, Stream, count_newlines, to_bytes
from .manifest import BLOCK_BYTES, Origin
from .roots import OpenRecord, Roots
from .shelf import StoreError
from .writer import SlotWriter


@final
class Capture:
    """Takes any amount of output in constant memory. Get one from `Store.capture`.

    It stays in memory until it overflows the budget or turns slow. A failing store never raises here: it
    shows at publication. As a context manager, it leaves what it has listed as interrupted on an error.
    """

    def __init__(
        self,
        roots: Roots,
        scope: Retained,
        origin: Origin,
        budget: Budget,
        *,
        progress: Progress | None = None,
        style: Style | None = None,
        description: OmittedOutput | None = None,
        visible: bool = True,
    ) -> None:
        self.name = new_record_name()
        """The reference that it will have as slot 0."""
        self.description = description
        self.failure_class = ""
        self.status_known = True
        self._open_record = functools.partial(roots.open, self.name, scope, origin)
        self._budget = budget
        self._progress = progress or Progress()
        self._style = style or Style()
        self._visible = visible
        self._relay: Relay | None = None
        if isinstance(progress, LiveProgress) and self._style.view != "tail":
            self._relay = Relay(progress, budget)
        self._passthrough: Passthrough | None = None
        if isinstance(progress, LiveProgress) and budget.framing.keeps_successes:
            self._passthrough = Passthrough(progress)
        self._scanners = {stream: Scanner(budget, self._style.focus, roots.buffer) for stream in STREAMS}
        self._held: list[tuple[bytes, Stream, int]] = []
        self.size = 0
        self._slow_at = time.monotonic() + SLOW_SECONDS
        self._stored: tuple[OpenRecord, SlotWriter] | None = None
        self._error: StoreError | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind:
            if self.size:
                self._spill()
            self.close()

    def write(self, data: bytes | str, stream: Stream = "stdout") -> None:
        data = to_bytes(data)
        if self._passthrough:
            self._passthrough.feed(data, stream, self._error is None, self._passed)
            if self._passthrough.is_streaming:
                self._relay = None
                return
        if self._relay:
            self._relay.feed(data, stream)
        elif not isinstance(self._progress, LiveProgress):
            self._progress(data, stream)
        if self._budget.raw:
            return
        scanner = self._scanners[stream]
        for start in range(-(scanner.size % BLOCK_BYTES), len(data), BLOCK_BYTES):  # Cut where the store will.
            if part := data[max(0, start) : start + BLOCK_BYTES]:
                self._held.append((part, stream, newlines := count_newlines(part)))
                scanner.feed(part, newlines)
        self.size += len(data)
        if self._stored or self._error or self.size > self._budget.bytes:
            self._spill()
        self.tick()

    def tick(self) -> None:
        """Call this now and then while waiting for output, so that a slow command is not silent."""
        if self._held and time.monotonic() > self._slow_at:
            self._spill()
        if self._relay:
            self._relay.pulse(lambda: self.name if self._spill() else None)

    def output(
        self,
        exit_code: int | None = 0,
        failure_class: str = "",
        *,
        remarks: Sequence[Remark] = (),
        effect_done: bool = False,
    ) -> Output:
        """End the capture: what was written if that fits, otherwise a plan to publish an excerpt.

        An `exit_code` of `None` is unknown, and delivered as 0. With `effect_done`, the status stands even if
        storing fails.
        """
        self.failure_class, self.status_known = failure_class, exit_code is not None
        if self._budget.raw and not remarks and failure_class != "timeout":
            return Output(exit_code=exit_code or 0, failure_class=failure_class)
        if self._passthrough and self._passthrough.is_streaming:
            return Output(exit_code=exit_code or 0, failure_class=failure_class)
        passed = self._passed
        stdout, stderr = (self._scanners[stream].finish().after(passed[stream]) for stream in STREAMS)
        keep = self._announced or (failure_class == "timeout" and self.size > 0)
        if failure_class == "timeout" and not keep and not remarks:
            remarks = [Remark("")]
        captured = Captured(self, (stdout, stderr), exit_code, failure_class, remarks, self._lost, keep)
        budget = self._progress.remaining(self._budget)
        planned = plan_output(captured, budget, self._style)
        needed = isinstance(planned, Plan) and any(slot.payload is self for slot in planned.recovery)
        if not needed:
            self.discard()
        elif self._spill() and self._lost != captured.lost:
            planned = plan_output(captured._replace(lost=self._lost), budget, self._style)
        if isinstance(planned, Output):
            return planned
        delivery = EffectPlan(planned) if effect_done else planned
        if self._passthrough and exit_code == 0:
            delivery = EffectPlan(planned, functools.partial(self._passthrough.rest, passed))
        return Output(exit_code=exit_code or 0, failure_class=failure_class, delivery=delivery)

    def close(self) -> None:
        """Stop being the record's writer. Publication does this."""
        if self._stored:
            self._stored[0].draft.release()

    def discard(self) -> None:
        """Drop what was written, unless the reader has been given its name."""
        if self._stored and not self._announced:
            self._stored[0].draft.discard()
        self.close()

    def stored(self) -> tuple[OpenRecord, SlotWriter]:
        """For publication. Raises the `StoreError` that writing met."""
        stored = self._spill()
        if not stored:
            raise self._error or StoreError("the rest was not stored")
        return stored

    @property
    def _passed(self) -> dict[Stream, int]:
        """Bytes of each stream that the reader has seen live."""
        return self._relay.passed if self._relay else dict.fromkeys(STREAMS, 0)

    @property
    def _announced(self) -> bool:
        return self._relay is not None and self._relay.announced

    @property
    def _lost(self) -> int:
        return self._stored[1].lost if self._stored else 0

    def _spill(self) -> tuple[OpenRecord, SlotWriter] | None:
        held, self._held = self._held, []
        if self._error:
            return None
        try:
            if not self._stored:
                record = self._open_record()
                self._stored = record, record.writer(0)
                weakref.finalize(self, record.draft.release)
                if self._visible:
                    record.draft.expose()
            for chunk in held:
                self._stored[1].write(*chunk)
        except (OSError, StoreError) as error:
            self._error = error if isinstance(error, StoreError) else StoreError.writing(error)
            with contextlib.suppress(OSError):
                self.discard()
            return None
        return self._stored
