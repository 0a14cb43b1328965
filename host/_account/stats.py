"""`offcut stats`: choosing the lines of the account that are asked for."""

from __future__ import annotations

import datetime
import functools
import re
import time
from pathlib import Path

from ...commands import project_of
from ...delivery import Output, escape_controls
from ...scopes import Logbook, Retained
from .._core.prepare import working_folder
from .entries import ACCOUNT, AccountEntry
from .report import report
from .summary import episodes_in

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
_YEAR_3000 = 32_503_680_000


def parse_since(text: str) -> float:
    """The time that it stands for. Raises `ValueError`."""
    if age := re.fullmatch(r"([0-9]{1,6}(?:\.[0-9]+)?) ?([smhdw])", text.strip().lower()):
        return max(0, time.time() - float(age[1]) * _SECONDS[age[2]])
    try:
        return max(0, datetime.datetime.fromisoformat(text.strip()).timestamp())
    except (ValueError, OverflowError):
        raise ValueError(f"it takes an age such as 30m, 12h, 7d or 2w, or a date, not {text[:40]!r}") from None


def stats(scope: Retained, of_all_projects: bool, since: float) -> Output:
    project, here = functools.cache(_project), project_of(working_folder())
    entries = filter(None, map(AccountEntry.from_line, Logbook.usual(ACCOUNT).lines(scope)))
    # Pages are matched with their calls first, since one may be read from another folder or on another day.
    episodes = [
        episode
        for episode in episodes_in(entries, project)
        if since <= episode.entry.time + 1 < _YEAR_3000 and (of_all_projects or project(episode.entry.cwd) == here)
    ]
    title = "All projects" if of_all_projects else escape_controls(str(here))
    return report(episodes, title + (time.strftime(" since %Y-%m-%d %H:%M", time.localtime(since)) if since else ""))


def _project(folder: str) -> Path:
    return project_of(Path(folder))
