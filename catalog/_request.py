"""One call of a command: what it is given, and the evidence of how a read has ended."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, BinaryIO, final

from .._base.frozen import Frozen, field
from .._base.quick_typing import NamedTuple
from ..delivery._values.budget import Budget
from ..delivery._values.channel import Channel
from ..delivery._values.progress import Progress
from ..delivery._views.style import Style
from ..scopes._cancellation import Cancellation, ProcessScope
from ..scopes._retained import Retained

if TYPE_CHECKING:
    from pathlib import Path


@final
class Request(Frozen):
    """What the caller gave and what the host chose. Services never come this way."""

    args: tuple[str, ...] = field(kw_only=True)
    """Exactly what followed the command's name."""
    stdin: BinaryIO = field(kw_only=True)
    """A real file that a child can inherit; empty when the caller gave none."""
    _cwd: str | os.PathLike[str] = field(factory=lambda _: os.getcwd(), kw_only=True, alias="cwd")
    env: Mapping[str, str] = field(default=os.environ, kw_only=True, repr=False)
    """The caller's whole environment."""
    scope: Retained = field(factory=lambda _: Retained.user(), kw_only=True)
    """Whose records the command may touch."""
    process_scope: ProcessScope = field(default=ProcessScope.STANDALONE_PROCESS, kw_only=True)
    """Which processes a timeout or cancellation may end."""
    _budget: Budget = field(factory=lambda _: Budget(), kw_only=True, alias="budget")
    cancellation: Cancellation = field(factory=lambda _: Cancellation(), kw_only=True)
    """Says when to stop. Long work should poll it."""
    progress: Progress = field(factory=lambda _: Progress(), kw_only=True)
    """Takes live output."""
    style: Style = field(factory=lambda _: Style(), kw_only=True)
    """How the owner's rules want this call's output to be excerpted."""

    @property
    def cwd(self) -> Path:
        """The caller's folder, which need not be this process's."""
        from pathlib import Path  # Not at the top: `read` has no use for it.

        return Path(self._cwd)

    @property
    def budget(self) -> Budget:
        """What the result may take: the caller's budget, less any progress that was shown on it."""
        return self.progress.remaining(self._budget)

    @property
    def channel(self) -> Channel:
        """The way by which the result will reach its reader."""
        return self._budget.channel

    @property
    def deadline(self) -> float | None:
        """When time is up, on the `time.monotonic` clock."""
        return self.cancellation.deadline


@final
class ReadObservation(NamedTuple):
    """How a call of an `observe_read` command ended, for hosts that must know what their agent has seen.

    It holds no content: neither arguments nor output.
    """

    command: str
    duration: float
    """In seconds."""
    exit_code: int
    failure_class: str
    complete: bool
    """Whether all that the command had to say was delivered."""
