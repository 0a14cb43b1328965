"""What the launcher owes a call that it answers alone: a look for secrets, and a line in the account.

A leaf, unless secrets are masked.
"""

from __future__ import annotations

import os

from ...scopes import RootFolder
from .._account.entries import note_whole
from .._surroundings import is_watched

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from ...scopes import Stream
    from .._settings.settings import Settings


class ShortCall:
    """Make it while the command runs, so that the two overlap."""

    def __init__(self, command: Sequence[str] | str, settings: Settings | None) -> None:
        self._command = command
        self._is_noted = (not settings or settings.keep_account) and not is_watched()
        # The ordinary path finishes what an earlier call has left.
        self._is_owing = bool(settings and settings.archive) and any(
            root.owes_an_archive() for root in RootFolder.usual(os.environ)
        )
        self._search = None
        if settings and settings.mask_secrets:
            from .._settings.masking import SecretSearch

            self._search = SecretSearch(settings)

    def admit(self, output: Sequence[tuple[Stream, bytes]], status: int) -> bool:
        """Whether this output may pass as it is. If so, it is noted."""
        if self._is_owing:
            return False
        streams = [b"".join(data for name, data in output if name == stream) for stream in ("stdout", "stderr")]
        if self._search and any(self._search.may_find(data.decode(errors="surrogateescape")) for data in streams):
            return False
        if self._is_noted:
            note_whole(self._command, status, sum(map(len, streams)))
        return True
