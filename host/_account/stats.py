"""`offcut stats`: adding up the account, and showing it as text and as data. The rules:

1. A call has brought a failure to light if it has shown a status or a kind of error that the agent's own filter, or
   else the client's cut, would have hidden.
2. A call has saved what the client would have delivered without us, less what we delivered and what was read back.
3. A page is charged to the call that stored what it read, on that call's day. If that is unknown, it stands alone.
4. An excerpt was rerun if its program ran again soon with the same arguments, and either in another pipeline or with
   the same outcome. A run that differs is taken to follow an edit.
5. A rule is suggested only for what has happened more than once.
"""

from __future__ import annotations

import datetime
import functools
import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import attrs

from ..._base.project import project_of
from ..._base.quick_typing import NamedTuple
from ..._base.text import escape_controls, plural
from ...delivery._store.root_folder import Logbook
from ...delivery._values.output import Output
from ...scopes._retained import Retained
from .._core.prepare import working_folder
from .entries import ACCOUNT, BY_A_FILTER, BY_THE_CLIENT, NOTHING, OTHER, READ, AccountEntry

_RERUN_SECONDS = 300
_SAME_SIZE = 0.01
_TIGHTER_TOKENS = 1000
_LEAST_GAIN = 1000
_FEWEST_CALLS = 2
_OFTEN, _SELDOM = 0.5, 0.2
_FILE_READERS = ("cat", "sed", "head", "tail", "nl", "bat")
"""A tighter budget for these would lose lines that the agent means to edit."""

_MOST_ROWS, _MOST_DAYS, _MOST_SUGGESTIONS = 12, 14, 3
_BAR_WIDTH = 30
_HEADINGS = (
    "calls", "to light", "excerpts", "produced", "baseline", "delivered", "read back", "saved", "read", "rerun",
)  # fmt: skip
_METHOD = """\
A failure is brought to light if the agent's own filter or the client's cut would have hidden it.
Tokens are estimates. The baseline is what the client would have delivered without Offcut.
Saved is the baseline, less what was delivered and read back. Read and rerun are shares of the excerpts.
"""

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
_YEAR_3000 = 32_503_680_000


def stats(scope: Retained, of_all_projects: bool, since: float) -> Output:
    """The report on the calls of `scope` that ended at or after the time `since`."""

    @functools.cache
    def project(folder: str) -> Path:
        return project_of(Path(folder))

    here = project_of(Path(working_folder()))
    entries = filter(None, map(AccountEntry.from_line, Logbook.usual(ACCOUNT).lines(scope)))
    # Pages are matched with their calls first, since one may be read from another folder or on another day.
    episodes = [
        episode
        for episode in _episodes_in(entries, project)
        if since <= episode.entry.time + 1 < _YEAR_3000 and (of_all_projects or project(episode.entry.cwd) == here)
    ]
    title = "All projects" if of_all_projects else escape_controls(str(here))
    return _report(episodes, title + (time.strftime(" since %Y-%m-%d %H:%M", time.localtime(since)) if since else ""))


def parse_since(text: str) -> float:
    """The time that an age or a date stands for. Raises `ValueError`."""
    if age := re.fullmatch(r"([0-9]{1,6}(?:\.[0-9]+)?) ?([smhdw])", text.strip().lower()):
        return max(0, time.time() - float(age[1]) * _SECONDS[age[2]])
    try:
        return max(0, datetime.datetime.fromisoformat(text.strip()).timestamp())
    except (ValueError, OverflowError):
        raise ValueError(f"it takes an age such as 30m, 12h, 7d or 2w, or a date, not {text[:40]!r}") from None


@attrs.define
class _Episode:
    """A call, and what followed from it."""

    entry: AccountEntry
    read_back: int = 0
    was_read: bool = False
    was_rerun: bool = False

    @property
    def is_an_excerpt(self) -> bool:
        return self.entry.kind != READ and self.entry.reference != NOTHING


class _Totals(NamedTuple):
    name: str
    calls: int
    behind_filters: int
    """How many calls brought a failure to light that the agent's filters had hidden."""
    beyond_cuts: int
    """The same for the client's cut."""
    excerpts: int
    produced: int
    baseline: int
    delivered: int
    read_back: int
    followed_up: int
    """How many excerpts were followed by a read."""
    rerun: int

    @staticmethod
    def of(name: str, episodes: Sequence[_Episode]) -> _Totals:
        calls = [episode.entry for episode in episodes if episode.entry.kind != READ]
        return _Totals(
            name,
            len(calls),
            sum(call.hidden_by == BY_A_FILTER for call in calls),
            sum(call.hidden_by == BY_THE_CLIENT for call in calls),
            sum(episode.is_an_excerpt for episode in episodes),
            sum(call.produced for call in calls),
            sum(call.baseline for call in calls),
            sum(call.delivered for call in calls),
            sum(episode.read_back for episode in episodes),
            sum(episode.was_read for episode in episodes),
            sum(episode.was_rerun for episode in episodes),
        )

    @property
    def brought_to_light(self) -> int:
        return self.behind_filters + self.beyond_cuts

    @property
    def saved(self) -> int:
        return self.baseline - self.delivered - self.read_back


