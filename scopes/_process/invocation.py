"""The values of the process layer: what to start, and how it has ended."""

import signal
from collections.abc import Callable
from typing import final

from ..._base.frozen import Frozen
from ..._base.quick_typing import NamedTuple


@final
class FarSide(NamedTuple):
    """The part of a command that runs beyond our signals: in a sandbox, a container or on another machine."""

    check: Callable[[], object]
    """Raises `RuntimeFailure` if the command could not start there."""
    signal_argv: Callable[[int], tuple[str, ...]]
    """A local command that sends the far process this signal."""
    confirm: Callable[[int], None] = lambda status: None
    """Raises `RuntimeFailure` if this status of the local client is not the command's own."""

    def status(self, local: int) -> int:
        """A far side reports signal N as 128+N, so a command that exits with such a status reads as killed."""
        self.confirm(local)
        return 128 - local if 128 < local < 128 + signal.NSIG else local


@final
class Invocation(Frozen):
    """A local program to start, as a runtime has worked it out."""

    argv: tuple[str, ...]
    cwd: str | None = None
    far_side: FarSide | None = None


@final
class ExitStatus(Frozen):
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


def signed_status(status: ExitStatus) -> int:
    """The inverse of `ExitStatus.of`: -N for signal N."""
    return -status.signal if status.signal else status.shell_code
