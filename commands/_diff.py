"""`diff`: what is new and what is gone since an earlier run."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..catalog import STORE, Definition, Module, Request, Spec
from ..delivery import OmittedOutput, Output, Record, Store, clean_terminal, escape_controls, to_text
from ..scopes import OffcutError
from ._arguments import Parser

MAX_BYTES = 64 << 20
_WIDTH = 400
_NOTICE = "[offcut] exit 0; 000000000 bytes left out: offcut read oc_0q0q0q0q\n"
_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"

# What differs between two runs that did the same. Other numbers stay: `expected 3` is not `expected 4`.
_VOLATILE = (
    r"\b[0-9]{4}[-/][0-9]{2}[-/][0-9]{2}(?:T[0-9:.]+(?:Z|[-+][0-9:]{4,5})?)?",
    rf"\b(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? )?{_MONTH} +[0-9]{{1,2}}\b,?(?: [0-9]{{4}}\b)?",
    r"(?<![\w:])[0-9]{1,2}:[0-9]{2}(?::[0-9]{2}(?:[.,][0-9]+)?(?:Z|[-+][0-9:]{4,5}| [AP]M)?| min\b)",
    r"(?<![\w.])(?:[0-9]+ ?(?:h|m|min) ?)*[0-9]+(?:[.,][0-9]+)? ?"
    r"(?:[n\xb5um]?s|m?secs?|(?:milli)?seconds?|min(?:ute)?s?)\b",
    r"(?i:(?<=duration_ms)|(?<=duration)|(?<=elapsed)|(?<=\btime)|(?<=\bpid))[\"=: ]{1,3}[0-9.]+",
    r"(?<![\w.])[0-9.]+ ?[kKMG]?i?B/s",
    r"\b0x[0-9a-fA-F]{6,}|@[0-9a-f]{6,8}\b|\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|\b1[0-9]{9}(?:[0-9]{3})*\b",
    r"(?:(?<=localhost)|(?<=127\.0\.0\.1)|(?<=\[::1\])):[0-9]{5}",
    r"(?:/private)?/var/folders/[^/\s]+/[^/\s]+/T/[\w.-]+|/_?te?mp/(?:pytest-of-[^/\s]+/)?[\w.-]+",
)

_PARSER = Parser("diff")
_PARSER.add_argument("reference", metavar="REF")
_PARSER.add_argument("old", metavar="OLD", nargs="?")


class _Line(NamedTuple):
    place: str
    text: str
    key: str


class Diff:
    def __init__(self, store: Store) -> None:
        self._store = store

    def diff(self, request: Request) -> Output:
        options = _PARSER.parse(request.args)
        new = self._store.open(request.scope, options.reference)
        old = self._store.open(request.scope, options.old) if options.old else self._previous(new, request)
        new_lines, old_lines = list(_lines(new)), list(_lines(old))
        added = [f"+{line.place}: {line.text}\n" for line in _lacking_in(old_lines, new_lines)]
        gone = [f"-{line.place}: {line.text}\n" for line in _lacking_in(new_lines, old_lines)]
        heading = f"{_name(new)} against {_name(old)}: {len(added)} new, {len(gone)} gone\n"
        whole = heading + "".join(added + gone)
        if request.budget.passes(whole, "", 0):
            return Output(whole)
        return _fitted(heading, added, gone, request)

    def _previous(self, new: Record, request: Request) -> Record:
        for record in self._store.records(request.scope):
            if (record.command, record.cwd) == (new.command, new.cwd) and record.created < new.created:
                return record
        raise OffcutError(
            f"diff: no earlier run of this command is stored for its folder (output that fits is not stored);"
            f" name one, as in `offcut diff {new.reference} OLD`"
        )


def _name(record: Record) -> str:
    status = record.state if record.exit_code is None else f"exit {record.exit_code}"
    lost = ", its middle lost" if record.stdout.lost or record.stderr.lost else ""
    return f"{record.reference} ({status}{lost})"


def _lines(record: Record) -> Iterator[_Line]:
    if record.change_selection:
        raise OffcutError(f"diff: {record.reference} holds no command output; use `offcut read`")
    if record.size > MAX_BYTES:
        raise OffcutError(f"diff: {record.reference} is over {MAX_BYTES} bytes; search it with `offcut read --grep`")
    for prefix, stream in (("", record.stdout), ("stderr:", record.stderr)):
        end = 0
        while end < stream.size:
            start, end = stream.kept_from(end)
            text = clean_terminal(to_text(stream.read(start, end)))
            keys = re.sub("|".join(_VOLATILE), "~", text).split("\n")
            for number, (line, key) in enumerate(zip(text.split("\n"), keys, strict=True), stream.line_at(start)):
                if words := key.split():
                    cut = f"[... {len(line) - _WIDTH} more characters]" if len(line) > _WIDTH else ""
                    yield _Line(f"{prefix}{number}", escape_controls(line[:_WIDTH]) + cut, prefix + " ".join(words))


def _lacking_in(other: Sequence[_Line], lines: Sequence[_Line]) -> Iterator[_Line]:
    """Order is ignored, since parallel builds shuffle their lines; how often a line comes is not."""
    unmatched = Counter(line.key for line in other)
    for line in lines:
        unmatched[line.key] -= 1
        if unmatched[line.key] < 0:
            yield line


def _fitted(heading: str, added: list[str], gone: list[str], request: Request) -> Output:
    """The lines that look most like trouble, new ones first, and the whole comparison under a reference."""
    budget = request.budget
    room = budget.room(heading + _NOTICE + budget.program, references=1) - 20
    shown = ""
    for rows, share in ((gone, room / 4), (added, room)):
        shown = _most_telling(rows, min(share, room - budget.cost(shown)), request) + shown
    everything = OmittedOutput(heading + "".join(added + gone), stdout_kind="rows")
    return Output(heading + shown, omitted_output=everything)


def _most_telling(rows: list[str], room: float, request: Request) -> str:
    alarming = re.compile(r"(?i)error|fail|fatal|panic|exception|expect|assert")
    alarms = {index for index, row in enumerate(rows) if alarming.search(row)}

    def rank(index: int) -> tuple[bool, bool, int]:
        return index not in alarms, alarms.isdisjoint(range(index - 6, index + 2)), -index

    chosen: list[int] = []
    for index in sorted(range(len(rows)), key=rank):
        if (room := room - request.budget.cost(rows[index])) < 0:
            break
        chosen.append(index)
    rest = f"[... {len(rows) - len(chosen)} more]\n" if len(chosen) < len(rows) else ""
    return "".join(rows[index] for index in sorted(chosen)) + rest


MODULE = Module(
    "diff",
    service=Diff,
    requires=[STORE],
    commands=[
        Definition(
            Spec("diff", "Show the lines that are new and gone since an earlier stored run"),
            Diff.diff,
            usage=(
                "REF [OLD]\nOLD is by default the previous run of the same command in the same folder.\n"
                "Order, timestamps, durations, addresses and temporary paths are ignored.\n"
                "`+12:` is new at line 12 of REF; `-7:` was at line 7 of OLD."
            ),
            read_only=True,
            observe_read=True,
            host_options=True,
        )
    ],
)
