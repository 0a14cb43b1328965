"""From a finished capture and a budget to what the reader gets.

The rules:

1. Output that fits, and of which there is nothing to say, is returned as it is. It needs no plan and no store.
2. Output that fits beside its notice is shown whole. It has a reference only if the reader has been promised one.
3. Anything else becomes an excerpt, whose notice counts what is shown and gives the command for more.
4. Room for the notice is set aside first, at its longest. If that leaves the body little, the notice turns terse.
5. Costs add up only roughly. So the finished page is measured again, and the view's last choices are undone until it
   fits. If that leaves nothing of a text, its beginning is shown, for which the notice gets shorter if it must.
6. A slow command gets the excerpt of a fast one. Then the last choices are undone to pay for what was written live.
7. It does no I/O. The same sample and budget give the same plan.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ..._base.quick_typing import NamedTuple
from ..._base.text import STREAMS, escape_controls, plural, to_text, with_last_line
from .._analysis.scanner import LastRun, Sample
from .._values.budget import Budget
from .._values.follow_up import FollowUp
from .._values.output import OmittedOutput, Output, Ranges, StreamedOutput
from .._values.segment import Segment
from .._views.style import SampledSegment, Style
from .notice import Remark, Wording, affordable_wording, describe_ending, limit_remarks
from .page import Page, PagePlan, Passage, ShellFindings

if TYPE_CHECKING:
    from .._views.excerpt import Excerpt
    from .._views.sheet import Sheet

_CLAUSES_SHARE = 0.1


class FilteredRun(NamedTuple):
    """A program that has not ended well behind filters, and all that it has written to them."""

    command: str
    pipeline: str
    """The text of the step that it is in."""
    filters: Sequence[str]
    """Their names."""
    status: int | None
    """`None` if it was still running when the call was ended."""
    was_cut_off: bool
    payload: StreamedOutput
    sample: Sample
    last_run: LastRun | None = None


class Disclosure(NamedTuple):
    """Our additions to a result."""

    text: str = ""
    """Follows its stderr."""
    clauses: Sequence[str] = ()
    """For the notice, which has them even if nothing can be stored."""
    remarks: Sequence[Remark] = ()
    pipelines: Sequence[str] = ()
    """The text of each whose program's failure it brings to light."""

    @property
    def is_empty(self) -> bool:
        return not (self.text or self.clauses)


class Captured(NamedTuple):
    """All that planning knows of a command's output."""

    payload: StreamedOutput
    """What a slot must hold if the output is to be read again."""
    command: str
    samples: tuple[Sample, Sample]
    """Of stdout and stderr."""
    exit_code: int | None
    failure_class: str = ""
    remarks: Sequence[Remark] = ()
    lost: int = 0
    """Bytes that the store's size limit has dropped."""
    needs_reference: bool = False
    """Whether it needs one even if it fits."""
    last_run: LastRun | None = None
    segments: Sequence[SampledSegment] = ()
    """Empty unless it is known which commands have printed what."""
    failed_segment: Segment | None = None
    """The longest whose command has failed, even if the segments cannot be shown apart."""
    made_by: str = ""
    """The command that has printed most, if that is known."""
    filtered: Sequence[FilteredRun] = ()
    further_failures: int = 0
    """How many programs have failed behind filters after those."""
    disclosure: Disclosure = Disclosure()
    needs_a_page: bool = False
    """Whether the plan must bring its budget along, even if the output fits that."""


def plan_whole(captured: Captured, budget: Budget) -> Output | PagePlan | None:
    """What the reader has not seen yet, with a notice if it needs one; `None` if the output does not fit."""
    stdout, stderr = (sample.whole(budget) for sample in captured.samples)
    if stdout is None or stderr is None:
        return None
    texts = [
        _unseen(data, sample.passed, budget) for data, sample in zip((stdout, stderr), captured.samples, strict=True)
    ]
    shown = Output(texts[0], texts[1], captured.exit_code or 0, captured.failure_class)
    has_news = bool(captured.remarks) or captured.failure_class == "timeout" or not captured.disclosure.is_empty
    if not has_news and not captured.needs_reference:
        if not budget.passes(shown.stdout, shown.stderr, shown.exit_code):
            return None
        if not budget.channel.line_filter and not captured.needs_a_page and not captured.made_by:
            return shown
        # As a page, it does not meet the filter again.
        return _page(captured, budget, Wording(budget.channel.speller), shown.stdout, shown.stderr, ())._replace(
            is_silent=True
        )

    remarks = list(captured.remarks)
    if captured.needs_reference:
        remarks.append(_all_is_shown(captured))
    plan = _page(captured, budget, Wording(budget.channel.speller), shown.stdout, shown.stderr, remarks)
    plan = plan._replace(is_silent=not has_news)
    if captured.exit_code == 0 and not remarks:  # Beside a program's true status, the shell's would only confuse.
        plan = plan._replace(ending="; ".join(captured.disclosure.clauses))
    _, notice = plan.at_its_longest()
    # A wrapped client passes more than the budget, so there the failure line always has room.
    has_room_to_fail = plan.is_silent or budget.channel.client.success_bytes or plan.spare_room() >= 0
    if has_room_to_fail and budget.passes(shown.stdout, plan.stderr + notice, shown.exit_code):
        return plan
    return None


