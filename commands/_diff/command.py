"""From two references to their comparison."""

import itertools
import shlex
from collections.abc import Iterator
from typing import Annotated

from ...catalog import STORE, Module, Option, Positional, Request, command
from ...delivery import (
    FoundFailure,
    OmittedOutput,
    Output,
    Page,
    Passage,
    Record,
    Store,
    StoredStream,
    StoreError,
    find_failures,
    to_bytes,
    to_text,
)
from ...scopes import OffcutError
from .._references import resolve_reference
from .comparison import ALIKE, UNPAIRED, LineBlock, blocks_of, compare, count_marked
from .failures import failure_rows
from .report import Shortlist, plan_comparison, rows_of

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
