"""Holding a guess at a stream's kind to the stream itself.

A view that regroups, rewrites or counts works only from what its parser has made of the stream, and each parser gives
nothing for a text that it does not understand. The next likeliest kind is then tried, and the last has plain lines.
"""

from __future__ import annotations

import importlib
from collections.abc import Callable

from .._excerpt.kinds import TextKind, may_be_a_failure
from .._excerpt.transcript import Transcript

# By name, so that a call imports only the parser that it uses.
_PARSERS: dict[TextKind, tuple[str, str]] = {
    "hits": ("hits.parsing", "read_hits"),
    "listing": ("listing.parsing", "read_listing"),
    "table": ("table", "read_table"),
    "diff": ("diff.parsing", "read_diff"),
    "json": ("json.values", "read_json"),
}
_DOCUMENTS = ("diff", "json")
"""What begins like one of these and cannot be parsed is still no log, unless it may tell of a failure."""


def understood(transcribe: Callable[[list[TextKind]], Transcript], command: str, failed: bool | None) -> Transcript:
    """The stream as the likeliest kind that it bears out. `transcribe` is given the kinds that are ruled out."""
    ruled_out: list[TextKind] = []
    while True:
        transcript = transcribe(ruled_out)
        parse(transcript, command)
        is_a_document = transcript.kind in _DOCUMENTS and not may_be_a_failure(failed, command)
        if transcript.parsed or transcript.kind not in _PARSERS or is_a_document:
            return transcript
        ruled_out.append(transcript.kind)
        del transcript  # Or two copies of a long text would be held at once.


def parse(transcript: Transcript, command: str) -> None:
    if transcript.kind in _PARSERS and transcript.lines:
        module, name = _PARSERS[transcript.kind]
        transcript.parsed = getattr(importlib.import_module(f"{__package__}.{module}"), name)(transcript, command)
