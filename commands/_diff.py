"""`diff`: which failures and lines are new, and which are gone, since an earlier run.

Lines are paired in linear time, and in a small multiple of the texts' size. A Python object for each line would take
fifty times a short line's size. So lines stay in blocks, which are split anew for each pass, and all that is kept of a
line is one byte, its mark.
"""

from __future__ import annotations

import hashlib
import io
import itertools
import re
import shlex
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from typing import Annotated

from .._base.errors import OffcutError
from .._base.quick_typing import NamedTuple
from .._base.text import count_lines, escape_controls, to_bytes, to_text
from ..catalog._functions import command
from ..catalog._module import STORE, Module
from ..catalog._parameters import Option, Positional
from ..catalog._request import Request
from ..delivery._analysis.cues import alarming_lines
from ..delivery._analysis.failures.causes import wording
from ..delivery._analysis.failures.inventory import take_inventory
from ..delivery._analysis.programs import in_brief
from ..delivery._analysis.scanner import Sample, Stretch
from ..delivery._analysis.transcript import Transcript
from ..delivery._capture.capture import Capture
from ..delivery._pages.notice import Remark
from ..delivery._pages.page import Page, Passage
from ..delivery._store.backend import StoreError
from ..delivery._store.manifest import SegmentEntry
from ..delivery._store.record import Record, StoredStream
from ..delivery._stores import Store
from ..delivery._values.budget import Budget
from ..delivery._values.channel import Channel
from ..delivery._values.output import OmittedOutput, Output
from ..delivery._values.terminal import clean_terminal
from ._references import open_record

_MAX_BYTES = 64 << 20
_MAX_BYTES_FOR_FAILURES = 4 << 20
_MAX_LINES_FOR_FAILURES = 100_000
"""Finding failures takes an object for each line, which the comparison of lines avoids."""

_MOST_CAUSES = 20
_MOST_NAMES = 3
_NAME_WIDTH = 100
_MESSAGE_WIDTH = 200

_WIDTH = 400
_ROWS_AFTER_AN_ALARM = 6
_REST_TOKENS = 10
_FAILURES_SHARE = 0.5

_LONGEST_LINE = 256 << 10
"""A longer line is compared exactly, since cleaning it would take many times its size in memory."""

_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"

# What differs between two runs that did the same. Other numbers stay: `expected 3` is not `expected 4`.
# A repeat that can fail is bounded, or can begin only once in a stretch, so the time is linear in any line.
_VOLATILE = re.compile(
    "|".join(
        (
            r"\b[0-9]{4}[-/][0-9]{2}[-/][0-9]{2}(?:T[0-9:.]+(?:Z|[-+][0-9:]{4,5})?)?",
            rf"\b(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? )?{_MONTH} +[0-9]{{1,2}}\b,?(?: [0-9]{{4}}\b)?",
            r"(?<![\w:])[0-9]{1,2}:[0-9]{2}(?::[0-9]{2}(?:[.,][0-9]+)?(?:Z|[-+][0-9:]{4,5}| [AP]M)?| min\b)",
            r"(?<![\w.])(?:[0-9]++ ?(?:h|m|min) ?){0,2}[0-9]++(?:[.,][0-9]++)? ?"
            r"(?:[n\xb5um]?s|m?secs?|(?:milli)?seconds?|min(?:ute)?s?)\b",
            r"(?i:(?<=duration_ms)|(?<=duration)|(?<=elapsed)|(?<=\btime)|(?<=\bpid))[\"=: ]{1,3}[0-9.]+",
            r"(?<![\w.])[0-9.]++ ?[kKMG]?i?B/s",
            r"\b0x[0-9a-fA-F]{6,}|@[0-9a-f]{6,8}\b|\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b",
            r"\b1[0-9]{9}(?:[0-9]{3}){0,3}\b",
            r"(?:(?<=localhost)|(?<=127\.0\.0\.1)|(?<=\[::1\])):[0-9]{5}",
            r"(?:/private)?/var/folders/[^/\s]+/[^/\s]+/T/[\w.-]+|/_?te?mp/(?:pytest-of-[^/\s]+/)?[\w.-]+",
        )
    )
)

_SAME, _ALIKE, _UNPAIRED = 0, 1, 2
"""A line's mark. An `_ALIKE` line differs from its partner only in ignored ways, or is a blank line with none."""

