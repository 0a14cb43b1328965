"""A log's failures as plain values, for commands."""

from typing import NamedTuple, final

from .._excerpt.scanner import Sample, Stretch
from .._excerpt.transcript import Transcript
from .._text import count_lines
from .causes import failures_of
from .reports import find_reports


@final
class FoundFailure(NamedTuple):
    """A failed test, an error with a place in a file, or a traceback."""

    name: str
    """Its test or its file, if it says."""
    message: str
    cause: str
    """Equal for failures that have the same message but for numbers, wherever they are."""
    is_test: bool


def find_failures(data: bytes) -> list[FoundFailure]:
    """The failures in a log, in order. They are found by their shape, whatever tool printed them."""
    lines = count_lines(data.count(b"\n"), data[-1:])
    transcript = Transcript("stdout", Sample((Stretch(0, 1, data),) if data else (), len(data), lines), failed=True)
    found: list[FoundFailure] = []
    for failure in failures_of(find_reports(transcript), transcript.lines) if transcript.kind == "log" else ():
        index, is_test = failure.messages[0], failure.report.shape in ("section", "mention")
        message = " ".join(transcript.lines[index].removeprefix("E ").split())
        found.append(FoundFailure(failure.report.name, message, failure.wording, is_test))
    return found
