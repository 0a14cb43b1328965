"""From two references to their comparison."""

from __future__ import annotations

import itertools
import shlex
from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Sequence
from typing import Annotated

from ..._base.errors import OffcutError
from ..._base.text import escape_controls, to_bytes, to_text
from ...catalog._functions import command
from ...catalog._module import STORE, Module
from ...catalog._parameters import Option, Positional
from ...catalog._request import Request
from ...delivery._analysis.cues import alarming_lines
from ...delivery._analysis.failures import FoundFailure, find_failures
from ...delivery._capture.capture import Capture
from ...delivery._pages.notice import Remark
from ...delivery._pages.page import Page, Passage
from ...delivery._store.backend import StoreError
from ...delivery._store.record import Record, StoredStream
from ...delivery._stores import Store
from ...delivery._values.budget import Budget
from ...delivery._values.channel import Channel
from ...delivery._values.output import OmittedOutput, Output
from ...delivery._values.terminal import clean_terminal
from .._references import resolve_reference
from .comparison import ALIKE, LONGEST_LINE, UNPAIRED, LineBlock, blocks_of, compare, count_marked, loose_keys

# FOLDED: Which failures are new, gone and unchanged between two runs. No I/O.

_MOST_CAUSES = 20
_MOST_NAMES = 3
_NAME_WIDTH = 100
_MESSAGE_WIDTH = 200


def failure_rows(new: Sequence[FoundFailure], old: Sequence[FoundFailure]) -> list[str]:
    """The counts, and then a row for each cause. A test that now fails in another way is both new and gone."""
    if not new and not old:
        return []
    added, unchanged = _split_by(new, old)
    gone, _ = _split_by(old, new)
    counts = f"failures: {len(added)} new, {len(gone)} gone, {len(unchanged)} unchanged\n"
    return [counts, *_rows("new", added), *_rows("gone", gone), *_rows("unchanged", unchanged)]


def _split_by(
    failures: Sequence[FoundFailure], others: Sequence[FoundFailure]
) -> tuple[list[FoundFailure], list[FoundFailure]]:
    """Those that have no partner among the others, and those that have one."""
    partners = Counter(_identities(others))
    alone: list[FoundFailure] = []
    paired: list[FoundFailure] = []
    for failure, identity in zip(failures, _identities(failures), strict=True):
        partners[identity] -= 1
        (paired if partners[identity] >= 0 else alone).append(failure)
    return alone, paired


def _identities(failures: Sequence[FoundFailure]) -> list[tuple[bytes, str]]:
    """A test's title may hold the time that it took."""
    names = loose_keys([to_bytes(failure.name.partition(" - ")[0]) for failure in failures])
    return [(name, failure.cause) for name, failure in zip(names, failures, strict=True)]


def _rows(state: str, failures: Sequence[FoundFailure]) -> Iterator[str]:
    causes: dict[str, list[FoundFailure]] = defaultdict(list)
    for failure in failures:
        causes[failure.cause].append(failure)
    for first, *others in list(causes.values())[:_MOST_CAUSES]:
        names = dict.fromkeys(each.name[:_NAME_WIDTH] for each in (first, *others) if each.name not in first.message)
        where = ", ".join(list(names)[:_MOST_NAMES]) + (", ..." if len(names) > _MOST_NAMES else "")
        count = f" ({len(others) + 1})" if others else ""
        yield escape_controls(f"  {state}{count}: {where}{where and ': '}{first.message[:_MESSAGE_WIDTH]}") + "\n"
    if len(causes) > _MOST_CAUSES:
        yield f"  [... {len(causes) - _MOST_CAUSES} more causes are {state}]\n"


# FOLDED: The rows of a comparison, and the plan for those that do not fit. No I/O.

_WIDTH = 400
_ROWS_AFTER_AN_ALARM = 6
_REST_TOKENS = 10
_FAILURES_SHARE = 0.5


def rows_of(block: LineBlock, label: str, exact: bool, channel: Channel) -> list[str]:
    """One for each line that has no partner, after the line filter. `label` goes before its number."""
    if UNPAIRED not in block.marks:
        return []
    lines = block.lines()
    text = to_text(b"\n".join(line[:LONGEST_LINE].removesuffix(b"\n") for line in lines))
    shown = channel.filtered(text if exact else clean_terminal(text)).split("\n")
    width = LONGEST_LINE if exact else _WIDTH
    rows: list[str] = []
    for number, line, text, mark in zip(itertools.count(block.first_line), lines, shown, block.marks):
        if mark == UNPAIRED:
            hidden = max(0, len(text) - width) + max(0, len(line) - 1 - LONGEST_LINE)
            note = f"[... {hidden} more characters]" if hidden else ""
            if exact and not line.endswith(b"\n"):
                note += "[no newline]"
            rows.append(f"{label}{number}: {escape_controls(text[:width])}{note}\n")
    return rows


