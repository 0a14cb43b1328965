"""Showing a test report: the inventory of its failures or, if it has none, the totals of its suites."""

from ..._base.quick_typing import NamedTuple
from ..._base.text import plural
from .._analysis.failures.failure import Failure
from .._analysis.failures.report_files import ReportedRun, run_in_go_events, run_in_xml, totals_of
from .._analysis.transcript import Transcript
from .._analysis.trees.formats import find_document
from .._analysis.trees.tree import LineSpan
from .._values.follow_up import FollowUp
from .document import DocumentView
from .excerpt import Draft, Drafts, shorten
from .inventory import inventory_drafts
from .sheet import LINE_WIDTH, Sheet
from .tree.document import Document, document_at, other_lines
from .tree.markers import read_of_part

_MOST_SUITES = 40


class _ParsedReport(NamedTuple):
    run: ReportedRun
    document: Document | None = None
    """If it is XML."""


def read_report(transcript: Transcript, command: str) -> _ParsedReport | None:
    """`None` unless the stream is one whole report, among a few other lines."""
    if not transcript.is_complete:
        return None
    place = find_document(transcript.text)
    if not place or place.format != "XML":
        run = run_in_go_events(transcript.lines, transcript.numbers)
        return _ParsedReport(run) if run else None
    document = document_at(transcript, place)
    run = run_in_xml(document.tree) if document else None
    return _ParsedReport(run, document) if run else None


class ReportView:
    def suits(self, sheet: Sheet, transcript: Transcript) -> bool:
        return isinstance(transcript.parsed, _ParsedReport)

    def show(self, sheet: Sheet, transcript: Transcript, share: float) -> None:
        assert isinstance(transcript.parsed, _ParsedReport)
        run, document = transcript.parsed
        before, after = other_lines(sheet, transcript, document, share) if document else ([], [])
        has_failed = run.inventory.failures or run.inventory.crashes
        inner, steps = _failures(sheet, transcript, run, share) if has_failed else _suites(run)

        def draft(count: int) -> Draft:
            own = inner(count)
            clause = "; ".join(filter(None, [f"{run.format} report, reformatted", own.clause]))
            return Draft([*before, *sheet.filtered(own.rows), *after], (), clause, own.read_flags)

        if not sheet.arrange(transcript, draft, steps, share):
            DocumentView().show(sheet, transcript, share)


def _failures(sheet: Sheet, transcript: Transcript, run: ReportedRun, share: float) -> Drafts:
    def read_of(failure: Failure) -> FollowUp:
        numbers = [run.log.numbers[index] for index in failure.report.span]
        return read_of_part(transcript, run.queries.get(failure, ""), lambda: LineSpan(min(numbers), max(numbers)))

    return inventory_drafts(sheet, run.log, {run.log: run.inventory}, None, (), share, read_of=read_of)


def _suites(run: ReportedRun) -> Drafts:
    """Those that have skipped a test come first."""
    suites = sorted(run.outcomes, key=lambda suite: not run.outcomes[suite]["skipped"])

    def draft(count: int) -> Draft:
        rows = [f"[... {totals_of(run.outcomes.values())}]"]
        rows += (shorten(f"{each}: {totals_of([run.outcomes[each]])}", LINE_WIDTH).text for each in suites[:count])
        return Draft([*rows, f"[... {plural(len(suites) - count, 'more suite')}]"] if suites[count:] else rows)

    return draft, min(len(suites), _MOST_SUITES)
