"""Showing JSON: its shape, the first items of each array, and the items that are unlike the rest."""

import functools

from ..._excerpt.arrangement import Draft, Pointer
from ..._excerpt.sheet import Sheet
from ..._excerpt.transcript import Transcript
from ..._json.parsing import LARGEST_QUERIED_BYTES, Json
from ..._text import mend_surrogates
from ..default import DefaultExcerpter
from ..document import DocumentView
from ..understanding import parse
from .layout import JsonLayout
from .order import best_first, has_errors
from .values import Documents, on_one_line

_LOG_SHARE = 0.35
_TEXT_SHARE = 0.1
_MOST_TEXT_SHARE = 0.75


class JsonView:
    def suits(self, sheet: Sheet, transcript: Transcript) -> bool:
        return isinstance(transcript.parsed, Documents)

    def show(self, sheet: Sheet, transcript: Transcript, share: float) -> None:
        assert isinstance(transcript.parsed, Documents)
        if not _arrange(sheet, transcript, transcript.parsed.values, share):
            DocumentView().show(sheet, transcript, share)


def _arrange(sheet: Sheet, transcript: Transcript, values: list[Json], share: float) -> bool:
    is_a_sequence = len(values) > 1
    root = values if is_a_sequence else values[0]
    steps = best_first(root, sheet.intent, int(share / 3) + 1)
    fewest = min(2, len(steps))  # The first step only says that the document exists.
    can_query = transcript.size <= LARGEST_QUERIED_BYTES and transcript.first_number == 1

    has_one_on_each_line = len(values) == len(transcript) and all(line.strip() for line in transcript.lines)

    @functools.cache
    def excerpt_of(text: str) -> list[str]:
        least = _LOG_SHARE if has_errors(text) else _TEXT_SHARE
        return _excerpt(sheet, text, share * max(least, _MOST_TEXT_SHARE * len(text) / transcript.size))

    def draft(count: int) -> Draft:
        taken = steps[: fewest + count]
        rows = JsonLayout(taken, excerpt_of, can_query).rows(root, is_a_sequence)
        shown: list[int] = []
        if is_a_sequence and has_one_on_each_line:
            items = (step.path[0] for step in taken if len(step.path) == 1)
            shown = [item for item in items if isinstance(item, int) and on_one_line(values[item])]
        flags = min((row.flags for row in rows if isinstance(row, Pointer)), key=len, default="")
        return Draft(rows, shown, "JSON, reformatted", flags)

    return sheet.arrange(transcript, draft, len(steps) - fewest, share)


def _excerpt(sheet: Sheet, text: str, room: float) -> list[str]:
    nested = sheet.nested(mend_surrogates(text), room)
    for transcript in nested.transcripts:
        if transcript.kind != "json":  # No query reaches into a string.
            parse(transcript, [""])
    DefaultExcerpter().choose(nested)
    return nested.render().stdout.removesuffix("\n").split("\n")
