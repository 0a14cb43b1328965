"""A second look at a stream that has moved the cursor: the sample of what a terminal would show of it."""

from collections.abc import Callable

from .._excerpt.rendering import Rendering
from .._excerpt.scanner import Sample, Scanner
from .._text import to_bytes


def with_screen(sample: Sample, stored: Callable[[int, int], bytes], new_scanner: Callable[[], Scanner]) -> Sample:
    """The sample with its `screen`. What the sample lacks is read from the store, or else left out."""

    def read(start: int, end: int) -> bytes:
        held = b"".join(part.data[max(0, start - part.offset) : max(0, end - part.offset)] for part in sample.stretches)
        return held if len(held) == min(end, sample.size) - start else stored(start, end) or held

    rendering, scanner = Rendering(read), new_scanner()
    for text in rendering.whole(sample.size):
        scanner.feed(to_bytes(text))
    return sample._replace(screen=scanner.finish()._replace(skipped=rendering.skipped))