class Shortlist:
    """Of any number of rows, the few that a budget could show: alarming ones, their neighbours, then the last."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        most = budget.tokens // 3
        self._alarms, self._neighbours, self._others = (deque[tuple[int, str]](maxlen=most) for _ in range(3))
        self._count = 0
        self._last_alarm: int | None = None

    def extend(self, rows: Sequence[str]) -> None:
        for row, is_alarming in zip(rows, alarming_lines("".join(rows)), strict=False):
            index, self._count = self._count, self._count + 1
            if is_alarming:
                if self._others and self._others[-1][0] == index - 1:
                    self._neighbours.append(self._others.pop())
                self._alarms.append((index, row))
                self._last_alarm = index
            elif self._last_alarm is not None and index - self._last_alarm <= _ROWS_AFTER_AN_ALARM:
                self._neighbours.append((index, row))
            else:
                self._others.append((index, row))

    def within(self, room: float) -> str:
        chosen: list[tuple[int, str]] = []
        for index, row in itertools.chain(*map(reversed, (self._alarms, self._neighbours, self._others))):
            if (room := room - self._budget.cost(row)) < 0:
                break
            chosen.append((index, row))
        rest = f"[... {self._count - len(chosen)} more]\n" if len(chosen) < self._count else ""
        return "".join(row for _, row in sorted(chosen)) + rest


def plan_comparison(
    lead: Sequence[str], added: Shortlist, gone: Shortlist, everything: Capture, budget: Budget
) -> Output:
    """The `lead`, the lines that look most like trouble, and the whole comparison under a reference."""
    heading, *failures = lead
    page, pointer = Page(budget), Remark("the whole comparison", "read {}", everything, label="more")
    room = page.reserve(pointer)
    page.remark(pointer)
    if budget.cost(heading) > room - 2 * _REST_TOKENS:
        counts = heading.split(": ")[1].split(";")[0].rstrip()
        page.write(Passage(budget.prefix(counts, room - 1) + "\n"))
        return page.output()
    room -= budget.cost(heading) + 2 * _REST_TOKENS
    failure_rows = _first_within(failures, room * _FAILURES_SHARE, budget)
    room -= budget.cost(failure_rows)
    gone_rows = gone.within(room / 4)
    page.write(Passage(heading + failure_rows + added.within(room - budget.cost(gone_rows)) + gone_rows))
    return page.output()


def _first_within(rows: Sequence[str], room: float, budget: Budget) -> str:
    count = sum(cost <= room - _REST_TOKENS for cost in itertools.accumulate(map(budget.cost, rows)))
    return "".join(rows[:count]) + (f"  [... {len(rows) - count} more]\n" if 0 < count < len(rows) else "")


# FOLDED: From two references to their comparison.

MAX_BYTES = 64 << 20
MAX_BYTES_FOR_FAILURES = 4 << 20
MAX_LINES_FOR_FAILURES = 100_000
"""Finding failures takes an object for each line, which the comparison of lines avoids."""

Streams = dict[str, list[LineBlock]]
"""The lines of a run, by what goes before their numbers."""


class Diff:
    def __init__(self, store: Store) -> None:
        self._store = store

    @command(read_only=True, observe_read=True)
    def diff(
        self,
        request: Request,
        reference: Annotated[str, Positional("The later run", metavar="REF")],
        old: Annotated[str, Positional("The earlier run; by default the last of the same command in its folder")] = "",
        exact: Annotated[bool, Option("Show the lines that differ only in ignored ways too")] = False,
    ) -> Output:
        """Show the failures and the lines that are new and gone since an earlier stored run.

        `+12:` is new at line 12 of REF; `-7:` was at line 7 of OLD.
        Lines that differ only in order, spacing, colours, times, addresses or temporary paths are counted, not shown.
        """

        def checkpoint() -> None:
            request.cancellation.raise_if_stopped(
                "diff: timed out; raise the timeout, or search with `offcut read --grep`"
            )

        def rows(streams: Streams, sign: str) -> Iterator[list[str]]:
            for name, blocks in streams.items():
                for block in blocks:
                    checkpoint()
                    yield rows_of(block, sign + name, exact, request.channel)

        later = self._open(reference, request)
        earlier = self._open(old, request) if old else self._previous(later, request)
        new_streams, old_streams = _streams(later), _streams(earlier)
        request.channel.learn_secrets(later.secrets)
        request.channel.learn_secrets(earlier.secrets)
        for name in new_streams:
            compare(new_streams[name], old_streams[name], exact, checkpoint)
        heading = _heading(later, earlier, new_streams, old_streams, request.budget.program)
        failures: list[str] = []
        if _is_short(later) and _is_short(earlier):
            failures = failure_rows(_failures(later, request), _failures(earlier, request))
        return self._fitted([heading, *failures], rows(new_streams, "+"), rows(old_streams, "-"), request)

    def _open(self, word: str, request: Request) -> Record:
        return self._store.open(request.scope, resolve_reference(word, self._store, request))

    def _previous(self, new: Record, request: Request) -> Record:
        def among(store: Store) -> Record | None:
            nearby = store.latest(request.scope, lambda folder: folder == new.cwd)
            return next((each for each in nearby if each.command == new.command and each.created < new.created), None)

        try:
            previous = among(self._store)
        except StoreError:  # The archive is away. The heading says which run was taken.
            if not (previous := among(self._store.local)):
                raise
        if previous:
            return previous
        raise OffcutError(
            f"diff: no earlier run of this command is stored for its folder (output that fits is not stored);"
            f" name one, as in `offcut diff {new.reference} OLD`"
        )

    def _fitted(
        self, lead: list[str], added: Iterator[list[str]], gone: Iterator[list[str]], request: Request
    ) -> Output:
        """`lead` is the heading, and then the rows about failures."""
        budget = request.budget
        if budget.raw:
            for rows in itertools.chain([lead], added, gone):
                request.progress("".join(rows), "stdout")
            return Output()
        label, description = shlex.join(["diff", *request.args]), OmittedOutput(stdout_kind="rows")
        shortlists, beginning = (Shortlist(budget), Shortlist(budget)), "".join(lead)
        with self._store.capture(
            request.scope, budget, command=label, cwd=request.cwd, description=description
        ) as everything:
            everything.write(beginning)
            for side, shortlist in zip((added, gone), shortlists, strict=True):
                for rows in side:
                    shortlist.extend(rows)
                    everything.write(text := "".join(rows))
                    if len(beginning) <= budget.bytes:
                        beginning += text
            if len(beginning) <= budget.bytes and budget.passes(beginning, "", 0):
                everything.discard()
                page = Page(budget)
                page.write(Passage(beginning))
                return page.output()
            return plan_comparison(lead, *shortlists, everything, budget)


def _streams(record: Record) -> Streams:
    if record.change_selection:
        raise OffcutError(f"diff: {record.reference} holds no command output; use `offcut read`")
    if record.size > MAX_BYTES:
        raise OffcutError(f"diff: {record.reference} is over {MAX_BYTES} bytes; search it with `offcut read --grep`")
    return {"": list(_blocks(record.stdout)), "stderr:": list(_blocks(record.stderr))}


def _is_short(record: Record) -> bool:
    lines = record.stdout.last_line + record.stderr.last_line
    return record.size <= MAX_BYTES_FOR_FAILURES and lines <= MAX_LINES_FOR_FAILURES


def _failures(record: Record, request: Request) -> list[FoundFailure]:
    """A run that passed may have logged errors. But a pipeline hides the status, so a failed test always counts."""
    texts = (request.channel.filtered(to_text(stream.read())) for stream in (record.stdout, record.stderr))
    found = (failure for text in texts for failure in find_failures(to_bytes(text)))
    return [failure for failure in found if failure.is_test or record.exit_code != 0]


def _blocks(stream: StoredStream) -> Iterator[LineBlock]:
    end = 0
    while end < stream.size:
        start, end = stream.kept_from(end)
        yield from blocks_of(stream.read(start, end), stream.line_at(start))


def _heading(new: Record, old: Record, new_streams: Streams, old_streams: Streams, program: str) -> str:
    def count(streams: Streams, mark: int) -> int:
        return sum(count_marked(blocks, mark) for blocks in streams.values())

    counts = f"{count(new_streams, UNPAIRED)} new, {count(old_streams, UNPAIRED)} gone"
    if alike := max(count(new_streams, ALIKE), count(old_streams, ALIKE)):
        lines = "1 line differs" if alike == 1 else f"{alike} lines differ"
        exactly = Diff.diff.line(reference=new.reference, old=old.reference, exact=True)
        counts += f"; {lines} only in ignored ways: {program} {exactly}"
    return f"{_name(new)} against {_name(old)}: {counts}\n"


def _name(record: Record) -> str:
    status = record.state if record.exit_code is None else f"exit {record.exit_code}"
    lost = ", its middle lost" if record.stdout.lost or record.stderr.lost else ""
    return f"{record.reference} ({status}{lost})"


MODULE = Module("diff", service=Diff, requires=[STORE], commands=[Diff.diff])
