"""The built-in excerpter: it finds the view that suits each stream."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import final

from .._excerpt.sheet import Sheet
from .failure import FailureView
from .rated import fill_by_rating
from .view import View, shares


@final
class DefaultExcerpter:
    """Shows each stream by the first view that suits it."""

    def __init__(self, views: Sequence[View] = ()) -> None:
        """These `views` are asked before the built-in ones."""
        self._views = views

    def choose(self, sheet: Sheet) -> None:
        """Let each view take its share of the sheet, and fill the rest with the lines that they have rated best."""
        chosen = {
            transcript: next(view for view in self._candidates() if view.suits(sheet, transcript))
            for transcript in sheet.transcripts
            if transcript.lines
        }
        has_failure = any(isinstance(view, FailureView) for view in chosen.values())
        for transcript, share in shares(sheet):
            if transcript in chosen:
                chosen[transcript].show(sheet, transcript, min(share, sheet.room / 2) if has_failure else share)
        fill_by_rating(sheet)

    def _candidates(self) -> Iterator[View]:
        yield from self._views
        yield FailureView()
        # Not at the top: a failed build, which is the most common, would pay for importing them.
        from .binary import BinaryView
        from .document import DocumentView
        from .success import SuccessView

        yield from (BinaryView(), SuccessView(), DocumentView())
