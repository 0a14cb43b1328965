"""What a host tells its owner of each call."""

from typing import NamedTuple, final

from ...catalog import ReadObservation
from ...delivery import Budget, Result
from ...scopes import Retained


@final
class CallCompleted(NamedTuple):
    """How a call ended. There is exactly one for each call, also one that was refused, failed or was cancelled."""

    command: str
    args: tuple[str, ...]
    """The command's own words. A call that was refused before they were read has none."""
    scope: Retained
    budget: Budget
    result: Result
    """What the reader was given. After a cancellation it has no text, and its `failure_class` is `cancelled`."""
    duration: float
    """In seconds."""


def observation_of(event: CallCompleted) -> ReadObservation:
    result = event.result
    complete = result.complete and not result.failure_class
    return ReadObservation(event.command, event.duration, result.exit_code, result.failure_class, complete)
