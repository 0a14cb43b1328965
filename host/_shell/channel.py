"""Who reads a command's output at a shell, and so what it may hold and when it is written."""

from __future__ import annotations

import os

from ...delivery import Budget, Channel, Progress
from ...scopes import Caller
from .._core.installation import own_name
from .._core.options import HostOptions
from .._surroundings import WRAPPER_VARIABLE, is_watched, is_wrapped
from .redirection import is_a_pipe, is_redirected


def channel_for(options: HostOptions, caller: Caller, is_elsewhere: bool) -> Channel:
    """`is_elsewhere` says that the shell has sent stdout to a file or a program."""
    channel = (Channel.for_json() if options.json else Channel())._replace(program=own_name())
    if options.raw:
        return channel._replace(raw=True)
    if is_elsewhere and not options.json and options.max_tokens is None:
        return channel._replace(raw=True, masks_stderr=not is_wrapped() and not caller.merged and not is_redirected(2))
    pipe, *limits = os.environ.get(WRAPPER_VARIABLE, "").split() or [""]
    if pipe == caller.stdout_identity and len(limits) == 2 and all(limit.isdecimal() for limit in limits):
        return channel._replace(max_tokens=int(limits[0]), max_bytes=int(limits[1]))
    return channel


def is_saved(is_elsewhere: bool) -> bool:
    """Whether an answer with a budget stays unmasked. Where no wrapper masks, a pipe may lead on to the model."""
    return is_elsewhere and (is_wrapped() or not is_a_pipe(1))


def progress_for(options: HostOptions, caller: Caller, budget: Budget) -> Progress:
    if options.json:
        return Progress()
    if budget.raw:
        return Progress(caller.write)
    at_a_terminal = is_watched() and not budget.channel.success_bytes
    return Progress.live(caller.write_if_read, budget, caller.started, at_a_terminal=at_a_terminal)
