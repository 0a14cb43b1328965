"""Which lines and failures of a log a reader has seen, though filters may have cut, numbered or recoloured them."""

import re
from collections.abc import Sequence

from ..._values.terminal import as_displayed
from .failure import Failure

_COMPARED_CHARACTERS = 60


class SeenText:
    """A text that the reader has been given. Only letters and digits are compared, and only a line's first ones."""

    def __init__(self, text: str = "") -> None:
        self._letters = re.sub(r"[^\w\n]", "", as_displayed(text))

    def has(self, line: str) -> bool:
        if not self._letters:
            return False
        return re.sub(r"\W", "", line[: 10 * _COMPARED_CHARACTERS])[:_COMPARED_CHARACTERS] in self._letters

    def among(self, failures: Sequence[Failure], lines: Sequence[str]) -> set[Failure]:
        """Those whose message it has, and says whose that is. `lines` are those of the log."""
        named = (each for each in failures if self.has(each.report.name or lines[each.report.title[-1]]))
        return {each for each in named if all(self.has(lines[index]) for index in each.message)}