_BLOCK_BYTES = 1 << 16
_BYTES_TO_COUNT_A_LINE = 160
_MEMORY_FACTOR = 3
_LEAST_MEMORY = 4 << 20

_Checkpoint = Callable[[], None]


class _LineBlock(NamedTuple):
    """Consecutive lines of a stream, and the mark of each."""

    data: bytes
    first_line: int
    marks: bytearray

    def lines(self) -> list[bytes]:
        """With their line ends."""
        return io.BytesIO(self.data).readlines()


_Streams = dict[str, list[_LineBlock]]
"""The lines of a run, by what goes before their numbers."""


class _Compared(NamedTuple):
    """One side of a comparison: a record, or the part of it that one command has printed."""

    record: Record
    segment: SegmentEntry

    @staticmethod
    def whole(record: Record) -> _Compared:
        return _Compared(record, record.as_a_segment)

    @property
    def streams(self) -> list[tuple[StoredStream, int, int]]:
        """stdout and stderr, each with the offsets at which the part begins and ends."""
        stdout, stderr = self.segment.stdout, self.segment.stderr
        return [(self.record.stdout, stdout[0], stdout[1]), (self.record.stderr, stderr[0], stderr[1])]


class Diff:
    def __init__(self, store: Store) -> None:
        self._store = store

    @command(read_only=True, observe_read=True, accounting="read_back")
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

        def rows(streams: _Streams, sign: str) -> Iterator[list[str]]:
            for name, blocks in streams.items():
                for block in blocks:
                    checkpoint()
                    yield _line_rows(block, sign + name, exact, request.channel)

        later = _Compared.whole(open_record(reference, self._store, request))
        if old:
            earlier = _Compared.whole(open_record(old, self._store, request))
        else:
            later, earlier = self._with_the_previous(later.record, request)
        new_streams, old_streams = _streams(later), _streams(earlier)
        request.channel.learn_secrets(later.record.secrets)
        request.channel.learn_secrets(earlier.record.secrets)
        for name in new_streams:
            _mark_lines(new_streams[name], old_streams[name], exact, checkpoint)
        heading = _heading(later, earlier, new_streams, old_streams, request.budget.program)
        failures: list[str] = []
        if _is_short(later) and _is_short(earlier):
            failures = _failure_rows(_failures(later, request), _failures(earlier, request))
        return self._fitted([heading, *failures], rows(new_streams, "+"), rows(old_streams, "-"), request)

    def _with_the_previous(self, new: Record, request: Request) -> tuple[_Compared, _Compared]:
        """The last run of the same commands, or else of the one that has printed most. Then only its output counts."""
        main, origins = max(new.segments, key=lambda each: each.size), [each.origin for each in new.segments]

        def may_have_run_it(folder: str) -> bool:
            return folder == new.cwd or f"{main.folder}/".startswith(f"{folder}/")

        def among(store: Store) -> tuple[_Compared, _Compared] | None:
            of_the_main = None
            for each in (each for each in store.latest(request.scope, may_have_run_it) if each.created < new.created):
                reference, segment = each.find_segment(main.origin) or (each.reference, None)
                has_them_all = len(origins) > 1 and [other.origin for other in each.segments] == origins
                if has_them_all or (each.command, each.cwd, each.reference) == (new.command, new.cwd, reference):
                    return _Compared.whole(new), _Compared.whole(each)
                if segment and not of_the_main:
                    of_the_main = _Compared(new, main), _Compared(store.open(request.scope, reference), segment)
                if of_the_main and len(origins) == 1:
                    break
            return of_the_main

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
        shortlists, beginning = (_Shortlist(budget), _Shortlist(budget)), "".join(lead)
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
            return _shortened(lead, *shortlists, everything, budget)


def _streams(run: _Compared) -> _Streams:
    reference = run.record.reference
    if run.record.change_selection:
        raise OffcutError(f"diff: {reference} holds no command output; use `offcut read`")
    if run.segment.size > _MAX_BYTES:
        raise OffcutError(f"diff: {reference} is over {_MAX_BYTES} bytes; search it with `offcut read --grep`")
    return {name: list(_blocks(*stream)) for name, stream in zip(("", "stderr:"), run.streams, strict=True)}


def _blocks(stream: StoredStream, position: int, last: int) -> Iterator[_LineBlock]:
    while position < last:
        start, position = stream.kept_from(position)
        yield from _blocks_of(stream.read(start, min(position, last)), stream.line_at(start))


