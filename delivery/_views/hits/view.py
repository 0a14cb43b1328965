"""Laying hits out: each path once with its count, and `LINE:TEXT` below it."""

from collections import Counter
from collections.abc import Sequence

from ..._excerpt.arrangement import Draft
from ..._excerpt.sheet import Sheet
from ..._excerpt.shorten import shorten
from ..._excerpt.transcript import Transcript
from ..._text import plural
from ..document import DocumentView
from ..view import SHARE_FOR_PATHS
from .parsing import Hit, read_hits
from .pattern import alternatives_in
from .ranking import HIT_WIDTH, by_file, ranked

_NAMES_SHARE = 0.35
_CHARACTERS_A_TOKEN = 3
_COUNT_CHARACTERS = 12
_MOST_OTHER_LINES = 5


class HitsView:
    def suits(self, sheet: Sheet, transcript: Transcript) -> bool:
        return transcript.kind == "hits"

    def show(self, sheet: Sheet, transcript: Transcript, share: float) -> None:
        hits, others = read_hits(transcript.lines)
        alternatives = alternatives_in(sheet.command)
        in_order = ranked(hits, alternatives, sheet.intent, set(transcript.alarms))
        layout = _HitsLayout(transcript, in_order, others, alternatives, share)
        is_a_search = len(hits) >= len(others) and not all(hit.is_context for hit in hits)
        if not is_a_search or not sheet.arrange(transcript, layout.draft, len(hits), share * SHARE_FOR_PATHS):
            DocumentView().show(sheet, transcript, share)


class _HitsLayout:
    def __init__(
        self,
        transcript: Transcript,
        hits: Sequence[Hit],
        others: Sequence[int],
        alternatives: Sequence[Sequence[str]],
        share: float,
    ) -> None:
        """`hits` are in the order of their rank."""
        self._transcript = transcript
        self._hits = hits
        self._others = others
        self._words = [stretches[0] for stretches in alternatives]
        self._counts = Counter(hit.path for hit in hits if not hit.is_context)
        self._keeps_indents = any(hit.is_context for hit in hits)
        self._room_for_names = share * _NAMES_SHARE * _CHARACTERS_A_TOKEN
        self._or_more = "" if transcript.is_complete else "+"

    def draft(self, steps: int) -> Draft:
        transcript, others = self._transcript, self._others[: min(_MOST_OTHER_LINES, 1 + steps // 4)]
        rows = [self._shortened(transcript.lines[index], index) for index in others]
        if len(others) < len(self._others):
            rows.append(f"[... {plural(len(self._others) - len(others), 'more line')} without a hit]")
        files = by_file(self._hits[:steps])
        for path, hits in files.items():
            rows += [self._heading(path, sum(not hit.is_context for hit in hits)), *map(self._row, sorted(hits))]
        rows += self._names([path for path in self._counts if path not in files])
        if not transcript.is_complete:
            rows.append(f"[... {transcript.last_number - len(transcript)} lines were too many to count]")
        total = f"{self._counts.total()}{self._or_more} hits"
        clause = f"{total} in {plural(len(self._counts), 'file')}" if "" not in self._counts else total
        shown = [*others, *(hit.position for hit in self._hits[:steps])]
        return Draft(rows, shown, f"{clause}, grouped" if self._keeps_indents else f"{clause}, grouped and unindented")

    def _heading(self, path: str, shown: int) -> str:
        count = f"{self._counts[path]}{self._or_more}"
        if not path:
            return f"[... {shown} of {count} hits]"
        return f"{path} ({count})" if shown == self._counts[path] else f"{path} ({shown} of {count})"

    def _row(self, hit: Hit) -> str:
        text = self._shortened(hit.text if self._keeps_indents else hit.text.strip(), hit.position)
        return f"{hit.number}{'-' if hit.is_context else ':'}{text}" if hit.number else f"  {text}"

    def _shortened(self, text: str, index: int) -> str:
        columns = sorted(column for word in self._words if (column := text.find(word)) >= 0)
        return shorten(text, HIT_WIDTH, columns[:1], self._transcript.holes.get(index, ()))

    def _names(self, paths: Sequence[str]) -> list[str]:
        """For the files of which no hit is shown."""
        rows: list[str] = []
        room = self._room_for_names
        for path in paths:
            if (room := room - len(path) - _COUNT_CHARACTERS) < 0:
                break
            rows.append(self._heading(path, 0))
        if rest := paths[len(rows) :]:
            hits = plural(sum(map(self._counts.__getitem__, rest)), "hit")
            rows.append(f"[... {plural(len(rest), 'more file')} with {hits}]")
        return rows
