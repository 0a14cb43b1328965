"""Which store a host uses, with which archive, and which of its records this process may see."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from ...delivery._store.limits import Limits
from ...delivery._stores import FileStore, MemoryStore, Store, limits_in
from ...scopes._retained import BadToken, Retained
from ...scopes._runtimes.adapter import RuntimeAdapter
from .._settings.settings import Settings
from .._surroundings import LAUNCH_VARIABLE, TOKEN_VARIABLE

if TYPE_CHECKING:
    from ...delivery._store.archive.protocol import Archive


KEY_FILE = "key"
"""In a launch's folder: the key that signs its scope token."""
_BUFFERS_IN_MEMORY_BUDGET = 64


def store_for(
    runtime: RuntimeAdapter, settings: Settings, given: Store | None = None, archive: Archive | str | None = None
) -> Store:
    """The store that was given, or else one that suits the runtime and the settings.

    Its archive is the first that is named by `archive`, the store, the settings or the variable. `""` names none.
    """
    store = given or _own_store(runtime, settings)
    store.roots.remove_fingerprints()
    variable = None if given else os.environ.get("OFFCUT_ARCHIVE", "").strip()
    chosen = next((each for each in (archive, store.archive, settings.archive, variable) if each is not None), "")
    if (chosen == "" and store.archive is None) or (chosen is store.archive and not settings.archive_seconds):
        return store
    return store.with_archive(chosen, settings.archive_seconds)


def scope_from_environment(shim_of: str = "") -> Retained:
    """The launch's scope inside `offcut launch`, otherwise the user's. A shim trusts only its own launch's key."""
    folder, token = shim_of or os.environ.get(LAUNCH_VARIABLE), os.environ.get(TOKEN_VARIABLE)
    if not folder and not token:
        return Retained.user()
    way_out = "start the agent with `offcut launch`, and keep its environment"
    if not folder or not token:
        raise BadToken(f"{TOKEN_VARIABLE if folder else LAUNCH_VARIABLE} is missing; {way_out}")
    try:
        with open(os.path.join(folder, KEY_FILE), "rb") as key:
            return Retained.from_token(token, key.read())
    except OSError:
        raise BadToken(f"the scope token has expired, since its launch has ended; {way_out}") from None
    except BadToken as error:
        raise BadToken(f"{error}; {way_out}") from None


def _own_store(runtime: RuntimeAdapter, settings: Settings) -> Store:
    memory: int = getattr(runtime, "memory_budget", 0)
    buffer_bytes = memory // _BUFFERS_IN_MEMORY_BUDGET
    capture_bytes, root_bytes, days = settings.max_capture_bytes, settings.max_store_bytes, settings.max_age_days
    if runtime.has_filesystem_access:
        return FileStore(
            runtime.storage_path,
            limits=lambda: limits_in(os.environ, capture_bytes, root_bytes, days),
            snapshot_bytes=settings.max_snapshot_bytes,
            buffer_bytes=buffer_bytes,
            archive="",
        )
    usual = Limits(memory // 4, memory // 2) if memory else MemoryStore().limits
    days = usual.max_age_days if days is None else days
    limits = Limits(capture_bytes or usual.capture_bytes, root_bytes or usual.root_bytes, days)
    return MemoryStore(limits=limits, buffer_bytes=buffer_bytes)
