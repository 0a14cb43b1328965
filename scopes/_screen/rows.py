"""A row of the emulator's cells, and the text in it."""

import functools
import operator

from pyte.screens import Char, StaticDefaultDict
from wcwidth import wcwidth

BLANK = Char(" ")
FILLER = Char("")
"""The further columns of a wide character or a tab."""


class CellRow(StaticDefaultDict[int, Char]):
    def __init__(self) -> None:
        self.default = BLANK
        self.is_continued = False
        """Whether its line was too long, and goes on in the next row."""
        self.seen = ""
        """Its text when it was last looked at, unless any of that has been drawn over since."""

    def text(self, least_columns: int = 0) -> str:
        columns = range(max(max(self, default=-1) + 1, least_columns))
        return "".join(map(operator.attrgetter("data"), map(self.__getitem__, columns)))


def cells_of(text: str) -> list[Char]:
    """One for each column that the text takes. A mark with no width of its own joins the character before it."""
    if text.isascii() or all(_width(character) == 1 for character in set(text)):
        return list(map(_cell, text))
    cells: list[Char] = []
    for character in text:
        if _width(character) == 0 and cells:
            cells[-1] = Char(cells[-1].data + character)
        else:
            cells += [_cell(character), FILLER] if _width(character) == 2 else [_cell(character)]
    return cells


_cell = functools.lru_cache(maxsize=4096)(Char)
_width = functools.lru_cache(maxsize=4096)(wcwidth)