def plan_excerpt(captured: Captured, budget: Budget, style: Style) -> PagePlan:
    """The lines that matter most, and a notice that leads to the rest."""
    # Not at the top: output that fits would pay for the views.
    from .._views.excerpt import Excerpt

    def planned(excerpt: Excerpt, wording: Wording) -> PagePlan:
        stdout_start, stderr_start = map(_line_break_after_live_output, captured.samples)
        remarks = [
            *captured.remarks,
            *limit_remarks(budget),
            *map(Remark, excerpt.clauses),
            _remark_on(excerpt, captured, wording),
        ]
        plan = _page(captured, budget, wording, "", stderr_start + excerpt.stderr, remarks)
        return plan._replace(stdout=_stdout_of(excerpt, captured.payload, stdout_start))

    lines = sum(sample.lines for sample in captured.samples)
    longest = FollowUp().with_options(stderr=captured.samples[1].size > 0, lines=f"{lines}-{lines}")
    notice_alone = Excerpt(("",), "", ((), ()), longest, lines=lines)
    wording, room = affordable_wording(budget, lambda wording: planned(notice_alone, wording).spare_room())

    def spare_room(excerpt: Excerpt) -> float:
        return planned(excerpt, wording).spare_room()

    if captured.segments[1:]:
        from .._views.chain import compose_chain

        if chain := compose_chain(captured.segments, budget, room, captured.exit_code, spare_room):
            return planned(chain, wording)
    sheet = _sheet_of(captured, budget, room + budget.cost(budget.spent), style)
    while not (sheet.shrink(spare_room) and (not sheet.is_empty or sheet.show_a_beginning(spare_room))):
        if not (shorter := wording.shorter()):
            return planned(sheet.render() if sheet.shrink(spare_room) else notice_alone, wording)
        wording = shorter
    return planned(sheet.render(), wording)


def _sheet_of(captured: Captured, budget: Budget, room: float, style: Style) -> Sheet:
    """For output that is shown as one text. If one command has printed it all, that and its status choose the view."""
    from .._analysis.programs import in_brief
    from .._views.compose import compose

    command, status, last_run = captured.command, captured.exit_code, captured.last_run
    if len(captured.segments) == 1:
        style, last_run = captured.segments[0].style, captured.segments[0].last_run
    failed = None if status else captured.failed_segment
    if failed:
        style, status = style._replace(failed=True), failed.status or None
    sheet = compose(dict(zip(STREAMS, captured.samples, strict=True)), budget, room, style, status, command, last_run)
    if failed and failed.status:
        name = escape_controls(in_brief(budget.channel.filtered(failed.command)))
        sheet.warnings.insert(0, f"`{name}` had exit {failed.status}")
    return sheet


def plan_notice(captured: Captured, budget: Budget) -> PagePlan:
    """For long output of which a person has seen all as it came."""
    remarks = [*captured.remarks, _all_is_shown(captured)]

    def planned(wording: Wording) -> PagePlan:
        return _page(captured, budget, wording, "", "", remarks)

    return planned(affordable_wording(budget, lambda wording: planned(wording).spare_room())[0])


def plan_news(captured: Captured, budget: Budget) -> PagePlan:
    """For output that the reader has had as it is: only its remarks and its disclosure, and silence without those."""
    plan = _page(captured, budget, Wording(budget.channel.speller), "", "", captured.remarks)
    if captured.exit_code == 0:  # Beside a program's true status, the shell's would only confuse.
        plan = plan._replace(ending="; ".join(captured.disclosure.clauses))
    return plan._replace(is_silent=not captured.remarks and captured.disclosure.is_empty)


def omission_remark(omitted: OmittedOutput) -> Remark:
    follow_up = FollowUp().with_options(max_tokens=omitted.max_tokens or None)
    size = len(omitted.stdout.encode(errors="replace")) + len(omitted.stderr.encode(errors="replace"))
    return Remark(f"{plural(size, 'byte')} left out", follow_up, payload=omitted, label="left out")


