"""Noticing that output moves the cursor to another row. Only such output needs a screen."""

import re

MOVE = r"\x1b(?:\[(?:[0-9]*[AFLMTd]|[0-9;]*[Hf]|2J|u|\?(?:47|1047|1049)h)|[8Mc])"
_LONGEST_MOVE = 16


class MoveWatch:
    """Looks at a stream as it passes."""

    def __init__(self) -> None:
        self.has_seen_one = False
        self._end = b""

    def feed(self, data: bytes) -> None:
        """Take a chunk, cut anywhere."""
        if self.has_seen_one:
            return
        across_the_cut = self._end + data[:_LONGEST_MOVE]
        self.has_seen_one = any(b"\x1b" in part and re.search(MOVE.encode(), part) for part in (across_the_cut, data))
        self._end = (self._end + data[-_LONGEST_MOVE:])[-_LONGEST_MOVE:]
