"""Choosing between a stream's own lines and what a terminal would show of it."""

import itertools
from collections.abc import Callable

from .._text import plural
from .cues import shape_of
from .scanner import Sample
from .transcript import Transcript

_QUOTING_KINDS = ("binary", "diff", "history", "hits", "json", "source")
"""A code in these is a part of what they quote."""


def transcript_to_show(sample: Sample, transcribe: Callable[[Sample], Transcript], must_explain: bool) -> Transcript:
    """The screen, unless clearing it has left nothing, or has erased every error where one `must_explain` a status."""
    own = transcribe(sample)
    if sample.screen is None or own.kind in _QUOTING_KINDS:
        return own
    screen = transcribe(sample.screen)
    if not screen.text.strip() or (must_explain and own.errors and not screen.errors):
        return own
    screen.is_screen = True
    red = {line.strip() for line in itertools.compress(own.lines, own.red)}  # The emulator keeps no colours.
    screen.red = [is_red or line.strip() in red for line, is_red in zip(screen.lines, screen.red, strict=True)]
    screen.removed.append("redraws removed")
    if sample.screen.skipped:
        screen.removed.append(f"{sample.screen.skipped} bytes of them searched only for errors")
    if must_explain and (erased := _erased_errors(own, screen)):
        count, number = plural(len(erased), "likely error"), own.numbers[erased[0]]
        screen.removed.append(f"{count} erased, from line {number} on if read without --clean")
    return screen


def _erased_errors(own: Transcript, screen: Transcript) -> list[int]:
    """Their indexes in `own`. An earlier frame of an error that is still there, such as a count, is not among them."""
    left = {shape_of(screen.lines[index]) for index in screen.errors}
    return [index for index in own.errors if shape_of(own.lines[index]) not in left]