def write_section(page: Page, sample: Sample, payload: StreamedOutput, room: float, style: Style) -> None:
    """Write an excerpt of `sample`, and a marker with the command for more, which together cost at most `room`."""
    from .._views.compose import compose  # Not at the top: output that fits would pay for the views.

    budget = page.budget
    lines = sample.lines - sample.stretches[0].line + 1 if sample.stretches else 0
    bare = Remark(f"{plural(lines, 'line')} omitted", FollowUp().with_options(numbered=style.numbered), payload)
    sheet = compose(
        {"stdout": sample}, budget, room * (1 - _CLAUSES_SHARE) - page.cost_of_marker(bare), style, None, ""
    )

    def parts_of(excerpt: Excerpt) -> list[str | Remark]:
        runs = excerpt.shown[0]
        count = sum(last - first + 1 for first, last in runs)
        shown = f"{'parts' if excerpt.shows_parts else count} of {plural(lines, 'line')} shown"
        text = "; ".join([*excerpt.clauses, shown, "more"])
        closing = Remark(text, excerpt.follow_up.with_options(numbered=style.numbered), payload, shown=(runs, ()))
        return [*_stdout_of(excerpt, payload), closing]

    def spare_room(excerpt: Excerpt) -> float:
        costs = (
            budget.cost(part) if isinstance(part, str) else page.cost_of_marker(part) for part in parts_of(excerpt)
        )
        return room - sum(costs) - len(excerpt.shown[0]) * budget.channel.encoding.range_tokens

    sheet.shrink(spare_room)
    if sheet.is_empty:
        sheet.show_a_beginning(spare_room)
    parts = parts_of(sheet.render()) if sheet.shrink(spare_room) else [bare]
    for part in parts:
        if isinstance(part, str):
            page.write(Passage(part))
        else:
            page.point(part)


def _unseen(data: bytes, passed: int, budget: Budget) -> str:
    """After the line filter, which is also shown what has passed."""
    return budget.channel.filtered(to_text(data[passed:]), (to_text(data[:passed]), ""))


def _line_break_after_live_output(sample: Sample) -> str:
    """A prompt that was passed on live has left its line open."""
    is_open = sample.passed and not sample.stretches[0].data[: sample.passed].endswith(b"\n")
    return "\n" if is_open else ""


def _stdout_of(excerpt: Excerpt, payload: StreamedOutput, start: str = "") -> tuple[str | Remark, ...]:
    """Its text after `start`, with a remark for each marker that points into `payload`."""
    parts = (start, *excerpt.stdout_parts)
    if all(isinstance(part, str) for part in parts):
        return (start + excerpt.stdout,)
    return tuple(part if isinstance(part, str) else Remark(part.text, part.follow_up, payload) for part in parts)


def _remark_on(excerpt: Excerpt, captured: Captured, wording: Wording) -> Remark:
    """The last clause of the notice, which gives the capture its reference."""
    remark = Remark("", FollowUp(), captured.payload, shown=(excerpt.shown[0], excerpt.shown[1]))
    if wording.is_terse:
        if captured.lost:
            return remark._replace(label=f"{captured.lost} bytes lost")
        return remark._replace(label="more") if wording.kept(captured.remarks) else remark
    lines = excerpt.lines
    size = sum(sample.size for sample in captured.samples)
    count = sum(last - first + 1 for ranges in excerpt.shown for first, last in ranges)
    in_part = " in part" if count == lines and excerpt.cuts_lines else ""
    stored = f"{size} bytes stored"
    if captured.lost:
        stored = f"{size - captured.lost} of {stored}, {captured.lost} lost to the size limit"
    text = f"{'parts' if excerpt.shows_parts else count} of {plural(lines, 'line')} shown{in_part}; {stored}; more"
    return remark._replace(text=text, command=excerpt.follow_up)


def _all_is_shown(captured: Captured) -> Remark:
    everything = _all_lines(captured.samples[0]), _all_lines(captured.samples[1])
    return Remark("all output is shown", FollowUp(), captured.payload, shown=everything)


def _all_lines(sample: Sample) -> Ranges:
    return ((1, sample.lines),) if sample.lines else ()


def _page(
    captured: Captured, budget: Budget, wording: Wording, stdout: str, stderr: str, remarks: Sequence[Remark]
) -> PagePlan:
    disclosure, exit_code = captured.disclosure, captured.exit_code or 0
    ending = "; ".join(filter(None, [describe_ending(captured.exit_code, captured.failure_class), *disclosure.clauses]))
    stderr = with_last_line(stdout, stderr, disclosure.text) if disclosure.text else stderr
    findings = ShellFindings(
        made_by=disclosure.pipelines[0] if disclosure.pipelines else captured.made_by,
        has_failed=captured.failed_segment is not None,
        hidden_failures=len(disclosure.pipelines),
        size=sum(sample.size for sample in captured.samples) if disclosure.remarks else None,
    )
    plan = PagePlan(budget, wording, (stdout,), stderr, (*remarks, *disclosure.remarks), ending, exit_code)
    return plan._replace(failure_class=captured.failure_class, findings=findings)