def _blocks_of(data: bytes, first_line: int) -> Iterator[_LineBlock]:
    start = 0
    while start < len(data):
        end = data.find(b"\n", start + _BLOCK_BYTES) + 1 or len(data)
        count = data.count(b"\n", start, end - 1) + 1
        yield _LineBlock(data[start:end], first_line, bytearray([_UNPAIRED]) * count)
        start, first_line = end, first_line + count


def _heading(new: _Compared, old: _Compared, new_streams: _Streams, old_streams: _Streams, program: str) -> str:
    def count(streams: _Streams, mark: int) -> int:
        return sum(_count_marked(blocks, mark) for blocks in streams.values())

    counts = f"{count(new_streams, _UNPAIRED)} new, {count(old_streams, _UNPAIRED)} gone"
    if alike := max(count(new_streams, _ALIKE), count(old_streams, _ALIKE)):
        lines = "1 line differs" if alike == 1 else f"{alike} lines differ"
        exactly = Diff.diff.line(reference=new.record.reference, old=old.record.reference, exact=True)
        counts += f"; {lines} only in ignored ways: {program} {exactly}"
    return f"{_run_label(new)} against {_run_label(old)}: {counts}\n"


def _run_label(run: _Compared) -> str:
    record, exit_code = run.record, run.segment.exit_code
    status = record.state if exit_code is None else f"exit {exit_code}"
    if run.segment.size < record.size:
        status = f"only `{escape_controls(in_brief(run.segment.command))}`, {status}"
    lost = ", its middle lost" if record.stdout.lost or record.stderr.lost else ""
    return f"{record.reference} ({status}{lost})"


# Pairing lines


def _mark_lines(new: list[_LineBlock], old: list[_LineBlock], exact: bool, checkpoint: _Checkpoint) -> None:
    """Mark every line. Order is ignored, since parallel builds shuffle their lines; how often a line comes is not.

    `checkpoint` is called for each block, and may raise.
    """
    _pair(new, old, checkpoint)
    _mark_alike(new, old, checkpoint)
    if not _count_marked([*new, *old], _UNPAIRED):
        _mark_moved(new, old, checkpoint, with_blank_lines=not _count_marked([*new, *old], _ALIKE))
    if exact:
        for block in (*new, *old):
            block.marks[:] = block.marks.replace(bytes([_ALIKE]), bytes([_UNPAIRED]))


def _count_marked(blocks: list[_LineBlock], mark: int) -> int:
    return sum(block.marks.count(mark) for block in blocks)


def _pair(new: list[_LineBlock], old: list[_LineBlock], checkpoint: _Checkpoint) -> None:
    """Mark as `_SAME` the first occurrences of each line, as many as the other side has."""
    size = sum(len(block.data) for block in (*new, *old))
    different = sum(len(set(lines)) for _, lines in _lines_by_block(old, checkpoint))
    # Where counting all the lines at once would take too much memory, each pass counts a share of them.
    passes = 1 + different * _BYTES_TO_COUNT_A_LINE // max(_MEMORY_FACTOR * size, _LEAST_MEMORY)
    for turn in range(passes):
        in_old: Counter[bytes] = Counter()
        for _, lines in _lines_by_block(old, checkpoint):
            in_old.update(line for line in lines if hash(line) % passes == turn)
        _claim(old, _claim(new, in_old, checkpoint), checkpoint)


def _claim(blocks: list[_LineBlock], partners: dict[bytes, int], checkpoint: _Checkpoint) -> dict[bytes, int]:
    """Mark as `_SAME` each line for which a partner is left, using it up. Returns how many of each were used."""
    used: dict[bytes, int] = {}
    for marks, lines in _lines_by_block(blocks, checkpoint):
        for index, line in enumerate(lines):
            if line in partners:
                marks[index] = _SAME
                used[line] = used.get(line, 0) + 1
                partners[line] -= 1
                if not partners[line]:
                    del partners[line]
    return used


