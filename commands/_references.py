"""The words that stand for a reference: a session's name, and `last`."""

import contextlib
import functools
import os
import re
from collections.abc import Callable

from .._base.constants import RECORD_NAME
from .._base.project import project_of
from .._base.text import escape_unsendable
from ..catalog._request import Request
from ..delivery._store.backend import StoreError
from ..delivery._store.record import Record
from ..delivery._stores import Store
from ..delivery._values.output import BadReference, malformed_reference

LAST = "last"


def open_record(word: str, store: Store, request: Request) -> Record:
    """Open the record that a reference, a session's name or `last` names. Raises `BadReference`."""
    return store.open(request.scope, resolve_reference(word, store, request))


def resolve_reference(word: str, store: Store, request: Request) -> str:
    """Give the reference that `word` is or stands for. Raises `BadReference`."""
    if re.search(rf"(?i)(?<![\w-]){RECORD_NAME}\b", word):
        return word
    from ._session_registry import find_session  # Not at the top: a plain reference would pay for it.

    with contextlib.suppress(StoreError):  # A store without files has no sessions.
        if session := find_session(store, request.scope, word):  # A session that is called `last` wins.
            return session.reference
    if word != LAST:
        raise malformed_reference(word, f", nor a session's name or {LAST}")
    if newest := store.newest_here(request.scope, in_this_project(request)):
        return newest.reference
    raise BadReference("unknown", "nothing is stored for this project; `offcut list --all` shows every project's")


def in_this_project(request: Request) -> Callable[[str], bool]:
    """Give a test of whether a record's `cwd` is in the caller's project."""
    here = _project(os.fspath(request.cwd))

    @functools.cache
    def is_in_it(folder: str) -> bool:
        return _project(folder or os.sep) == here

    return is_in_it


def _project(folder: str) -> str:
    """Stray bytes are spelled as records store them, so that the two compare."""
    from pathlib import Path  # Not at the top: a plain reference would pay for it.

    return escape_unsendable(str(project_of(Path(folder))))
