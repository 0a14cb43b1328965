"""Secret check and accounting on the fast path. A leaf, unless the output shows signs of a secret."""

from __future__ import annotations

import os

from ...delivery._store.root_folder import RootFolder
from .._account.entries import note_whole
from .._settings.masking import has_a_secret, masks
from .._surroundings import is_under_an_agent, is_watched

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from ..._base.text import Stream
    from .._settings.settings import Settings


class ShortCall:
    """Make it while the command runs, so that the two overlap."""

    def __init__(self, command: Sequence[str] | str, settings: Settings | None, is_wrapped: bool) -> None:
        self._command = command
        self._settings = settings
        self._is_noted = (not settings or settings.keep_account) and not is_watched()
        # The ordinary path finishes what an earlier call has left.
        self._is_owing = bool(settings and settings.archive) and any(
            root.owes_an_archive() for root in RootFolder.usual(os.environ)
        )
        self._masks = masks(settings, for_a_model=is_wrapped or is_under_an_agent())

    def admit(self, output: Sequence[tuple[Stream, bytes]], status: int, made_by: str) -> bool:
        """Whether this output may pass as it is. If so, it is noted under the command that has made most of it."""
        if self._is_owing:
            return False
        streams = [b"".join(data for name, data in output if name == stream) for stream in ("stdout", "stderr")]
        texts = (data.decode(errors="surrogateescape") for data in streams)
        if self._masks and any(has_a_secret(text, self._settings) for text in texts):
            return False
        if self._is_noted:
            note_whole(self._command, status, sum(map(len, streams)), made_by)
        return True
