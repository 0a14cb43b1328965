"""Adding up the account. No I/O. The rules:

1. A call has saved what the client would have delivered without us, less what we delivered and what was read back.
2. A page is charged to the call that stored what it read, on that call's day. If that is unknown, it stands alone.
3. An excerpt was rerun if its program ran again soon with the same arguments, and either in another pipeline or with
   the same outcome. A run that differs is taken to follow an edit.
"""

from __future__ import annotations

import datetime
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import attrs

from .entries import NOTHING, OTHER, READ, AccountEntry

_RERUN_SECONDS = 300
_SAME_SIZE = 0.01
_TIGHTER_TOKENS = 1000
_LEAST_GAIN = 1000
_OFTEN, _SELDOM = 0.5, 0.2
_FILE_READERS = ("cat", "sed", "head", "tail", "nl", "bat")
"""A tighter budget for these would lose lines that the agent means to edit."""


@attrs.define
class Episode:
    """A call, and what followed from it."""

    entry: AccountEntry
    read_back: int = 0
    was_read: bool = False
    was_rerun: bool = False

    @property
    def is_an_excerpt(self) -> bool:
        return self.entry.kind != READ and self.entry.reference != NOTHING


class Totals(NamedTuple):
    name: str
    calls: int
    excerpts: int
    produced: int
    baseline: int
    delivered: int
    read_back: int
    followed_up: int
    """How many excerpts were followed by a read."""
    rerun: int

    @staticmethod
    def of(name: str, episodes: Sequence[Episode]) -> Totals:
        calls = [episode.entry for episode in episodes if episode.entry.kind != READ]
        return Totals(
            name,
            len(calls),
            sum(episode.is_an_excerpt for episode in episodes),
            sum(call.produced for call in calls),
            sum(call.baseline for call in calls),
            sum(call.delivered for call in calls),
            sum(episode.read_back for episode in episodes),
            sum(episode.was_read for episode in episodes),
            sum(episode.was_rerun for episode in episodes),
        )

    @property
    def saved(self) -> int:
        return self.baseline - self.delivered - self.read_back


class Suggestion(NamedTuple):
    name: str
    setting: str
    """A line for the command's rule."""
    reason: str
    tokens: int
    """What is at stake."""


def episodes_in(entries: Iterable[AccountEntry], project_of: Callable[[str], object]) -> list[Episode]:
    """`project_of` tells whose `last` a page in some folder has read."""
    episodes: list[Episode] = []
    by_reference: dict[str, Episode] = {}
    latest_in: dict[object, Episode] = {}
    latest_of: dict[tuple[str, str, int], Episode] = {}
    for entry in sorted(entries, key=lambda entry: entry.time):
        if entry.kind == READ:
            source = (
                latest_in.get(project_of(entry.cwd)) if entry.reference == "last" else by_reference.get(entry.reference)
            )
            if source is None:
                episodes.append(source := Episode(entry))
            source.read_back += entry.delivered
            source.was_read = source.is_an_excerpt
            continue
        episodes.append(episode := Episode(entry))
        program = entry.cwd, entry.name, entry.program_checksum
        if (earlier := latest_of.get(program)) and earlier.is_an_excerpt and _repeats(entry, earlier.entry):
            earlier.was_rerun = True
        latest_of[program] = episode
        if episode.is_an_excerpt:
            by_reference[entry.reference] = latest_in[project_of(entry.cwd)] = episode
    return episodes


def totals_by(key: Callable[[AccountEntry], str], episodes: Sequence[Episode]) -> list[Totals]:
    """Those that gave the reader most come first."""
    totals = [Totals.of(name, group) for name, group in _grouped(key, episodes).items()]
    return sorted(totals, key=lambda each: (-each.delivered - each.read_back, each.name))


def day_of(entry: AccountEntry) -> str:
    return datetime.date.fromtimestamp(entry.time).isoformat()


def suggestions(episodes: Sequence[Episode]) -> list[Suggestion]:
    """For the commands that a rule would help, those with most at stake first."""
    groups = _grouped(lambda entry: entry.name, [each for each in episodes if each.entry.kind != READ])
    found = (_suggestion(Totals.of(name, group), group) for name, group in groups.items() if name != OTHER)
    return sorted((each for each in found if each and each.tokens >= _LEAST_GAIN), key=lambda each: -each.tokens)


def _suggestion(totals: Totals, episodes: Sequence[Episode]) -> Suggestion | None:
    needed_more = [episode for episode in episodes if episode.was_read or episode.was_rerun]
    count = f"{len(needed_more)} of {totals.excerpts} excerpts needed more"
    if needed_more and len(needed_more) >= totals.excerpts * _OFTEN:
        if totals.saved < 0:
            return Suggestion(totals.name, "leave_alone = true", f"{count}, at a loss", -totals.saved)
        if totals.read_back:
            tokens = sum(each.entry.delivered + each.read_back for each in needed_more) / len(needed_more)
            return Suggestion(totals.name, f"max_tokens = {int(-(-tokens // 500) * 500)}", count, totals.read_back)
    if len(needed_more) <= totals.excerpts * _SELDOM and totals.name not in _FILE_READERS:
        excess = sum(max(0, episode.entry.delivered - _TIGHTER_TOKENS) for episode in episodes)
        reason = count if totals.excerpts else "long output passed whole"
        return Suggestion(totals.name, f"max_tokens = {_TIGHTER_TOKENS}", reason, excess)
    return None


def _repeats(entry: AccountEntry, earlier: AccountEntry) -> bool:
    has_same_size = abs(entry.produced - earlier.produced) <= earlier.produced * _SAME_SIZE
    is_pointless = entry.command_checksum != earlier.command_checksum or (
        has_same_size and entry.status == earlier.status
    )
    return is_pointless and entry.time - earlier.time <= _RERUN_SECONDS


def _grouped(key: Callable[[AccountEntry], str], episodes: Sequence[Episode]) -> dict[str, list[Episode]]:
    groups: dict[str, list[Episode]] = defaultdict(list)
    for episode in episodes:
        groups[key(episode.entry)].append(episode)
    return groups
