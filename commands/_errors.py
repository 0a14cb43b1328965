"""Errors that several built-in commands raise."""

from ..scopes import Cancellation, OffcutError


class TimedOut(OffcutError):
    """The command saw that its time was up, and stopped."""

    exit_code = 124
    failure_class = "timeout"


def stop_if_due(cancellation: Cancellation, message: str) -> None:
    """Raise `Cancelled` if the command is cancelled, or `TimedOut` with `message` if its time is up."""
    if cancellation.should_stop():
        cancellation.raise_if_cancelled()
        raise TimedOut(message)
