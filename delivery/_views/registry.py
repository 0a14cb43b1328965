"""Finding the view and the parser for each stream. Those that `KINDS` names are imported when their kind is met.

A view that regroups, rewrites or counts works only from what its parser has made of the stream, and each parser gives
nothing for a text that it does not understand. The next likeliest kind is then tried, and the last has plain lines.
"""

from __future__ import annotations

import importlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol, final

from .._analysis.kinds import TextKind
from .._analysis.programs import is_unknown, programs_in
from .._analysis.transcript import Transcript
from .sheet import Sheet
from .taking import fill_by_rating


class View(Protocol):
    """Shows one kind of text. It does no I/O, and the sheet keeps the budget and marks the gaps, whatever it does."""

    def suits(self, sheet: Sheet, transcript: Transcript) -> bool:
        """Whether this stream is of its kind. `sheet.command` and `sheet.failed` say where the text came from."""
        ...

    def show(self, sheet: Sheet, transcript: Transcript, share: float) -> None:
        """Take lines that cost no more than `share`, the most important first.

        It may also set `sheet.ratings[transcript]`. Rated lines of both streams then compete for all that is left.
        """
        ...


@final
class DefaultExcerpter:
    """Shows each stream by the first view that suits it."""

    def __init__(self, views: Sequence[View] = ()) -> None:
        """These `views` are asked before the built-in ones."""
        self._views = views

    def choose(self, sheet: Sheet) -> None:
        """Let each view take its share of the sheet, and fill the rest with the lines that they have rated best."""
        built_in: dict[str, View] = {}  # One of each serves both streams.
        chosen = {
            transcript: next(view for view in self._candidates(transcript, built_in) if view.suits(sheet, transcript))
            for transcript in sheet.transcripts
            if transcript.lines
        }
        has_failure = bool(sheet.failed) and any(transcript.traits.has_errors for transcript in chosen)
        for transcript, share in shares(sheet):
            if transcript in chosen:
                is_beside_a_failure = has_failure and not transcript.traits.has_errors
                chosen[transcript].show(sheet, transcript, min(share, sheet.room / 2) if is_beside_a_failure else share)
        fill_by_rating(sheet)

    def _candidates(self, transcript: Transcript, built_in: dict[str, View]) -> Iterator[View]:
        yield from self._views
        for name in (*transcript.traits.views, "document.DocumentView"):
            if name not in built_in:
                built_in[name] = _imported(name)()
            yield built_in[name]


def shares(sheet: Sheet) -> Iterator[tuple[Transcript, float]]:
    """Each stream with its even share of what is left. The smaller goes first, and leaves what it spares."""
    ordered = sorted(sheet.transcripts, key=lambda transcript: transcript.size)
    for position, transcript in enumerate(ordered):
        yield transcript, sheet.left / (len(ordered) - position)


def parsed_transcript(
    transcribe: Callable[[Sequence[TextKind]], Transcript],
    command: str,
    failed: bool | None,
    stated: TextKind | None,
    ruled_out: Sequence[TextKind],
) -> Transcript:
    """The stream as the likeliest kind whose parser accepts it, or as the kind that a rule or command has `stated`.

    `transcribe` is given the kinds that are `ruled_out`, and then those whose parsers have refused the text too.
    """
    while True:
        transcript = transcribe(ruled_out)
        traits, is_stated = transcript.traits, transcript.kind == stated
        usual = traits.usual_commands if is_stated else ()
        parse(transcript, usual if usual and is_unknown(programs_in(command)) else (command, *usual))
        if transcript.parsed or not traits.parser or is_stated:
            return transcript
        if traits.holds_unparsed and traits.holds_unparsed(transcript.stream, command, failed):
            return transcript
        ruled_out = (*ruled_out, transcript.kind)
        del transcript  # Or two copies of a long text would be held at once.


def parse(transcript: Transcript, commands: Sequence[str]) -> None:
    """Set `transcript.parsed`, if it can be read as the output of one of these commands."""
    if transcript.traits.parser and transcript.lines:
        read = _imported(transcript.traits.parser)
        for command in commands:
            transcript.parsed = transcript.parsed or read(transcript, command)


def _imported(path: str) -> Any:
    module, name = path.rsplit(".", 1)
    return getattr(importlib.import_module(f"{__package__}.{module}"), name)