def _mark_alike(new: list[_LineBlock], old: list[_LineBlock], checkpoint: _Checkpoint) -> None:
    new_keys, old_keys = ([_keys_of_unpaired(block, checkpoint) for block in side] for side in (new, old))
    _pair(new_keys, old_keys, checkpoint)
    for block, keys in zip([*new, *old], [*new_keys, *old_keys], strict=True):
        checkpoint()
        unpaired = [index for index, mark in enumerate(block.marks) if mark == _UNPAIRED]
        for index, key, mark in zip(unpaired, keys.lines(), keys.marks, strict=True):
            if mark == _SAME or key == b"\n":
                block.marks[index] = _ALIKE


def _keys_of_unpaired(block: _LineBlock, checkpoint: _Checkpoint) -> _LineBlock:
    checkpoint()
    keys = _loose_keys([line for line, mark in zip(block.lines(), block.marks, strict=True) if mark == _UNPAIRED])
    return _LineBlock(b"\n".join([*keys, b""]), 0, bytearray([_UNPAIRED]) * len(keys))


def _mark_moved(new: list[_LineBlock], old: list[_LineBlock], checkpoint: _Checkpoint, with_blank_lines: bool) -> None:
    """No line is new or gone, so the two can be laid side by side, and each place where they disagree is marked."""

    def each_line(blocks: list[_LineBlock]) -> Iterator[tuple[bytearray, int, bytes]]:
        for marks, lines in _lines_by_block(blocks, checkpoint):
            yield from ((marks, index, line) for index, line in enumerate(lines) if with_blank_lines or line.strip())

    pairs = zip(each_line(new), each_line(old), strict=False)
    for (new_marks, new_index, new_line), (old_marks, old_index, old_line) in pairs:
        if new_line != old_line:
            new_marks[new_index] = old_marks[old_index] = _ALIKE


def _lines_by_block(blocks: list[_LineBlock], checkpoint: _Checkpoint) -> Iterator[tuple[bytearray, list[bytes]]]:
    for block in blocks:
        checkpoint()
        yield block.marks, block.lines()


def _loose_keys(lines: list[bytes]) -> list[bytes]:
    """For each line, what is left to compare. It holds no newline, and is empty for a blank line."""
    different = list(dict.fromkeys(lines))
    short = (line.removesuffix(b"\n") if len(line) <= _LONGEST_LINE else _digest(line) for line in different)
    masked = _VOLATILE.sub("~", clean_terminal(to_text(b"\n".join(short))))
    # Cleaning drops a runner's timestamps only where most lines have one, so here the others go too.
    keys = (" ".join(line.split()).removeprefix("[~] ").removeprefix("~ ") for line in masked.split("\n"))
    key_of = dict(zip(different, map(to_bytes, keys), strict=False))
    return [key_of[line] for line in lines]


def _digest(line: bytes) -> bytes:
    return hashlib.sha256(line).hexdigest().encode()


# Pairing failures


class _Failing(NamedTuple):
    name: str
    """Its test or its file, if it says."""
    message: str
    cause: str
    """Equal for failures that have the same message but for numbers, wherever they are."""


def _is_short(run: _Compared) -> bool:
    lines = run.record.stdout.last_line + run.record.stderr.last_line
    return run.segment.size <= _MAX_BYTES_FOR_FAILURES and lines <= _MAX_LINES_FOR_FAILURES


def _failures(run: _Compared, request: Request) -> list[_Failing]:
    """A run that passed may have logged errors. But a pipeline hides the status, so a failed test always counts."""
    found: list[_Failing] = []
    for stream, start, end in run.streams:
        data = stream.read(start, end)
        sample = Sample((Stretch(0, 1, data),) if data else (), len(data), count_lines(data.count(b"\n"), data[-1:]))
        transcript = Transcript("stdout", sample, True, request.channel)
        for failure in take_inventory(transcript).failures if data and transcript.kind == "log" else ():
            if failure.report.name or run.segment.exit_code != 0:
                line = transcript.lines[(failure.message or failure.report.title)[0]]
                message = " ".join(line.removeprefix("E ").split())
                found.append(_Failing(failure.report.name or failure.file, message, wording(failure)))
    return found


def _failure_rows(new: Sequence[_Failing], old: Sequence[_Failing]) -> list[str]:
    """The counts, and then a row for each cause. A test that now fails in another way is both new and gone."""
    if not new and not old:
        return []
    added, unchanged = _split_by_partner(new, old)
    gone, _ = _split_by_partner(old, new)
    counts = f"failures: {len(added)} new, {len(gone)} gone, {len(unchanged)} unchanged\n"
    return [counts, *_cause_rows("new", added), *_cause_rows("gone", gone), *_cause_rows("unchanged", unchanged)]


