"""What a host tells its owner of each call."""

from typing import NamedTuple, final

from ...catalog import ReadObservation
from ...delivery import Budget, Reference, Result
from ...scopes import Retained


@final
class CallCompleted(NamedTuple):
    """How a call ended. There is exactly one for each call, also one that was refused, failed or was cancelled.

    Read it by its fields' names, since it may gain more.
    """

    command: str
    """The name of the catalog's command, or of another tool whose result was fitted."""
    args: tuple[str, ...]
    """The command's own words, unmasked. A call that was refused before they were read has none."""
    scope: Retained
    budget: Budget
    result: Result
    """What the reader was given. After a cancellation it has no text, and its `failure_class` is `cancelled`."""
    duration: float
    """In seconds."""
    subject: str = ""
    """What rules are matched against, unmasked: the shell text that was run, or else the name and the arguments."""
    stands_in: bool = False
    """Whether the output is that of another tool, or was given to `fit`, and no command of the catalog made it."""
    kind: str = ""
    """What the stored output looks like, such as `log` or `hits`; empty if nothing was stored."""
    produced_bytes: int = 0
    """The size of the output before it was shortened."""
    produced_tokens: int = 0
    """The same, judged by its beginning and its end."""
    delivered_bytes: int = 0
    """The size of all that the reader was given, status lines included."""
    delivered_tokens: int = 0

    @property
    def exit_code(self) -> int:
        """The status of the result."""
        return self.result.exit_code

    @property
    def failure_class(self) -> str:
        """That of the result; empty if the command ran to its end, whatever its status."""
        return self.result.failure_class

    @property
    def references(self) -> tuple[Reference, ...]:
        """What was stored."""
        return self.result.references


def observation_of(event: CallCompleted) -> ReadObservation:
    result = event.result
    complete = result.complete and not result.failure_class
    return ReadObservation(event.command, event.duration, result.exit_code, result.failure_class, complete)
