"""One call of a command: what it is given, and the evidence of how a read has ended."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import BinaryIO, NamedTuple, final

import attrs

from ..delivery._values.budget import Budget
from ..delivery._values.channel import Channel
from ..delivery._values.progress import Progress
from ..delivery._views.style import Style
from ..scopes._cancellation import Cancellation, ProcessScope
from ..scopes._retained import Retained


@final
@attrs.frozen(kw_only=True)
class Request:
    """What the caller gave and what the host chose. Services never come this way."""

    args: tuple[str, ...]
    """Exactly what followed the command's name."""
    stdin: BinaryIO
    """A real file that a child can inherit; empty when the caller gave none."""
    cwd: Path = attrs.field(factory=Path.cwd)
    """The caller's folder, which need not be this process's."""
    env: Mapping[str, str] = attrs.field(default=os.environ, repr=False)
    """The caller's whole environment."""
    scope: Retained = attrs.field(factory=Retained.user)
    """Whose records the command may touch."""
    process_scope: ProcessScope = ProcessScope.STANDALONE_PROCESS
    """Which processes a timeout or cancellation may end."""
    _budget: Budget = attrs.field(factory=Budget, alias="budget")
    cancellation: Cancellation = attrs.field(factory=Cancellation)
    """Says when to stop. Long work should poll it."""
    progress: Progress = attrs.field(factory=Progress)
    """Takes live output."""
    style: Style = attrs.field(factory=Style)
    """How the owner's rules want this call's output to be excerpted."""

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