def _split_by_partner(
    failures: Sequence[_Failing], others: Sequence[_Failing]
) -> tuple[list[_Failing], list[_Failing]]:
    """The failures that have no partner among the others, and those that have one."""
    partners = Counter(_identities(others))
    alone: list[_Failing] = []
    paired: list[_Failing] = []
    for failure, identity in zip(failures, _identities(failures), strict=True):
        partners[identity] -= 1
        (paired if partners[identity] >= 0 else alone).append(failure)
    return alone, paired


def _identities(failures: Sequence[_Failing]) -> list[tuple[bytes, str]]:
    """What to pair failures by. Names are compared loosely, since a test's title may hold the time that it took."""
    names = _loose_keys([to_bytes(failure.name.partition(" - ")[0]) for failure in failures])
    return [(name, failure.cause) for name, failure in zip(names, failures, strict=True)]


def _cause_rows(state: str, failures: Sequence[_Failing]) -> Iterator[str]:
    causes: dict[str, list[_Failing]] = defaultdict(list)
    for failure in failures:
        causes[failure.cause].append(failure)
    for first, *others in list(causes.values())[:_MOST_CAUSES]:
        names = dict.fromkeys(each.name[:_NAME_WIDTH] for each in (first, *others) if each.name not in first.message)
        where = ", ".join(list(names)[:_MOST_NAMES]) + (", ..." if len(names) > _MOST_NAMES else "")
        count = f" ({len(others) + 1})" if others else ""
        yield escape_controls(f"  {state}{count}: {where}{where and ': '}{first.message[:_MESSAGE_WIDTH]}") + "\n"
    if len(causes) > _MOST_CAUSES:
        yield f"  [... {len(causes) - _MOST_CAUSES} more causes are {state}]\n"


# Choosing what to show


def _line_rows(block: _LineBlock, label: str, exact: bool, channel: Channel) -> list[str]:
    """A row for each line that has no partner, after the line filter. `label` goes before its number."""
    if _UNPAIRED not in block.marks:
        return []
    lines = block.lines()
    text = to_text(b"\n".join(line[:_LONGEST_LINE].removesuffix(b"\n") for line in lines))
    shown = channel.filtered(text if exact else clean_terminal(text)).split("\n")
    width = _LONGEST_LINE if exact else _WIDTH
    rows: list[str] = []
    for number, line, text, mark in zip(itertools.count(block.first_line), lines, shown, block.marks):
        if mark == _UNPAIRED:
            hidden = max(0, len(text) - width) + max(0, len(line) - 1 - _LONGEST_LINE)
            note = f"[... {hidden} more characters]" if hidden else ""
            if exact and not line.endswith(b"\n"):
                note += "[no newline]"
            rows.append(f"{label}{number}: {escape_controls(text[:width])}{note}\n")
    return rows


class _Shortlist:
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


def _shortened(lead: Sequence[str], added: _Shortlist, gone: _Shortlist, everything: Capture, budget: Budget) -> Output:
    """The `lead`, the lines that look most like trouble, and the whole comparison under a reference."""
    heading, *failures = lead
    page, pointer = Page(budget), Remark("the whole comparison", "read {}", everything, label="more")
    room = page.reserve(pointer)
    page.remark(pointer)
    if budget.cost(heading) > room - 2 * _REST_TOKENS:
        counts = heading.rpartition("): ")[2].split(";")[0].rstrip()
        page.write(Passage(budget.prefix(counts, room - 1) + "\n"))
        return page.output()
    room -= budget.cost(heading) + 2 * _REST_TOKENS
    shown_failures = _first_within(failures, room * _FAILURES_SHARE, budget)
    room -= budget.cost(shown_failures)
    gone_rows = gone.within(room / 4)
    page.write(Passage(heading + shown_failures + added.within(room - budget.cost(gone_rows)) + gone_rows))
    return page.output()


def _first_within(rows: Sequence[str], room: float, budget: Budget) -> str:
    count = sum(cost <= room - _REST_TOKENS for cost in itertools.accumulate(map(budget.cost, rows)))
    return "".join(rows[:count]) + (f"  [... {len(rows) - count} more]\n" if 0 < count < len(rows) else "")


MODULE = Module("diff", service=Diff, requires=[STORE], commands=[Diff.diff])
