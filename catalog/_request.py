"""One call of a command."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import BinaryIO, final

import attrs

from ..delivery import Budget, Progress
from ..scopes import Cancellation, ProcessScope, Retained


@final
@attrs.frozen(kw_only=True)
class Request:
    """What the caller gave and what the host chose. Services never come this way."""

    args: tuple[str, ...]
    """Exactly what followed the command's name."""
    stdin: BinaryIO
    """A real file that a child can inherit; empty when the caller gave none."""
    cwd: Path = attrs.field(factory=Path.cwd)
    env: Mapping[str, str] = attrs.field(default=os.environ, repr=False)
    scope: Retained = attrs.field(factory=Retained.user)
    process_scope: ProcessScope = ProcessScope.STANDALONE_PROCESS
    _budget: Budget = attrs.field(factory=Budget, alias="budget")
    cancellation: Cancellation = attrs.field(factory=Cancellation)
    progress: Progress = attrs.field(factory=Progress)

    @property
    def budget(self) -> Budget:
        """What the result may take: the caller's budget, less any progress that was shown on it."""
        return self.progress.remaining(self._budget)

    @property
    def deadline(self) -> float | None:
        """When time is up, on the `time.monotonic` clock."""
        return self.cancellation.deadline
