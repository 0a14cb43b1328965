"""Reads the pipes of a background process after its command has ended, so that it neither blocks nor dies."""

from __future__ import annotations

import contextlib
import os
import select
import sys
import threading

import orjson

from ...scopes import Retained
from ...scopes._process.child import read_some
from ...scopes._process.detached import discard_output, start_detached
from .._references import new_record_name
from .._text import Stream
from .files import FileDraft, FileShelf
from .limits import Limits
from .manifest import Origin, Slot
from .roots import OpenRecord, Roots
from .shelf import StoreError


def start_drainer(roots: Roots, scope: Retained, origin: Origin, pipes: dict[int, Stream]) -> str:
    name = new_record_name()
    try:
        record = roots.open(name, scope, origin)
        record.draft.expose()
    except (OSError, StoreError) as error:
        discard_output(pipes)
        raise error if isinstance(error, StoreError) else StoreError.writing(error) from None
    draft = record.draft
    if not isinstance(draft, FileDraft) or draft.lock is None:
        threading.Thread(target=_drain, args=(record, pipes), name="offcut-drainer", daemon=True).start()
        return name
    job = [name, draft.lock, scope.name, *map(tuple, (origin.storable(), roots.limits)), list(pipes.items())]
    try:
        argv = [sys.executable, "-P", "-E", "-m", __name__, draft.root, orjson.dumps(job).decode()]
        start_detached(argv, keep=[draft.lock, *pipes])
    finally:
        draft.release()
        for fd in pipes:
            os.close(fd)
    return name


def _drain(record: OpenRecord, pipes: dict[int, Stream]) -> None:
    writer = record.writer(0)
    storing = True
    waiting = select.poll()
    for fd in pipes:
        waiting.register(fd, select.POLLIN)
    while pipes:
        for fd, _ in waiting.poll():
            if not (data := read_some(fd)):
                waiting.unregister(fd)
                os.close(fd)
                del pipes[fd]
            elif storing:
                try:
                    writer.write(data, pipes[fd])
                except OSError:  # The record stays as far as it got, listed as interrupted.
                    storing = False
                    record.draft.release()
    if storing:
        stdout, stderr = (stream.entry("") for stream in writer.streams.values())
        with contextlib.suppress(OSError):
            record.seal("", [Slot(stdout, stderr, None, "", 0, 0, "")])
        record.draft.release()


def _main(root: str, job: str) -> None:
    import time

    name, lock, scope, origin, limits, pipes = orjson.loads(job)
    shelf = FileShelf(root)
    roots = Roots([shelf], lambda: Limits(*limits), time.time)
    _drain(OpenRecord(roots, shelf, name, scope, Origin(*origin), FileDraft(root, name, lock)), dict(pipes))


if __name__ == "__main__":
    _main(*sys.argv[1:])
