"""What to start, and how it ended."""

from typing import Protocol, final

import attrs


class FarSide(Protocol):
    """The part of a command that runs beyond our signals: in a container or on another machine."""

    def check(self) -> None:
        """Raise `RuntimeFailure` if the command could not start there."""
        ...

    def signal_argv(self, number: int) -> tuple[str, ...]:
        """A local command that sends the far process this signal."""
        ...

    def status(self, local_status: int) -> int:
        """The far process's status, given that of its local client. May raise `RuntimeFailure`."""
        ...


@final
@attrs.frozen
class Invocation:
    """A local program to start, as a runtime has worked it out."""

    argv: tuple[str, ...]
    cwd: str | None = None
    far_side: FarSide | None = None


@final
@attrs.frozen
class ExitStatus:
    """How a process ended: exactly one of the two is set."""

    code: int | None = None
    signal: int | None = None

    @staticmethod
    def of(status: int) -> "ExitStatus":
        """From a status that is -N for signal N."""
        return ExitStatus(code=status) if status >= 0 else ExitStatus(signal=-status)

    @property
    def shell_code(self) -> int:
        """As a shell reports it: 128+N for signal N."""
        return 128 + self.signal if self.signal else self.code or 0
