"""`Tracker`, through which other commands record changes. It imports the rest late, since most runs track nothing."""

from collections.abc import Callable
from pathlib import Path
from typing import final

from ..._base.errors import Unsupported
from ...delivery._pages.notice import Remark
from ...delivery._stores import Store
from ...delivery._values.filter import KnownSecrets
from ...delivery._values.output import OmittedOutput
from ...scopes._runtimes.adapter import RuntimeAdapter


@final
class Tracker:
    """Records what a command does to the working tree, so that `offcut changes` can show and undo it.

    A module that uses it must give `render` as its `resolve_selection`.
    """

    def __init__(self, store: Store, runtime: RuntimeAdapter) -> None:
        self._store = store
        self._runtime = runtime

    def start(self, cwd: Path, *, secrets: KnownSecrets | None = None) -> Callable[[], Remark]:
        """Take a snapshot of the project. The function returned takes another, and gives the remark for the notice.

        A snapshot that fails is only remarked on. Raises `Unsupported` if programs do not see this machine's files.
        `secrets` are those of the request's channel, as for `Store.follow`.
        """
        from .tracking import start_tracking

        if not getattr(self._runtime, "shares_workspace", True):
            raise Unsupported("this runtime", "track changes", "the command's files are on another machine")
        return start_tracking(self._store, cwd, secrets)

    def render(self, selection: str) -> OmittedOutput:
        """The patch of the change that a remark's selection names."""
        from .change import render_selection

        return render_selection(self._store, selection)

    @staticmethod
    def forget_all(store: Store) -> None:
        """Delete the snapshots of every tree. No change that was recorded can be shown or undone after that."""
        from .snapshots import delete_all

        delete_all(store)
