"""Which failures are new, gone and unchanged between two runs. No I/O."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from ...delivery import FoundFailure, escape_controls, to_bytes
from .likeness import loose_keys

_MOST_CAUSES = 20
_MOST_NAMES = 3
_NAME_WIDTH = 100
_MESSAGE_WIDTH = 200


def failure_rows(new: Sequence[FoundFailure], old: Sequence[FoundFailure]) -> list[str]:
    """The counts, and then a row for each cause. A test that now fails in another way is both new and gone."""
    if not new and not old:
        return []
    added, unchanged = _split_by(new, old)
    gone, _ = _split_by(old, new)
    counts = f"failures: {len(added)} new, {len(gone)} gone, {len(unchanged)} unchanged\n"
    return [counts, *_rows("new", added), *_rows("gone", gone), *_rows("unchanged", unchanged)]


def _split_by(
    failures: Sequence[FoundFailure], others: Sequence[FoundFailure]
) -> tuple[list[FoundFailure], list[FoundFailure]]:
    """Those that have no partner among the others, and those that have one."""
    partners = Counter(_identities(others))
    alone: list[FoundFailure] = []
    paired: list[FoundFailure] = []
    for failure, identity in zip(failures, _identities(failures), strict=True):
        partners[identity] -= 1
        (paired if partners[identity] >= 0 else alone).append(failure)
    return alone, paired


def _identities(failures: Sequence[FoundFailure]) -> list[tuple[bytes, str]]:
    """A test's title may hold the time that it took."""
    names = loose_keys([to_bytes(failure.name.partition(" - ")[0]) for failure in failures])
    return [(name, failure.cause) for name, failure in zip(names, failures, strict=True)]


def _rows(state: str, failures: Sequence[FoundFailure]) -> Iterator[str]:
    causes: dict[str, list[FoundFailure]] = defaultdict(list)
    for failure in failures:
        causes[failure.cause].append(failure)
    for first, *others in list(causes.values())[:_MOST_CAUSES]:
        names = dict.fromkeys(each.name[:_NAME_WIDTH] for each in (first, *others) if each.name not in first.message)
        where = ", ".join(list(names)[:_MOST_NAMES]) + (", ..." if len(names) > _MOST_NAMES else "")
        count = f" ({len(others) + 1})" if others else ""
        yield escape_controls(f"  {state}{count}: {where}{where and ': '}{first.message[:_MESSAGE_WIDTH]}") + "\n"
    if len(causes) > _MOST_CAUSES:
        yield f"  [... {len(causes) - _MOST_CAUSES} more causes are {state}]\n"
