"""Where the values of secret variables lie in a change's files, so that a reader who lacks them can mask its patch.

As for stored output, only places are kept. A reader takes each value from the snapshot.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ...delivery import Spelling, to_bytes, to_text
from .entries import Findings
from .objects import Objects


class PlaceInSnapshot(NamedTuple):
    blob: str
    offset: int
    size: int
    variable: str
    is_base64: bool

    def spelling(self, objects: Objects) -> Spelling:
        """Raises `OSError` if the snapshot is gone."""
        value, start = b"", self.offset
        for chunk in objects.content(self.blob):
            value += chunk[start : start + self.size - len(value)]
            start = max(0, start - len(chunk))
            if len(value) == self.size:
                break
        return Spelling(self.variable, to_text(value), self.is_base64)


def places_of(spellings: Sequence[Spelling], findings: Findings, objects: Objects) -> list[PlaceInSnapshot]:
    """One for each spelling that a changed file has, before or after the run."""
    versions = (version for entry in findings.entries for version in (entry.before, entry.after))
    wanted = {spelling: to_bytes(spelling.text) for spelling in spellings}
    places: list[PlaceInSnapshot] = []
    for blob in dict.fromkeys(version.blob for version in versions if version and version.blob):
        if not wanted:
            break
        for start, window in _overlapping(objects.content(blob), max(map(len, wanted.values()))):
            for spelling, value in list(wanted.items()):
                if (found := window.find(value)) >= 0:
                    places.append(
                        PlaceInSnapshot(blob, start + found, len(value), spelling.variable, spelling.is_base64)
                    )
                    del wanted[spelling]
    return places


def _overlapping(chunks: Iterable[bytes], overlap: int) -> Iterator[tuple[int, bytes]]:
    """Each chunk after the end of the one before, with the offset at which that begins."""
    end, window = 0, b""
    for chunk in chunks:
        end, window = end + len(chunk), window[-overlap:] + chunk
        yield end - len(window), window
