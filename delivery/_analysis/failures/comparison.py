"""Which failures are gone since an earlier run of the same command, and which are new.

A failure that is missing is gone only if its test has run again. So nothing is said where there is reason to doubt
that: fewer tests have run, something has newly stopped the run, or a whole file has fallen silent while another has
begun to fail, as when a build stops at its first error.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence

from ...._base.quick_typing import NamedTuple
from .causes import wording
from .failure import Failure
from .inventory import Inventory
from .shapes import PHASE, is_a_test_file

_VARYING = rf"{PHASE}|^(?:Failure|Error):|(?<=\w):[0-9]+(?::[0-9]+)?\b|(?<= line )[0-9]+|(?<= @ )[0-9]+"
"""The parts of a title that say how or at which line its test has failed."""

_Inventories = Sequence[Inventory]
"""Those of one run, one for each stream."""


class Comparison(NamedTuple):
    gone: int
    new: list[Failure]
    """Those that the earlier run has not reported."""


def compare(earlier: _Inventories, later: _Inventories, has_earlier_passed: bool) -> Comparison | None:
    """`None` unless that can be told for certain."""
    # A run that has passed may have logged errors. But a pipeline hides the status, so a failed test always counts.
    before = [each for each in _failures(earlier) if each.report.name or not has_earlier_passed]
    counted = [each for each in (*(earlier if before else ()), *later) if each.failures]
    if not (before or has_earlier_passed) or any(each.certainty != "exact" for each in counted):
        return None
    gone, new = _unpaired(before, _failures(later), lambda failure: (failure.file, _identity(failure)))
    gone, new = _unpaired(gone, new, _looser_identity(gone, new))
    return None if gone and _may_not_have_run(gone, new, earlier, later) else Comparison(len(gone), new)


def _failures(run: _Inventories) -> list[Failure]:
    return [failure for inventory in run for failure in inventory.failures]


def _identity(failure: Failure) -> str:
    """What stays the same from run to run. A diagnostic's line moves, and a test's message may vary."""
    report = failure.report
    if not report.name:
        return wording(failure)
    return re.sub(_VARYING, "", report.name if report.body else report.name.partition(" - ")[0])


def _looser_identity(*sides: Sequence[Failure]) -> Callable[[Failure], Hashable]:
    """For failing in another way. That changes a diagnostic's message, and a test's file if it is only guessed."""
    guessed = {_identity(each) for side in sides for each in side if each.report.name and not is_a_test_file(each.file)}

    def identity(failure: Failure) -> Hashable:
        if not failure.report.name:
            return (failure.file, failure.place) if failure.place else failure
        return _identity(failure) if _identity(failure) in guessed else failure

    return identity


def _unpaired(
    before: Sequence[Failure], now: Sequence[Failure], key: Callable[[Failure], Hashable]
) -> tuple[list[Failure], list[Failure]]:
    """Of each side, the failures that have no partner with the same key."""
    waiting: dict[Hashable, list[Failure]] = defaultdict(list)
    for failure in before:
        waiting[key(failure)].append(failure)
    new: list[Failure] = []
    for failure in now:
        if partners := waiting[key(failure)]:
            partners.pop()
        else:
            new.append(failure)
    return [failure for left in waiting.values() for failure in left], new


def _may_not_have_run(
    gone: Sequence[Failure], new: Sequence[Failure], earlier: _Inventories, later: _Inventories
) -> bool:
    if any(inventory.crashes for inventory in later) or any(failure.ends_early for failure in new):
        return True
    if any(failure.report.name for failure in gone):
        run_before, run_now = (sum(each.stated.tests_run for each in run) for run in (earlier, later))
        if run_now < run_before:
            return True
        if run_now == run_before > 0:
            return False
    files_before, files_now = ({failure.file for failure in _failures(run)} for run in (earlier, later))
    return bool(files_before - files_now and files_now - files_before)
