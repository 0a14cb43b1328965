"""Grouping a log's failures."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from .anatomy import Failure
from .reports import Report


def failures_of(reports: Sequence[Report], lines: Sequence[str]) -> list[Failure]:
    """A runner mentions a failed test several times, so mentions count only where nothing fuller is reported."""
    wanted = [report for report in reports if report.shape != "mention"]
    if not any(report.shape == "section" for report in wanted):
        mentions = {report.name.partition(" - ")[0]: report for report in reports if report.shape == "mention"}
        wanted = sorted([*wanted, *mentions.values()], key=lambda report: report.lines.start)
    return [Failure(report, lines) for report in _without_restated(wanted, lines)]


def _without_restated(reports: Sequence[Report], lines: Sequence[str]) -> list[Report]:
    """A build or a runner may list its errors again at the end. Each counts once, by its last statement."""

    def identity(report: Report) -> str | int:
        if report.shape == "section":
            return "".join(map(str.strip, lines[report.lines.start : report.lines.stop]))
        is_placed = report.shape == "diagnostic" and report.name
        return lines[report.lines.start].partition(report.name)[2] + report.name if is_placed else report.lines.start

    return sorted({identity(report): report for report in reports}.values(), key=lambda report: report.lines.start)


def grouped(failures: Iterable[Failure], key: Callable[[Failure], str]) -> list[list[Failure]]:
    groups: dict[str, list[Failure]] = defaultdict(list)
    for failure in failures:
        groups[key(failure)].append(failure)
    return list(groups.values())
