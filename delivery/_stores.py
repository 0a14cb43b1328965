"""The store as modules see it: its records, and the two ways to add one.

What writes is imported when it is first used, so that reading loads no writer.
"""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, final

from ..scopes import Retained, Stream
from ._budget import Budget
from ._output import OmittedOutput
from ._progress import Progress
from ._store.files import FileShelf, claude_codes_temporary_folder, default_roots
from ._store.limits import Limits
from ._store.manifest import Origin
from ._store.records import Records
from ._store.roots import Roots
from ._views.style import Style

if TYPE_CHECKING:
    from ._capture.capture import Capture


class Store(Records):
    """The base of `FileStore` and `MemoryStore`, which differ only in where the bytes are.

    Each method takes the scope whose records it may touch.
    """

    def capture(
        self,
        scope: Retained,
        budget: Budget,
        *,
        command: str = "",
        cwd: str | os.PathLike[str] = "",
        progress: Progress | None = None,
        style: Style | None = None,
        description: OmittedOutput | None = None,
    ) -> Capture:
        """Begin a capture. `description` gives it the kinds, `source_row` and `max_tokens` of a payload."""
        from ._capture.capture import Capture

        origin = Origin(command, os.fspath(cwd))
        return Capture(self.roots, scope, origin, budget, progress=progress, style=style, description=description)

    def follow(self, scope: Retained, pipes: Mapping[int, Stream], *, command: str, cwd: str | os.PathLike[str]) -> str:
        """Keep storing what comes out of these pipes, for as long as it comes, and return the reference.

        It takes the descriptors over. They are drained even when this raises `StoreError`.
        """
        from ._store.drainer import start_drainer

        return start_drainer(self.roots, scope, Origin(command, os.fspath(cwd)), dict(pipes))


@final
class FileStore(Store):
    """Plain files under `root`, or under the usual roots. Limits default to those in the environment.

    With `buffer_bytes`, a capture scans less than its usual 2 MiB in memory.
    """

    def __init__(
        self,
        root: str | os.PathLike[str] | None = None,
        *,
        limits: Limits | None = None,
        clock: Callable[[], float] = time.time,
        buffer_bytes: int = 0,
    ) -> None:
        shelves = default_roots(os.environ) if root is None else [FileShelf(os.fspath(root))]
        super().__init__(Roots(shelves, lambda: limits or Limits.from_environment(os.environ), clock, buffer_bytes))

    @staticmethod
    def claude_code_folder(env: Mapping[str, str]) -> str:
        """The temporary folder that Claude Code's sandbox leaves writable, in which the last usual root lies."""
        return claude_codes_temporary_folder(env)


@final
class MemoryStore(Store):
    """Records that last as long as this object. It keeps 256 MiB unless `limits` say otherwise."""

    def __init__(
        self, *, limits: Limits | None = None, clock: Callable[[], float] = time.time, buffer_bytes: int = 0
    ) -> None:
        from ._store.memory import MemoryShelf

        super().__init__(
            Roots([MemoryShelf(clock)], lambda: limits or Limits(64 << 20, 256 << 20), clock, buffer_bytes)
        )