class _Suggestion(NamedTuple):
    name: str
    setting: str
    """A line for the command's rule."""
    reason: str
    tokens: int
    """What is at stake."""


def _episodes_in(entries: Iterable[AccountEntry], project_of: Callable[[str], object]) -> list[_Episode]:
    """`project_of` tells whose `last` a page in some folder has read."""
    episodes: list[_Episode] = []
    by_reference: dict[str, _Episode] = {}
    latest_in: dict[object, _Episode] = {}
    latest_of: dict[tuple[str, str, int], _Episode] = {}
    for entry in sorted(entries, key=lambda entry: entry.time):
        if entry.kind == READ:
            source = (
                latest_in.get(project_of(entry.cwd)) if entry.reference == "last" else by_reference.get(entry.reference)
            )
            if source is None:
                episodes.append(source := _Episode(entry))
            source.read_back += entry.delivered
            source.was_read = source.is_an_excerpt
            continue
        episodes.append(episode := _Episode(entry))
        program = entry.cwd, entry.name, entry.program_checksum
        if (earlier := latest_of.get(program)) and earlier.is_an_excerpt and _repeats(entry, earlier.entry):
            earlier.was_rerun = True
        latest_of[program] = episode
        if episode.is_an_excerpt:
            by_reference[entry.reference] = latest_in[project_of(entry.cwd)] = episode
    return episodes


def _totals_by(key: Callable[[AccountEntry], str], episodes: Sequence[_Episode]) -> list[_Totals]:
    """The totals of each group. Those that brought most to light come first, and then those that gave most."""
    totals = [_Totals.of(name, group) for name, group in _grouped(key, episodes).items()]
    return sorted(totals, key=lambda each: (-each.brought_to_light, -each.delivered - each.read_back, each.name))


def _day_of(entry: AccountEntry) -> str:
    return datetime.date.fromtimestamp(entry.time).isoformat()


def _suggestions(episodes: Sequence[_Episode]) -> list[_Suggestion]:
    """A suggestion for each command that a rule would help, with the most tokens at stake first."""
    # What we add behind a filter costs tokens on purpose, and no budget would change it.
    calls = [each for each in episodes if each.entry.kind != READ and each.entry.hidden_by != BY_A_FILTER]
    groups = _grouped(lambda entry: entry.name, calls)
    found = (_suggestion(_Totals.of(name, group), group) for name, group in groups.items() if name != OTHER)
    return sorted((each for each in found if each and each.tokens >= _LEAST_GAIN), key=lambda each: -each.tokens)


def _suggestion(totals: _Totals, episodes: Sequence[_Episode]) -> _Suggestion | None:
    needed_more = [episode for episode in episodes if episode.was_read or episode.was_rerun]
    count = f"{len(needed_more)} of {totals.excerpts} excerpts needed more"
    if len(needed_more) >= max(_FEWEST_CALLS, totals.excerpts * _OFTEN):
        if totals.saved < 0 and not totals.brought_to_light:
            return _Suggestion(totals.name, "leave_alone = true", f"{count}, at a loss", -totals.saved)
        if totals.read_back:
            tokens = sum(each.entry.delivered + each.read_back for each in needed_more) / len(needed_more)
            return _Suggestion(totals.name, f"max_tokens = {int(-(-tokens // 500) * 500)}", count, totals.read_back)
    if len(needed_more) <= totals.excerpts * _SELDOM and totals.name not in _FILE_READERS:
        excesses = [excess for each in episodes if (excess := each.entry.delivered - _TIGHTER_TOKENS) > 0]
        reason = count if totals.excerpts else "long output passed whole"
        if len(excesses) >= _FEWEST_CALLS:
            return _Suggestion(totals.name, f"max_tokens = {_TIGHTER_TOKENS}", reason, sum(excesses))
    return None


def _repeats(entry: AccountEntry, earlier: AccountEntry) -> bool:
    has_same_size = abs(entry.produced - earlier.produced) <= earlier.produced * _SAME_SIZE
    has_same_size = has_same_size and earlier.hidden_by != BY_A_FILTER  # `tail` gives as much of any run.
    is_pointless = entry.command_checksum != earlier.command_checksum or (
        has_same_size and entry.status == earlier.status
    )
    return is_pointless and entry.time - earlier.time <= _RERUN_SECONDS


def _grouped(key: Callable[[AccountEntry], str], episodes: Sequence[_Episode]) -> dict[str, list[_Episode]]:
    groups: dict[str, list[_Episode]] = defaultdict(list)
    for episode in episodes:
        groups[key(episode.entry)].append(episode)
    return groups


