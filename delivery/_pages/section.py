"""An excerpt as one part of a page that a command lays out itself."""

from .._excerpt.scanner import Sample
from .._output import StreamedOutput
from .._text import plural
from .._views.compose import compose
from .._views.style import Style
from .notice import Remark, literal
from .page import Page, Passage
from .plan import with_pointers

_CLAUSES_SHARE = 0.1


def write_section(page: Page, sample: Sample, payload: StreamedOutput, room: float, style: Style) -> None:
    """Write an excerpt of `sample`, and a marker with the command for more, which together cost at most `room`."""
    budget, numbering = page.budget, " -n" if style.numbered else ""
    lines = sample.lines - sample.stretches[0].line + 1 if sample.stretches else 0
    bare = Remark(f"{plural(lines, 'line')} omitted", f"read {{}}{numbering}", payload)
    sheet = compose(
        {"stdout": sample}, budget, room * (1 - _CLAUSES_SHARE) - page.cost_of_marker(bare), style, None, ""
    )
    while True:
        excerpt = sheet.render()
        runs = excerpt.shown[0]
        count = sum(last - first + 1 for first, last in runs)
        text = "; ".join([*excerpt.clauses, f"{count or 'parts'} of {plural(lines, 'line')} shown", "more"])
        flags = literal(excerpt.read_flags)
        parts = [
            *with_pointers(excerpt, payload),
            Remark(text, f"read {{}}{flags}{numbering}", payload, shown=(runs, ())),
        ]
        cost = sum(budget.cost(part) if isinstance(part, str) else page.cost_of_marker(part) for part in parts)
        if (excess := cost + len(runs) * budget.channel.range_tokens - room) <= 0:
            break
        if not sheet.give_back(excess):
            parts = [bare]
            break
    for part in parts:
        if isinstance(part, str):
            page.write(Passage(part))
        else:
            page.point(part)
