"""Holding a guess at a stream's kind to the stream itself.

A view that regroups, rewrites or counts works only from what its parser has made of the stream, and each parser gives
nothing for a text that it does not understand. The next likeliest kind is then tried, and the last has plain lines.
"""

from __future__ import annotations

import importlib
from collections.abc import Callable, Sequence

from .._excerpt.invocation import is_unknown, pipeline_of, programs_in
from .._excerpt.kinds import TextKind, may_be_a_failure
from .._excerpt.searches import prints_places
from .._excerpt.transcript import Transcript

# By name, so that a call imports only the parser that it uses.
_PARSERS: dict[TextKind, tuple[str, str]] = {
    "hits": ("hits.parsing", "read_hits"),
    "listing": ("listing.parsing", "read_listing"),
    "table": ("table", "read_table"),
    "diff": ("diff.parsing", "read_diff"),
    "json": ("json.values", "read_json"),
}
_USUAL_COMMANDS: dict[TextKind, tuple[str, ...]] = {
    "hits": ("grep -n", "grep -H"),
    "listing": ("ls -lR", "du", "ls -R", "tree"),
}
"""Whoever states one of these kinds vouches for it, as one of these commands would."""


def understood(
    transcribe: Callable[[list[TextKind]], Transcript], command: str, failed: bool | None, stated: TextKind | None
) -> Transcript:
    """The stream as the likeliest kind that it bears out, or else as the kind that a rule or its command has `stated`.

    `transcribe` is given the kinds that are ruled out.
    """
    ruled_out: list[TextKind] = []
    while True:
        transcript = transcribe(ruled_out)
        kind = transcript.kind
        usual = _USUAL_COMMANDS.get(kind, ()) if kind == stated else ()
        parse(transcript, usual if usual and is_unknown(programs_in(command)) else (command, *usual))
        if transcript.parsed or kind not in _PARSERS or kind == stated or _is_no_log(transcript, command, failed):
            return transcript
        ruled_out.append(kind)
        del transcript  # Or two copies of a long text would be held at once.


def _is_no_log(transcript: Transcript, command: str, failed: bool | None) -> bool:
    """Whether it only quotes files, even if it cannot be parsed. In a log, such lines would be counted as failures."""
    if transcript.kind == "hits":
        printers = pipeline_of(command).printers
        return transcript.stream == "stdout" and bool(printers) and all(map(prints_places, printers))
    return transcript.kind in ("diff", "json") and not may_be_a_failure(failed, command)


def parse(transcript: Transcript, commands: Sequence[str]) -> None:
    """Set `transcript.parsed`, if it can be read as the output of one of these commands."""
    if transcript.kind in _PARSERS and transcript.lines:
        module, name = _PARSERS[transcript.kind]
        read = getattr(importlib.import_module(f"{__package__}.{module}"), name)
        for command in commands:
            transcript.parsed = transcript.parsed or read(transcript, command)
