"""The built-in excerpter: it finds the view that suits each stream."""

from __future__ import annotations

import importlib
from collections.abc import Iterator, Sequence
from typing import final

from .._excerpt.kinds import TextKind
from .._excerpt.sheet import Sheet
from .._excerpt.transcript import Transcript
from .rated import fill_by_rating
from .view import View, shares

# By name, so that a call imports only the view that it uses.
_BUILT_IN: dict[TextKind, tuple[tuple[str, str], ...]] = {
    "log": (("failure", "FailureView"), ("success", "SuccessView")),
    "hits": (("hits.view", "HitsView"),),
    "source": (("source", "SourceView"),),
    "json": (("json.view", "JsonView"),),
    "listing": (("listing.view", "ListingView"),),
    "table": (("table", "TableView"),),
    "diff": (("diff.view", "DiffView"),),
    "history": (("history", "HistoryView"),),
    "binary": (("binary", "BinaryView"),),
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
