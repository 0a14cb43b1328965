"""The other words that stand for a reference: a session's name, and `last`."""

import contextlib
import functools
import os
import re
from collections.abc import Callable
from pathlib import Path

from .._base.project import project_of
from .._base.text import to_bytes
from ..catalog._request import Request
from ..delivery._store.backend import StoreError
from ..delivery._stores import Store
from ..delivery._values.output import BadReference

LAST = "last"


def resolve_reference(word: str, store: Store, request: Request) -> str:
    """Give the reference that `word` is or stands for, as a session's name and `last` do. Raises `BadReference`."""
    if re.search(r"(?i)(?<![\w-])oc_[a-z0-9]{8}\b", word):
        return word
    from ._session_registry import named  # Not at the top: a plain reference would pay for it.

    with contextlib.suppress(StoreError):  # A store without files has no sessions.
        if session := named(store, request.scope, word):  # One that is called `last` comes first.
            return session.reference
    if word != LAST:
        others = f"nor a session's name or {LAST}: one looks like oc_1a2b3c4d; `offcut list` shows those stored"
        raise BadReference("malformed", f"{word[:40]!r} is not a reference, {others}")
    if newest := store.newest_here(request.scope, in_this_project(request)):
        return newest.reference
    raise BadReference("unknown", "nothing is stored for this project; `offcut list --all` shows every project's")


def in_this_project(request: Request) -> Callable[[str], bool]:
    """Gives a test of whether a record's `cwd` is in the caller's project."""
    here = _project(os.fspath(request.cwd))

    @functools.cache
    def is_in_it(folder: str) -> bool:
        return _project(folder or os.sep) == here

    return is_in_it


def _project(folder: str) -> str:
    """Stray bytes are spelled as records store them, so that the two compare."""
    return to_bytes(str(project_of(Path(folder)))).decode(errors="backslashreplace")
