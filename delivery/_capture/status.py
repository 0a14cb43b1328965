"""The lines that tell a reader how a slow command is getting on. They must make a small allowance last.

The rules:

1. The first line has the reference, so that a run which is killed can still be read.
2. A prompt is quoted once the command has fallen silent. So is the line before a silence, such as a server's `ready`.
3. A new likely error is quoted soon. Failing all that, the latest line is quoted now and then.
4. Each of these waits longer every time, and leaves some of the allowance to those that are more urgent.
5. Nothing is quoted twice in a row, so a command that is silent costs nothing.
"""

from typing import NamedTuple

from .._budget import Budget
from .._excerpt.cues import ERROR, lower_in_place
from .._progress import LiveProgress
from .._store.spool import Spool
from .recent import Quote, Recent

_OPENING = "[offcut] still running"
_SILENCE_SECONDS = 1.0
_LEAST_QUOTE = 16
_CHARACTERS_BEFORE_AN_ERROR = 40


class _Occasion(NamedTuple):
    label: str
    characters: int
    spared: float
    """The share of the allowance that must be left afterwards."""


_PROMPT = _Occasion("latest line", 100, 0)
_ERROR = _Occasion("likely error", 100, 0.05)
_SILENCE = _Occasion("latest line", 80, 0.18)
_ROUTINE = _Occasion("latest line", 60, 0.33)


class StatusLines:
    """Times are seconds since the call began."""

    def __init__(self, progress: LiveProgress, budget: Budget, recent: Recent) -> None:
        self._progress = progress
        self._budget = budget
        self._recent = recent
        self._quoted: Quote | None = None
        self._next_routine = self._next_error = 0.0
        self._counts = dict.fromkeys((_PROMPT, _ERROR, _SILENCE, _ROUTINE), 0)

    def write_if_due(self, spool: Spool, silent_for: float) -> None:
        self._recent.look()
        now = self._progress.elapsed
        for occasion, quote in self._due(now, silent_for):
            if self._write(occasion, quote, spool):
                self._quoted = quote
                count = self._counts[occasion] = self._counts[occasion] + 1
                if occasion is _ERROR:
                    self._recent.error, self._next_error = None, now + 3**count
                self._next_routine = now * max(2, self._counts[_ROUTINE] - 1)
                return

    def _due(self, now: float, silent_for: float) -> list[tuple[_Occasion, Quote]]:
        """The most urgent first."""
        latest, error = self._recent.latest, self._recent.error
        if latest and self._quoted and latest.text == self._quoted.text:
            latest = None
        is_a_prompt = latest is not None and latest.looks_like_a_prompt
        chances = [
            (_PROMPT, latest, is_a_prompt and silent_for >= _SILENCE_SECONDS * (1 + self._counts[_PROMPT])),
            (_ERROR, error, now >= self._next_error),
            (_SILENCE, latest, silent_for >= _SILENCE_SECONDS * 2 ** self._counts[_SILENCE]),
            (_ROUTINE, latest, now >= self._next_routine),
        ]
        return [(occasion, quote) for occasion, quote, is_due in chances if quote and is_due]

    def _write(self, occasion: _Occasion, quote: Quote, spool: Spool) -> bool:
        """False if it does not fit."""
        if self._quoted:
            room = self._progress.left - occasion.spared * self._progress.allowance
            lines = self._quoting(occasion, quote, "")
        else:
            room, lines = self._progress.left, self._first_lines(occasion, quote, spool)
        line = next((line for line in lines if self._budget.cost(line) <= room), None)
        if line:
            self._progress.announce(line)
            spool.is_promised |= spool.name in line
        return line is not None

    def _first_lines(self, occasion: _Occasion, quote: Quote, spool: Spool) -> list[str]:
        """From the fullest to the barest. The reference matters more than the quote."""
        if not spool.spill():
            return self._quoting(occasion, quote, "")
        flags = " --stderr" if quote.stream == "stderr" else ""
        local = " (local)" if spool.is_for_an_archive else ""  # It is uploaded only once the command has ended.
        follow = f"; follow{local}: {self._budget.program} read {spool.name}{flags} --tail 40"
        return [*self._quoting(occasion, quote, follow), f"{_OPENING}{follow}\n", f"{_OPENING}{local}: {spool.name}\n"]

    def _quoting(self, occasion: _Occasion, quote: Quote, ending: str) -> list[str]:
        """From the longest quote to the shortest."""
        lengths = range(occasion.characters, _LEAST_QUOTE, -_LEAST_QUOTE)
        cut = _from_the_error if occasion is _ERROR else _up_to_the_end
        return [f'{_OPENING}; {occasion.label}: "{cut(quote.text, length)}"{ending}\n' for length in lengths]


def _up_to_the_end(text: str, length: int) -> str:
    return text if len(text) <= length else f"...{text[-length:]}"


def _from_the_error(text: str, length: int) -> str:
    word = min(ERROR.positions(lower_in_place(text)), default=0)
    start = max(0, min(word - min(_CHARACTERS_BEFORE_AN_ERROR, length // 3), len(text) - length))
    return f"{'...' if start else ''}{text[start : start + length]}{'...' if start + length < len(text) else ''}"
