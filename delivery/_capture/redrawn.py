"""A second look at a stream that has moved the cursor: the sample of what a terminal would show of it."""

import functools

from ...scopes import Stream
from .._excerpt.rendering import Rendering
from .._excerpt.scanner import Sample, Scanner
from .._store.spool import Spool
from .._text import to_bytes


def with_screen(sample: Sample, spool: Spool, stream: Stream, scanner: Scanner) -> Sample:
    """The sample with its `screen`, unless it is a part of a stream that could not be stored. `scanner` is new."""
    first = sample.stretches[0].data
    if len(first) == sample.size:
        rendering = Rendering(lambda start, end: first[start:end])
    elif spool.error is None:
        rendering = Rendering(functools.partial(spool.read, stream))
    else:
        return sample
    for text in rendering.whole(sample.size):
        scanner.feed(to_bytes(text))
    return sample._replace(screen=scanner.finish()._replace(skipped=rendering.skipped))
