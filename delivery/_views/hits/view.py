"""Laying hits out: each path once with its count, and `LINE:TEXT` below it."""

from collections import Counter
from collections.abc import Sequence

from ..._excerpt.arrangement import Draft
from ..._excerpt.sheet import Sheet
from ..._excerpt.shorten import shorten
from ..._excerpt.transcript import Transcript
from ..._text import plural
from ..document import DocumentView
from .parsing import NO_NUMBER, Found, Hit
from .ranking import HIT_WIDTH, by_file, ranked

_NAMES_SHARE = 0.35
_CHARACTERS_A_TOKEN = 3
_COUNT_CHARACTERS = 12
_MOST_COMPLAINTS = 5


class HitsView:
    def suits(self, sheet: Sheet, transcript: Transcript) -> bool:
        return isinstance(transcript.parsed, Found)

    def show(self, sheet: Sheet, transcript: Transcript, share: float) -> None:
        found = transcript.parsed
        assert isinstance(found, Found)
        best = ranked(found.hits, found.alternatives, sheet.intent, set(transcript.alarms), int(share / 2) + 1)
        layout = _HitsLayout(transcript, found, best, share)
        if not sheet.arrange(transcript, lambda steps: layout.draft(steps + 1), len(best) - 1, share):
            DocumentView().show(sheet, transcript, share)


class _HitsLayout:
    def __init__(self, transcript: Transcript, found: Found, best: Sequence[Hit], share: float) -> None:
        self._transcript = transcript
        self._best = best
        self._complaints = found.complaints
        self._words = [stretches[0] for stretches in found.alternatives]
        self._counts = Counter(hit.path for hit in found.hits if not hit.is_context)
        self._keeps_indents = any(hit.is_context for hit in found.hits)
        self._room_for_names = share * _NAMES_SHARE * _CHARACTERS_A_TOKEN
        self._hit, self._file = ("hit", "file") if found.is_a_search else ("line", "path")
        self._has_uncounted = any("binary file" in transcript.lines[index].lower() for index in found.complaints)

    def draft(self, count: int) -> Draft:
        complaints = self._complaints[: min(_MOST_COMPLAINTS, 1 + count // 4)]
        rows = [self._shortened(self._transcript.lines[index]) for index in complaints]
        if unseen := len(self._complaints) - len(complaints):
            rows.append(f"[... {plural(unseen, 'more message')}]")
        files = by_file(self._best[:count])
        for path, hits in files.items():
            rows += [self._heading(path, sum(not hit.is_context for hit in hits)), *map(self._row, sorted(hits))]
        rows += self._names(files)
        total = plural(self._counts.total(), self._hit, at_least=self._has_uncounted)
        if "" not in self._counts:
            total += f" in {plural(len(self._counts), self._file)}"
        shown = [*complaints, *(hit.position for hit in self._best[:count])]
        return Draft(rows, shown, f"{total}, grouped" if self._keeps_indents else f"{total}, grouped and unindented")

    def _heading(self, path: str, shown: int) -> str:
        count = self._counts[path]
        if not path:
            return f"[... {shown} of {plural(count, self._hit)}]"
        return f"{path} ({count})" if shown == count else f"{path} ({shown} of {count})"

    def _row(self, hit: Hit) -> str:
        text = self._shortened(hit.text if self._keeps_indents else hit.text.lstrip(" \t"))
        return f"  {text}" if hit.number == NO_NUMBER else f"{hit.number}{'-' if hit.is_context else ':'}{text}"

    def _shortened(self, text: str) -> str:
        columns = sorted(column for word in self._words if (column := text.find(word)) >= 0)
        return shorten(text, HIT_WIDTH, columns[:1])

    def _names(self, shown: dict[str, list[Hit]]) -> list[str]:
        """For the files of which no hit is shown."""
        paths = [path for path in self._counts if path not in shown]
        rows: list[str] = []
        room = self._room_for_names
        for path in paths:
            if (room := room - len(path) - _COUNT_CHARACTERS) < 0:
                break
            rows.append(self._heading(path, 0))
        if rest := paths[len(rows) :]:
            hits = plural(sum(map(self._counts.__getitem__, rest)), self._hit)
            rows.append(f"[... {plural(len(rest), f'more {self._file}')} with {hits}]")
        return rows
