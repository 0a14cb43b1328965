"""Choosing between a stream's own lines and what a terminal would show of it. Whatever that erases is declared."""

import itertools
from collections.abc import Callable

from .._text import plural
from .cues import shape_of
from .scanner import Sample
from .transcript import Transcript

_QUOTING_KINDS = ("binary", "diff", "history", "hits", "json", "source")
"""A code in these is a part of what they quote."""
_STOPPED_STATUSES = (124, 129, 130, 137, 143)
"""A timeout, and the signals with which a watcher is ended. Its earlier runs no longer hold."""


def transcript_to_show(sample: Sample, transcribe: Callable[[Sample], Transcript], status: int | None) -> Transcript:
    """The screen, unless clearing it has erased what a command that has ended by itself had to say."""
    if sample.screen and sample.screen.has_cr_line_ends:
        screen = transcribe(sample.screen)
        screen.is_screen = True
        screen.removed.append("each CR ends a line")
        return screen
    own = transcribe(sample)
    if sample.screen is None or own.kind in _QUOTING_KINDS:
        return own
    screen = transcribe(sample.screen)
    has_ended, has_failed = status not in _STOPPED_STATUSES, status not in (None, 0, *_STOPPED_STATUSES)
    hides_errors = bool(own.errors) and not screen.errors and (has_failed or (has_ended and bool(own.clears)))
    # A display clears the screen again and again. What is cleared only once is no earlier frame of one.
    hides_output = has_ended and len(own.clears) == 1 and not screen.errors
    if not screen.text.strip() or hides_errors or hides_output:
        if own.clears:
            own.removed.append(f"the screen was cleared at line {own.numbers[own.clears[-1]]}")
        return own
    screen.is_screen = True
    red = {line.strip() for line in itertools.compress(own.lines, own.red)}  # The emulator keeps no colours.
    screen.red = [is_red or line.strip() in red for line, is_red in zip(screen.lines, screen.red, strict=True)]
    screen.removed.append("redraws removed")
    if sample.screen.skipped:
        screen.removed.append(f"{sample.screen.skipped} bytes of them searched only for errors")
    if erased := _erased_errors(own, screen):
        count = plural(len(erased), "likely error", at_least=not own.is_complete)
        screen.removed.append(f"{count} erased, from line {own.numbers[erased[0]]} on if read without --clean")
    elif own.clears:
        screen.removed.append(f"the screen was cleared at line {own.numbers[own.clears[-1]]} if read without --clean")
    elif sample.screen.wiped >= len(sample.stretches[0].data):  # The sample lacks that part.
        screen.removed.append(f"the screen was cleared at byte {sample.screen.wiped} if read without --clean")
    return screen


def _erased_errors(own: Transcript, screen: Transcript) -> list[int]:
    """Their indexes in `own`. An earlier frame of an error that is still there, such as a count, is not among them."""
    left = {shape_of(screen.lines[index]) for index in screen.errors}
    return [index for index in own.errors if shape_of(own.lines[index]) not in left]
