"""The account as text and as data. No I/O."""

from __future__ import annotations

from collections.abc import Sequence

from ...delivery import Output, plural
from .summary import Episode, Suggestion, Totals, day_of, suggestions, totals_by

_MOST_ROWS, _MOST_DAYS, _MOST_SUGGESTIONS = 12, 14, 3
_BAR_WIDTH = 30
_HEADINGS = ("calls", "excerpts", "produced", "baseline", "delivered", "read back", "saved", "read", "rerun")
_METHOD = """\
Tokens are estimates. The baseline is what the client would have delivered without Offcut.
Saved is the baseline, less what was delivered and read back. Read and rerun are shares of the excerpts.
"""


def report(episodes: Sequence[Episode], title: str) -> Output:
    total = Totals.of("all", episodes)
    commands, kinds = totals_by(lambda entry: entry.name, episodes), totals_by(lambda entry: entry.kind, episodes)
    days, advice = sorted(totals_by(day_of, episodes)), suggestions(episodes)[:_MOST_SUGGESTIONS]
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
        shown.append(Totals(f"{len(others)} more", *map(sum, zip(*(each[1:] for each in others), strict=True))))
    sections = [
        _headline(title, total),
        _tables(shown, total, kinds),
        _chart(days[-_MOST_DAYS:]),
        _advice(advice),
        _METHOD,
    ]
    return Output("\n".join(filter(None, sections)), data=data)


def _headline(title: str, total: Totals) -> str:
    outcome = f"{total.saved:,} tokens saved" if total.saved >= 0 else f"{-total.saved:,} tokens lost"
    share = f", {abs(total.saved) / total.baseline:.0%} of the baseline" if total.baseline else ""
    return f"{title}: {plural(total.calls, 'call')}, {outcome}{share}.\n"


def _tables(commands: Sequence[Totals], total: Totals, kinds: Sequence[Totals]) -> str:
    rows = [("command", *_HEADINGS), *map(_cells, (*commands, total)), (), ("kind", *_HEADINGS), *map(_cells, kinds)]
    widths = [max(map(len, column)) for column in zip(*filter(None, rows), strict=True)]

    def line(row: Sequence[str]) -> str:
        numbers = (cell.rjust(width) for cell, width in zip(row[1:], widths[1:], strict=True))
        return "  ".join([row[0].ljust(widths[0]), *numbers])

    return "".join(f"{line(row) if row else ''}\n" for row in rows)


def _cells(totals: Totals) -> tuple[str, ...]:
    counts = (totals.calls, totals.excerpts, totals.produced, totals.baseline, totals.delivered, totals.read_back)
    shares = (
        f"{count / totals.excerpts:.0%}" if totals.excerpts else "-" for count in (totals.followed_up, totals.rerun)
    )
    return totals.name, *(f"{count:,}" for count in (*counts, totals.saved)), *shares


def _chart(days: Sequence[Totals]) -> str:
    """A loss lies to the left of the axis."""
    gain, loss = max(0, *(day.saved for day in days)), max(0, *(-day.saved for day in days))
    scale = _BAR_WIDTH / max(1, gain + loss)
    width = max(len(f"{day.saved:,}") for day in days)

    def line(day: Totals) -> str:
        left, right = "-" * round(-day.saved * scale), "#" * round(day.saved * scale)
        return f"{day.name}  {day.saved:>{width},}  {left:>{round(loss * scale)}}|{right}\n"

    return "Saved by day\n" + "".join(map(line, days))


def _advice(advice: Sequence[Suggestion]) -> str:
    rules = (
        f"[[rules]]  # {each.reason}; about {each.tokens:,} tokens are at stake\n"
        f'match = "{each.name} *"\n{each.setting}\n'
        for each in advice
    )
    return "Rules that would help most, for a settings file\n" + "".join(rules) if advice else ""


def _as_data(totals: Totals) -> dict[str, object]:
    return {
        "name": totals.name,
        "calls": totals.calls,
        "excerpts": totals.excerpts,
        "producedTokens": totals.produced,
        "baselineTokens": totals.baseline,
        "deliveredTokens": totals.delivered,
        "readBackTokens": totals.read_back,
        "savedTokens": totals.saved,
        "followedUp": totals.followed_up,
        "rerun": totals.rerun,
    }
