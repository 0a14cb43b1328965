"""The built-in excerpter: it finds the view that suits each stream."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Iterator, Sequence
from typing import Protocol, final

from .._analysis.kinds import TextKind, may_be_a_failure
from .._analysis.programs import is_unknown, pipeline_of, prints_places, programs_in
from .._analysis.transcript import Transcript
from .sheet import Sheet
from .taking import fill_by_rating

# FOLDED: What a view is.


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


def shares(sheet: Sheet) -> Iterator[tuple[Transcript, float]]:
    """Each stream with its even share of what is left. The smaller goes first, and leaves what it spares."""
    ordered = sorted(sheet.transcripts, key=lambda transcript: transcript.size)
    for position, transcript in enumerate(ordered):
        yield transcript, sheet.left / (len(ordered) - position)


# FOLDED: The built-in excerpter: it finds the view that suits each stream.

# By name, so that a call imports only the view that it uses.
_BUILT_IN: dict[TextKind, tuple[tuple[str, str], ...]] = {
    "log": (("log", "FailureView"), ("log", "SuccessView")),
    "hits": (("hits", "HitsView"),),
    "source": (("source", "SourceView"),),
    "json": (("json", "JsonView"),),
    "listing": (("listing", "ListingView"),),
    "table": (("table", "TableView"),),
    "diff": (("diff", "DiffView"),),
    "history": (("history", "HistoryView"),),
    "binary": (("document", "BinaryView"),),
}


@final
class DefaultExcerpter:
    """Shows each stream by the first view that suits it."""

    def __init__(self, views: Sequence[View] = ()) -> None:
        """These `views` are asked before the built-in ones."""
        self._views = views

    def choose(self, sheet: Sheet) -> None:
        """Let each view take its share of the sheet, and fill the rest with the lines that they have rated best."""
        chosen = {
            transcript: next(view for view in self._candidates(transcript) if view.suits(sheet, transcript))
            for transcript in sheet.transcripts
            if transcript.lines
        }
        has_failure = bool(sheet.failed) and any(transcript.kind == "log" for transcript in chosen)
        for transcript, share in shares(sheet):
            if transcript in chosen:
                is_beside_a_failure = has_failure and transcript.kind != "log"
                chosen[transcript].show(sheet, transcript, min(share, sheet.room / 2) if is_beside_a_failure else share)
        fill_by_rating(sheet)

    def _candidates(self, transcript: Transcript) -> Iterator[View]:
        yield from self._views
        for module, name in (*_BUILT_IN.get(transcript.kind, ()), ("document", "DocumentView")):
            yield getattr(importlib.import_module(f"{__package__}.{module}"), name)()


# FOLDED: Holding a guess at a stream's kind to the stream itself.
#
# A view that regroups, rewrites or counts works only from what its parser has made of the stream, and each parser gives
# nothing for a text that it does not understand. The next likeliest kind is then tried, and the last has plain lines.

# By name, so that a call imports only the parser that it uses.
_PARSERS: dict[TextKind, tuple[str, str]] = {
    "hits": ("hits", "read_hits"),
    "listing": ("listing", "read_listing"),
    "table": ("table", "read_table"),
    "diff": ("diff", "read_diff"),
    "json": ("json", "read_json"),
}
_USUAL_COMMANDS: dict[TextKind, tuple[str, ...]] = {
    "hits": ("grep -n", "grep -H"),
    "listing": ("ls -lR", "du", "ls -R", "tree"),
}
"""Whoever states one of these kinds vouches for it, as one of these commands would."""


def understood(
    transcribe: Callable[[list[TextKind]], Transcript], command: str, failed: bool | None, stated: TextKind | None
) -> Transcript:
    """The stream as the likeliest kind that it bears out, or else as the kind that a rule or its command has `stated`.

    `transcribe` is given the kinds that are ruled out.
    """
    ruled_out: list[TextKind] = []
    while True:
        transcript = transcribe(ruled_out)
        kind = transcript.kind
        usual = _USUAL_COMMANDS.get(kind, ()) if kind == stated else ()
        parse(transcript, usual if usual and is_unknown(programs_in(command)) else (command, *usual))
        if transcript.parsed or kind not in _PARSERS or kind == stated or _is_no_log(transcript, command, failed):
            return transcript
        ruled_out.append(kind)
        del transcript  # Or two copies of a long text would be held at once.


def _is_no_log(transcript: Transcript, command: str, failed: bool | None) -> bool:
    """Whether it only quotes files, even if it cannot be parsed. In a log, such lines would be counted as failures."""
    if transcript.kind == "hits":
        printers = pipeline_of(command).printers
        return transcript.stream == "stdout" and bool(printers) and all(map(prints_places, printers))
    return transcript.kind in ("diff", "json") and not may_be_a_failure(failed, command)


def parse(transcript: Transcript, commands: Sequence[str]) -> None:
    """Set `transcript.parsed`, if it can be read as the output of one of these commands."""
    if transcript.kind in _PARSERS and transcript.lines:
        module, name = _PARSERS[transcript.kind]
        read = getattr(importlib.import_module(f"{__package__}.{module}"), name)
        for command in commands:
            transcript.parsed = transcript.parsed or read(transcript, command)
