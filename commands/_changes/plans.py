"""Pages for a diff and for a report. No I/O."""

from __future__ import annotations

from ...delivery import Budget, OmittedOutput, Output, Page, Passage, Remark

_MAP_SHARE = 0.25


def plan_diff(diff: str, selection: str, warning: str, budget: Budget) -> Output:
    """Its beginning, then the line at which each later file starts."""
    if _passes(diff, warning, 0, budget):
        return Output(diff, warning)
    page, room = _page_for(diff, warning, budget)
    body = page.beginning(diff, room * (1 - _MAP_SHARE))
    later = list(enumerate(diff.split("\n"), 1))[body.text.count("\n") :]
    files = "".join(f"[line {n}: {line.rpartition(' b/')[2]}]\n" for n, line in later if line.startswith("diff --git "))
    body = body if files else page.beginning(diff, room)
    page.write(body)
    page.write(page.beginning(files, room - budget.cost(body.text)))
    page.remark(_more(body, diff)._replace(selection=selection))
    return page.output()


def plan_report(report: str, exit_code: int, warning: str, budget: Budget) -> Output:
    if _passes(report, warning, exit_code, budget):
        return Output(report, warning, exit_code)
    page, room = _page_for(report, warning, budget)
    body = page.beginning(report, room)
    page.write(body)
    page.remark(_more(body, report)._replace(payload=OmittedOutput(report, stdout_kind="rows")))

    def whole(error: Exception) -> Output:
        """The tree has been changed, and the reader must learn how, budget or no budget."""
        return Output(report, f"{warning}[offcut] the report is shown whole; {error}\n", exit_code)

    return page.output(exit_code, if_unstored=whole)


def _passes(text: str, warning: str, exit_code: int, budget: Budget) -> bool:
    filtered = budget.channel.filtered
    return budget.passes(filtered(text), filtered(warning), exit_code)


def _page_for(text: str, warning: str, budget: Budget) -> tuple[Page, float]:
    """A page with the warning on it, and the room that is left for rows of `text`."""
    page = Page(budget)
    fits = budget.cost(warning) <= budget.tokens / 4
    page.write(warning if fits else "[offcut] interrupted: see `changes list`\n", "stderr")
    return page, page.reserve(_more(Passage(text), text)._replace(payload=OmittedOutput())) - 2


def _more(body: Passage, text: str) -> Remark:
    shown, total = body.text.count("\n"), text.count("\n")
    flags = f"--lines {min(shown + 1, total)}-{total}" if total else ""
    return Remark(f"the first {shown} of {total} lines; more", f"read {{}} {flags}".strip(), label="more")
