"""A second look at a finished stream: whether it moves the cursor, and what a terminal would then show of it."""

from ...scopes import Stream
from .._excerpt.moves import has_cr_line_ends, is_redrawn, with_newlines
from .._excerpt.scanner import Sample, Scanner
from .._store.spool import Spool
from .._text import to_bytes


class SecondLook:
    """It reads from the store what the sample lacks. If storing has failed, such a stream is not drawn."""

    def __init__(self, sample: Sample, spool: Spool, stream: Stream) -> None:
        self._sample = sample
        self._spool = spool
        self._stream: Stream = stream
        self.is_redrawn = is_redrawn(self._read, sample.size)

    def with_screen(self, scanner: Scanner) -> Sample:
        """The sample with its `screen`, if it needs one. `scanner` is a new one."""
        if not self.is_redrawn:
            return self._with_newlines(scanner) if has_cr_line_ends(self._read, self._sample.size) else self._sample
        from .._excerpt.rendering import Rendering  # Not at the top: plain output would pay for the emulator.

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
