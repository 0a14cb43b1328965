"""The other words that stand for a reference: a session's name, and `last`."""

import contextlib
import functools
import os
import re
from pathlib import Path

from ..catalog import Request
from ..delivery import BadReference, Record, Store, StoreError, to_bytes
from ._project import project_of

LAST = "last"


def resolve_reference(word: str, store: Store, request: Request) -> str:
    """The reference that `word` is or stands for. A session that is called `last` comes first."""
    if re.search(r"(?i)(?<![\w-])oc_[a-z0-9]{8}\b", word):
        return word
    from ._session_registry import named  # Not at the top: a plain reference would pay for it.

    with contextlib.suppress(StoreError):  # A store without files has no sessions.
        if session := named(store, request.scope, word):
            return session.reference
    if word != LAST:
        others = f"nor a session's name or {LAST}: one looks like oc_1a2b3c4d; `offcut list` shows those stored"
        raise BadReference("malformed", f"{word[:40]!r} is not a reference, {others}")
    if records := of_this_project(store.records(request.scope), request):
        return records[0].reference
    raise BadReference("unknown", "nothing is stored for this project; `offcut list --all` shows every project's")


def of_this_project(records: list[Record], request: Request) -> list[Record]:
    """Those that were made in the caller's project, in the same order."""
    project = functools.cache(_project)
    here = _project(os.fspath(request.cwd))
    return [record for record in records if project(record.cwd or os.sep) == here]


def _project(folder: str) -> str:
    """Stray bytes are spelled as records store them, so that the two compare."""
    return to_bytes(str(project_of(Path(folder)))).decode(errors="backslashreplace")