def _report(episodes: Sequence[_Episode], title: str) -> Output:
    total = _Totals.of("all", episodes)
    commands, kinds = _totals_by(lambda entry: entry.name, episodes), _totals_by(lambda entry: entry.kind, episodes)
    days, advice = sorted(_totals_by(_day_of, episodes)), _suggestions(episodes)[:_MOST_SUGGESTIONS]
    data = {
        "total": _as_data(total),
        "commands": list(map(_as_data, commands)),
        "kinds": list(map(_as_data, kinds)),
        "days": list(map(_as_data, days)),
        "suggestions": [suggestion._asdict() for suggestion in advice],
    }
    if not episodes:
        return Output(f"{title}: no calls. The account begins with the first output that is shortened.\n", data=data)
    shown, others = commands[:_MOST_ROWS], commands[_MOST_ROWS:]
    if others:
        shown.append(_Totals(f"{len(others)} more", *map(sum, zip(*(each[1:] for each in others), strict=True))))
    sections = [
        _headline(title, total),
        _tables(shown, total, kinds),
        _chart(days[-_MOST_DAYS:]),
        _advice(advice),
        _METHOD,
    ]
    return Output("\n".join(filter(None, sections)), data=data)


def _headline(title: str, total: _Totals) -> str:
    outcome = f"{total.saved:,} tokens saved" if total.saved >= 0 else f"{-total.saved:,} tokens lost"
    share = f", {abs(total.saved) / total.baseline:.0%} of the baseline" if total.baseline else ""
    found = f"{title}: {plural(total.brought_to_light, 'failure')} brought to light"
    if total.brought_to_light:
        found += (
            f", {total.behind_filters} behind the agent's own filters and {total.beyond_cuts} beyond the client's cut"
        )
    return f"{found}. In all: {plural(total.calls, 'call')}, {outcome}{share}.\n"


def _tables(commands: Sequence[_Totals], total: _Totals, kinds: Sequence[_Totals]) -> str:
    rows: list[tuple[str, ...]] = [
        ("command", *_HEADINGS),
        *map(_cells, (*commands, total)),
        (),
        ("kind", *_HEADINGS),
        *map(_cells, kinds),
    ]
    if not total.brought_to_light:
        column = rows[0].index("to light")
        rows = [row[:column] + row[column + 1 :] for row in rows]
    widths = [max(map(len, column)) for column in zip(*filter(None, rows), strict=True)]

    def line(row: Sequence[str]) -> str:
        numbers = (cell.rjust(width) for cell, width in zip(row[1:], widths[1:], strict=True))
        return "  ".join([row[0].ljust(widths[0]), *numbers])

    return "".join(f"{line(row) if row else ''}\n" for row in rows)


def _cells(totals: _Totals) -> tuple[str, ...]:
    counts = (totals.calls, totals.brought_to_light, totals.excerpts)
    tokens = (totals.produced, totals.baseline, totals.delivered, totals.read_back, totals.saved)
    shares = (
        f"{count / totals.excerpts:.0%}" if totals.excerpts else "-" for count in (totals.followed_up, totals.rerun)
    )
    return totals.name, *(f"{count:,}" for count in (*counts, *tokens)), *shares


def _chart(days: Sequence[_Totals]) -> str:
    """A loss lies to the left of the axis."""
    gain, loss = max(0, *(day.saved for day in days)), max(0, *(-day.saved for day in days))
    scale = _BAR_WIDTH / max(1, gain + loss)
    width = max(len(f"{day.saved:,}") for day in days)

    def line(day: _Totals) -> str:
        left, right = "-" * round(-day.saved * scale), "#" * round(day.saved * scale)
        return f"{day.name}  {day.saved:>{width},}  {left:>{round(loss * scale)}}|{right}\n"

    return "Saved by day\n" + "".join(map(line, days))


def _advice(advice: Sequence[_Suggestion]) -> str:
    rules = (
        f"[[rules]]  # {each.reason}; about {each.tokens:,} tokens are at stake\n"
        f'match = "{each.name} *"\n{each.setting}\n'
        for each in advice
    )
    return "Rules that would help most, for a settings file\n" + "".join(rules) if advice else ""


def _as_data(totals: _Totals) -> dict[str, object]:
    return {
        "name": totals.name,
        "calls": totals.calls,
        "failuresBehindFilters": totals.behind_filters,
        "failuresBeyondCuts": totals.beyond_cuts,
        "excerpts": totals.excerpts,
        "producedTokens": totals.produced,
        "baselineTokens": totals.baseline,
        "deliveredTokens": totals.delivered,
        "readBackTokens": totals.read_back,
        "savedTokens": totals.saved,
        "followedUp": totals.followed_up,
        "rerun": totals.rerun,
    }
