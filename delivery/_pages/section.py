"""An excerpt as one part of a page that a command lays out itself."""

from .._excerpt.excerpt import Excerpt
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

    def parts_of(excerpt: Excerpt) -> list[str | Remark]:
        runs = excerpt.shown[0]
        count = sum(last - first + 1 for first, last in runs)
        shown = f"{'parts' if excerpt.shows_parts else count} of {plural(lines, 'line')} shown"
        text, flags = "; ".join([*excerpt.clauses, shown, "more"]), literal(excerpt.read_flags)
        closing = Remark(text, f"read {{}}{flags}{numbering}", payload, shown=(runs, ()))
        return [*with_pointers(excerpt, payload), closing]

    def spare_room(excerpt: Excerpt) -> float:
        costs = (
            budget.cost(part) if isinstance(part, str) else page.cost_of_marker(part) for part in parts_of(excerpt)
        )
        return room - sum(costs) - len(excerpt.shown[0]) * budget.channel.range_tokens

    sheet.shrink(spare_room)
    if sheet.is_empty:
        sheet.show_a_beginning(spare_room)
    parts = parts_of(sheet.render()) if sheet.shrink(spare_room) else [bare]
    for part in parts:
        if isinstance(part, str):
            page.write(Passage(part))
        else:
            page.point(part)
