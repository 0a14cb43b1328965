"""Who reads a command's output at a shell, and so what it may hold and when it is written."""

from __future__ import annotations

import os

from ...delivery import Budget, Channel, Progress
from ...scopes import Caller
from .._core.installation import own_name
from .._core.options import HostOptions
from .._surroundings import WRAPPER_VARIABLE, is_watched


def channel_for(options: HostOptions, caller: Caller) -> Channel:
    channel = (Channel.for_json() if options.json else Channel())._replace(program=own_name())
    if options.raw:
        return channel._replace(raw=True)
    pipe, *limits = os.environ.get(WRAPPER_VARIABLE, "").split() or [""]
    if len(limits) != 2 or not all(limit.isdecimal() for limit in limits):
        return channel
    # Inside a wrapped command, output goes either straight to the model or into the command's own pipe or file.
    if pipe == caller.stdout_identity:
        return channel._replace(max_tokens=int(limits[0]), max_bytes=int(limits[1]))
    return channel._replace(raw=not options.json)


def progress_for(options: HostOptions, caller: Caller, budget: Budget) -> Progress:
    if options.json:
        return Progress()
    if budget.raw:
        return Progress(caller.write)
    at_a_terminal = is_watched() and not budget.channel.success_bytes
    return Progress.live(caller.write_if_read, budget, caller.started, at_a_terminal=at_a_terminal)
