"""Taking any amount of a command's output in constant memory.

Each chunk goes three ways: to a scanner, which keeps a bounded sample for the excerpt; to a spool, which keeps every
byte for the store; and to whoever is reading live. The rules:

1. Nothing touches the disk until the output overflows the budget or the command turns slow.
2. A failing store never raises here, since the command must run to its end. It shows at publication.
3. The sample is the same whatever a live reader has seen. It only says how much that was.
4. Once a live reader has the reference, or output is held back from it, the record stays even if the output fits.
5. Raw output only passes through. It is neither scanned nor stored.
6. If the command raises, what it wrote stays listed as interrupted.
"""

from __future__ import annotations

import functools
import time
from collections.abc import Sequence
from typing import Self

from ..._base.text import STREAMS, Stream, count_newlines, to_bytes
from ...scopes._retained import Retained
from .._analysis.scanner import Sample, Scanner
from .._pages.notice import Remark
from .._pages.planner import Captured
from .._store.manifest import BLOCK_BYTES, Origin
from .._store.roots import Roots
from .._store.writer import Spool
from .._values.budget import Budget
from .._values.output import OmittedOutput, StreamedOutput
from .._values.progress import SLOW_SECONDS, LiveProgress, Progress, WatchedProgress
from .._values.terminal import has_cr_line_ends, is_redrawn, with_newlines
from .._views.style import Style
from .live import ExactFlow, Mirror, Passthrough, flow_for
from .relay import Relay


class Recording(StreamedOutput):
    """The part of a `Capture` that takes output. It knows nothing of what will be shown."""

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
        self.spool = Spool(roots, scope, origin, visible)
        super().__init__(self.spool.name, description)
        self.size = 0
        """How many bytes have been written."""
        self._roots, self._scope, self._origin = roots, scope, origin
        self._budget = budget
        self._progress = progress or Progress()
        self._style = style or Style()
        self._new_scanner = functools.partial(Scanner, budget, self._style.focus, roots.buffer)
        self._scanners = {stream: self._new_scanner() for stream in STREAMS}
        self._slow_at = time.monotonic() + SLOW_SECONDS
        self._relay: Relay | Mirror | ExactFlow | None = None
        self._passthrough: Passthrough | None = None
        channel = budget.channel
        self._flow = flow_for(self._progress, channel)
        if isinstance(progress, WatchedProgress) and not self._style.view:
            self._relay = Mirror(progress, budget)
        if isinstance(progress, LiveProgress) and channel.client.parses_successes:
            self._relay = ExactFlow(progress, channel)
        elif isinstance(progress, LiveProgress):
            self._relay = Relay(progress, budget, self.spool, passes_beginning=self._style.view != "tail")
            if channel.client.keeps_successes:
                self._passthrough = Passthrough(progress, channel)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind:
            if self.size:
                self.spool.spill()
            self.close()

    def write(self, data: bytes | str, stream: Stream = "stdout") -> None:
        """Take a chunk of any size, cut anywhere."""
        data = to_bytes(data)
        self._pass_on(data, stream)
        if self._budget.raw or self._is_streaming:
            return
        scanner = self._scanners[stream]
        for start in range(-(scanner.size % BLOCK_BYTES), len(data), BLOCK_BYTES):  # Cut where the store will.
            if part := data[max(0, start) : start + BLOCK_BYTES]:
                newlines = count_newlines(part)
                self.spool.hold(part, stream, newlines)
                scanner.feed(part, newlines)
        self.size += len(data)
        if self.spool.has_spilled or self.size > self._budget.bytes:
            self.spool.spill()
        self.tick()

    def tick(self) -> None:
        """Call this now and then while waiting for output, so that a slow command is not silent."""
        if self.size and not self.spool.has_spilled and time.monotonic() > self._slow_at:
            self.spool.spill()
        if self._relay:
            self._relay.pulse()

    def stored(self) -> None:
        """Make what has been written readable under `name` now. Raises the `StoreError` that writing met."""
        self.spool.record()

    def close(self) -> None:
        """Stop being the record's writer. Publication does this."""
        self.spool.release()

    def discard(self) -> None:
        """Drop what was written, unless the reader has been given its name."""
        self.spool.discard()

    def _finish(self, exit_code: int | None, failure_class: str, remarks: Sequence[Remark]) -> Captured | None:
        """All that planning needs, or `None` if the reader has had everything and there is nothing to add."""
        self.failure_class, self.status_known = failure_class, exit_code is not None
        timed_out = failure_class == "timeout"
        if self._flow:
            self._flow.finish()
        if self._passthrough:
            self._passthrough.finish()
        if self._is_streaming or (self._budget.raw and not remarks and not timed_out):
            return None
        if isinstance(self._relay, Mirror):
            self._relay.finish()
        stdout, stderr = (self._scanners[stream].finish()._replace(passed=self._passed[stream]) for stream in STREAMS)
        needs_reference = self.spool.is_promised or (timed_out and self.size > 0)
        return Captured(
            self,
            self._origin.command,
            (stdout, stderr),
            exit_code,
            failure_class,
            remarks,
            self.spool.lost,
            needs_reference,
        )

    def _pass_on(self, data: bytes, stream: Stream) -> None:
        if self._passthrough:
            self._passthrough.feed(data, stream, self.spool.error is None, self._passed)
        if self._is_streaming:
            self._relay = None
        elif self._relay:
            self._relay.feed(data, stream)
        elif self._flow:
            self._flow.feed(data, stream)
        elif not isinstance(self._progress, LiveProgress | WatchedProgress):
            self._progress(data, stream)

    @property
    def _is_streaming(self) -> bool:
        return self._passthrough is not None and self._passthrough.is_streaming

    @property
    def _passed(self) -> dict[Stream, int]:
        """Bytes of each stream that the reader has seen live."""
        return self._relay.passed if self._relay else dict.fromkeys(STREAMS, 0)


class RedrawCheck:
    """Finds whether a finished stream moves the cursor, and what a terminal would then show of it.

    It reads from the store what the sample lacks. If storing has failed, such a stream is not drawn.
    """

    def __init__(self, sample: Sample, spool: Spool, stream: Stream) -> None:
        self._sample = sample
        self._spool = spool
        self._stream: Stream = stream

    @functools.cached_property
    def is_redrawn(self) -> bool:
        return is_redrawn(self._read, self._sample.size)

    def with_screen(self, scanner: Scanner) -> Sample:
        """The sample with its `screen`, if it needs one. `scanner` is a new one."""
        if not self.is_redrawn:
            return self._with_newlines(scanner) if has_cr_line_ends(self._read, self._sample.size) else self._sample
        from .._analysis.rendering import Rendering  # Not at the top: plain output would pay for the emulator.

        rendering = Rendering(self._read)
        for text in rendering.whole(self._sample.size):
            scanner.feed(to_bytes(text))
        screen = scanner.finish()._replace(skipped=rendering.skipped, wiped=rendering.wiped)
        return self._sample._replace(screen=screen)

    def _with_newlines(self, scanner: Scanner) -> Sample:
        for data in with_newlines(self._read, self._sample.size):
            scanner.feed(data)
        return self._sample._replace(screen=scanner.finish()._replace(has_cr_line_ends=True))

    def _read(self, start: int, end: int) -> bytes:
        stretches = self._sample.stretches
        if stretches and len(stretches[0].data) == self._sample.size:
            return stretches[0].data[start:end]
        return self._spool.read(self._stream, start, end)
