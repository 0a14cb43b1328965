"""Showing JSON: its shape, the first items of each array, and the items that are unlike the rest."""

import contextlib
import functools
import itertools
from typing import NamedTuple

from ..._excerpt.arrangement import Draft, Pointer
from ..._excerpt.sheet import Sheet
from ..._excerpt.transcript import HOLE, Transcript
from ..._json.parsing import LARGEST_QUERIED_BYTES, Json, closed, documents
from ..._text import mend_surrogates
from ..default import DefaultExcerpter
from ..document import DocumentView
from .layout import JsonLayout
from .order import best_first, has_errors
from .values import DECODER, on_one_line

_LOG_SHARE = 0.35
_TEXT_SHARE = 0.1
_MOST_TEXT_SHARE = 0.75


class _Parsed(NamedTuple):
    values: list[Json]
    clause: str
    is_numbered_truly: bool = True
    """Whether a query finds each item at the position that it has here."""


class JsonView:
    def suits(self, sheet: Sheet, transcript: Transcript) -> bool:
        return transcript.kind == "json"

    def show(self, sheet: Sheet, transcript: Transcript, share: float) -> None:
        parsed = _parse(transcript)
        if not parsed.values or not _arrange(sheet, transcript, parsed, share):
            DocumentView().show(sheet, transcript, share)


def _arrange(sheet: Sheet, transcript: Transcript, parsed: _Parsed, share: float) -> bool:
    is_a_sequence = len(parsed.values) > 1
    root = parsed.values if is_a_sequence else parsed.values[0]
    steps = best_first(root, sheet.intent, int(share / 3) + 1)
    can_query = parsed.is_numbered_truly and transcript.size <= LARGEST_QUERIED_BYTES and transcript.first_number == 1

    @functools.cache
    def excerpt_of(text: str) -> list[str]:
        least = _LOG_SHARE if has_errors(text) else _TEXT_SHARE
        return _excerpt(sheet, text, share * max(least, _MOST_TEXT_SHARE * len(text) / transcript.size))

    def draft(count: int) -> Draft:
        taken = steps[: count + 1]
        rows = JsonLayout(taken, excerpt_of, can_query).rows(root, is_a_sequence)
        shown: list[int] = []
        if is_a_sequence and len(parsed.values) == len(transcript):
            items = (step.path[0] for step in taken if len(step.path) == 1)
            shown = [item for item in items if isinstance(item, int) and on_one_line(parsed.values[item])]
        flags = min((row.flags for row in rows if isinstance(row, Pointer)), key=len, default="")
        return Draft(rows, shown, parsed.clause, flags)

    return sheet.arrange(transcript, draft, len(steps) - 1, share)


def _excerpt(sheet: Sheet, text: str, room: float) -> list[str]:
    nested = sheet.nested(mend_surrogates(text), room)
    is_json = any(transcript.kind == "json" for transcript in nested.transcripts)
    DefaultExcerpter([DocumentView()] if is_json else []).choose(nested)  # No query reaches into a string.
    return nested.render().stdout.removesuffix("\n").split("\n")


def _parse(transcript: Transcript) -> _Parsed:
    """It has no values if the text is not JSON after all."""
    if transcript.is_complete:
        with contextlib.suppress(ValueError):
            return _Parsed(documents(transcript.text, DECODER), "JSON, reformatted")
        return _Parsed([], "")
    records: list[Json] = []
    for line in transcript.lines:
        with contextlib.suppress(ValueError):
            records += documents(line, DECODER) if line.startswith(("{", "[")) and HOLE not in line else ()
    if len(records) > len(transcript) / 2 + 1:
        return _Parsed(records, f"JSON, reformatted; only {len(records)} lines were looked at", is_numbered_truly=False)
    numbered = zip(itertools.count(transcript.first_number), transcript.numbers, transcript.lines)
    unbroken = itertools.takewhile(lambda each: each[0] == each[1], numbered)
    beginning = "\n".join(line for _, _, line in unbroken).partition(HOLE)[0]
    with contextlib.suppress(ValueError):
        clause = f"JSON, reformatted; the counts are those of its first {len(beginning)} characters"
        return _Parsed(documents(closed(beginning), DECODER), clause)
    return _Parsed([], "")
