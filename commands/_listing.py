"""The rows of `list`, and the same records as data."""

import itertools
import re
import time
from collections.abc import Iterator, Sequence

import attrs
import orjson

from ..delivery import Output, Page, Passage, Record, Remark, escape_controls

_COMMAND_WIDTH = 70
_CUT_WORD = r"\S*(?=\.\.\. #[0-9a-f]{8}\Z)"
"""The store keeps only the beginning of a long command, and a line filter cannot judge a part of a word."""


def listing(
    records: Iterator[Record], page: Page, warnings: Sequence[Remark], with_folder: bool, counts: bool
) -> Output:
    """Of as many as fit. Storing the rest of a listing would make every listing longer.

    It says how many are left out only if it `counts`, since that means opening them all.
    """
    budget = page.budget
    rows: list[str] = []
    members: list[dict[str, object]] = []
    costs: list[float] = []
    for record in records:
        command = page.passage(re.sub(_CUT_WORD, "", record.command)).text  # Filtered before it is cut.
        rows.append(page.passage(_row(record, command, with_folder)).text)
        members.append(_as_data(record, command))
        as_json = orjson.dumps({"records": members[-1:]}).decode() if budget.channel.carries_data else ""
        costs.append(budget.cost(rows[-1]) + budget.cost(as_json) + (costs[-1] if costs else 0))
        if costs[-1] > budget.tokens:
            break
    count = total = len(rows) + len(list(itertools.islice(records, None if counts else 1)))
    is_whole = (
        not warnings
        and len(rows) == total
        and (costs[-1] <= budget.room() if budget.channel.carries_data else budget.passes("".join(rows), "", 0))
    )
    if not is_whole:
        room = page.reserve(*warnings, _older(total))
        count = len(list(itertools.takewhile(lambda cost: cost <= room, costs)))
        page.remark(*warnings, *([_older(total - count if counts else 0)] if count < total else []))
    page.write(Passage("".join(rows[:count])))
    return attrs.evolve(page.output(), data={"records": members[:count]})


def size_of(count: float) -> str:
    if count < 1000:
        return f"{count:.0f} B"
    for unit in ("kB", "MB"):
        if (count := count / 1000) < 1000:
            return f"{count:.1f} {unit}"
    return f"{count / 1000:.1f} GB"


def _older(count: int) -> Remark:
    """0 is an unknown number."""
    older = f"{count} older" if count else "older"
    return Remark(f"{older} records not shown; raise --max-tokens", label=older)


def _row(record: Record, command: str, with_folder: bool) -> str:
    state = record.state
    if state == "sealed":
        state = "done" if record.exit_code is None else f"exit {record.exit_code}"
        state = "change" if record.change_selection else state
    made_by = escape_controls(" ".join(command.split()))
    if len(made_by) > _COMMAND_WIDTH:
        made_by = made_by[: _COMMAND_WIDTH - 3] + "..."
    when = time.strftime("%m-%d %H:%M", time.localtime(record.created))
    shown = "-" if (size := _shown_bytes(record)) is None else size_of(size)
    sizes = f"{shown:>8} shown {size_of(record.size):>8} stored"
    folder = f"  (in {escape_controls(record.cwd)})" if with_folder else ""
    return f"{record.reference}  {when}  {state:<11} {sizes}  {made_by}{folder}\n"


def _as_data(record: Record, command: str) -> dict[str, object]:
    return {
        "id": record.reference,
        "command": command,
        "cwd": record.cwd,
        "created": int(record.created),
        "state": record.state,
        "exitCode": record.exit_code,
        "shownBytes": _shown_bytes(record),
        "storedBytes": record.size,
    }


def _shown_bytes(record: Record) -> int | None:
    return None if record.answer is None else sum(len(data) for _, data in record.answer)
