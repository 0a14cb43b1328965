"""Errors that several built-in commands raise."""

from ..scopes import OffcutError


class TimedOut(OffcutError):
    """The command saw that its time was up, and stopped."""

    exit_code = 124
    failure_class = "timeout"
