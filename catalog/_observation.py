"""Evidence of how a read ended, for hosts that must know what their agent has seen."""

from typing import NamedTuple, final


@final
class ReadObservation(NamedTuple):
    """How a call of an `observe_read` command ended. It holds no content: neither arguments nor output."""

    command: str
    duration: float
    """In seconds."""
    exit_code: int
    failure_class: str
    complete: bool
    """Whether all that the command had to say was delivered."""
