"""The budget of a call whose commands the owner's rules treat differently, once it is known what each has printed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from ..._base.constants import BYTES_PER_TOKEN, MIN_TOKENS
from ..._base.frozen import evolve
from ..._base.shell_programs import reads_a_file
from ..._base.shell_text import commands_in
from ..._base.text import to_text
from .._values.budget import Budget
from .._views.style import SampledSegment


def ruled_budget(segments: Sequence[SampledSegment], calls: Budget) -> Budget:
    """The loosest of the segments' budgets if each holds for the output that it is meant for, and else their sum.

    `calls` is the call's own, which is given back if the rules come to the same.
    """
    groups: dict[tuple[int, int], list[SampledSegment]] = defaultdict(list)
    budgets: dict[tuple[int, int], Budget] = {}
    for each in segments:
        if each.budget and not each.segment.is_a_heading:
            budgets[limits := (each.budget.tokens, each.budget.bytes)] = each.budget
            groups[limits].append(each)
    if budgets.keys() <= {(calls.tokens, calls.bytes)}:
        return calls
    loosest = budgets[max(budgets)]
    channel = calls.channel._replace(client=loosest.channel.client)
    ruled = evolve(loosest, channel=channel, has_archive=calls.has_archive)
    used = {limits: _tokens_of(group, calls, BYTES_PER_TOKEN * limits[0]) for limits, group in groups.items()}
    if len(budgets) == 1 or all(used[limits] <= limits[0] for limits in budgets if limits != max(budgets)):
        return ruled
    return ruled.at_most(max(MIN_TOKENS, sum(min(tokens, limits[0]) for limits, tokens in used.items())))


def with_room_for_reads(segments: Sequence[SampledSegment], budget: Budget, has_failed: bool) -> Budget:
    """A wrapper's excerpt is smaller than what its client passes. Files that were asked for may use the difference."""
    client = budget.channel.client
    most_bytes = client.failure_bytes if has_failed else client.success_bytes
    size = sum(each.segment.size for each in segments if reads_a_file(commands_in(each.segment.command)))
    if len(segments) < 2 or not size or most_bytes <= budget.bytes or size > most_bytes - budget.bytes // 4:
        return budget
    return evolve(budget, bytes=min(most_bytes, budget.bytes + size))


def _tokens_of(segments: Sequence[SampledSegment], budget: Budget, most_bytes: int) -> int:
    """Past `most_bytes`, it is enough to know that they are many."""
    if (size := sum(each.segment.size for each in segments)) > most_bytes:
        return size
    stretches = (stretch for each in segments for sample in each.samples.values() for stretch in sample.stretches)
    return budget.meter(to_text(b"".join(stretch.data for stretch in stretches)))
