"""Errors that the host reports as one line, without a traceback."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable


class OffcutError(Exception):
    """The base of all our errors. The message names the cause and, where there is one, the way out."""

    exit_code = 1
    failure_class = "error"


class UsageError(OffcutError):
    """The caller's arguments are wrong."""

    exit_code = 2
    failure_class = "usage"


class SpawnError(OffcutError):
    """The program did not start. The status is a shell's: 127 if it is missing, otherwise 126."""

    failure_class = "spawn"

    def __init__(self, program: str, cause: OSError) -> None:
        missing = isinstance(cause, FileNotFoundError)
        super().__init__(f"{program}: {'command not found' if missing else cause.strerror}")
        self.exit_code = 127 if missing else 126


class RuntimeFailure(OffcutError):
    """The place where a command should run failed, so there is no status of the command's own."""

    exit_code = 125
    failure_class = "runtime"


class TimedOut(OffcutError):
    """The time that the caller allowed ran out before the command had an answer."""

    exit_code = 124
    failure_class = "timeout"


class Unsupported(OffcutError):
    """An implementation was asked for something that it cannot do."""

    failure_class = "unsupported"

    def __init__(self, implementation: str, operation: str, reason: str) -> None:
        super().__init__(f"{implementation} cannot {operation}: {reason}")
        self.implementation = implementation
        self.operation = operation
        self.reason = reason


class Cancelled(BaseException):
    """The request was cancelled. Like `KeyboardInterrupt`, it passes through `except Exception`."""


class CatalogError(OffcutError):
    """Modules that cannot be used as they are. `faults` lists everything that is wrong."""

    failure_class = "module"

    def __init__(self, faults: Iterable[str]) -> None:
        self.faults = tuple(faults)
        super().__init__("; ".join(self.faults))


class Message(str):
    """An error's message that names a flag or a command, with a second wording for a reader who has no shell."""

    without_a_shell: str


def message(*parts: str | tuple[str, str]) -> Message:
    """Join these parts. A pair has the words for a reader with a shell, and those for one without."""
    pairs = [(part, part) if isinstance(part, str) else part for part in parts]
    joined = Message("".join(for_a_shell for for_a_shell, _ in pairs))
    joined.without_a_shell = "".join(otherwise for _, otherwise in pairs)
    return joined


def option(name: str) -> tuple[str, str]:
    """The part of a `message` that names an option: as a flag, and as a tool's field."""
    return f"--{name.replace('_', '-')}", name


def shell_advice(text: str) -> tuple[str, str]:
    """The part of a `message` that only a reader with a shell can follow."""
    return text, ""
