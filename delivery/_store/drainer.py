"""Reads the pipes of a background process after its command has ended, so that it neither blocks nor dies."""

from __future__ import annotations

import contextlib
import json
import os
import sys
import threading
import time

import orjson

from ..._base.text import Stream
from ...scopes._process.detached import BackgroundPipes, module_argv
from ...scopes._retained import Retained
from .._values.filter import Spelling
from .._values.output import new_record_name
from .backend import StoreError
from .files import FileBackend, FileDraft
from .limits import Limits
from .manifest import Origin, Slot
from .roots import Roots
from .writer import OpenRecord, open_record


def start_drainer(roots: Roots, scope: Retained, origin: Origin, pipes: dict[int, Stream], then: list[str]) -> str:
    """Drain the pipes into a new live record, and return its name. Raises `StoreError`.

    For a store in files the drainer is a process, which becomes the program `then`, if any, once the record is sealed.
    """
    name = new_record_name()
    try:
        record = open_record(roots, name, scope, origin)
        record.draft.expose()
    except (OSError, StoreError) as error:
        BackgroundPipes(pipes).discard()
        raise error if isinstance(error, StoreError) else StoreError.writing(error) from None
    draft = record.draft
    if not isinstance(draft, FileDraft) or draft.lock is None:
        threading.Thread(target=_drain, args=(record, pipes), name="offcut-drainer", daemon=True).start()
        return name
    settings = [tuple(roots.limits), roots.archive_tag]
    theirs, ours = os.pipe()  # For the secrets, which any user of the machine could read among the arguments.
    job = [name, draft.lock, theirs, record.begun, scope.name, tuple(record.origin), list(pipes.items()), *settings]
    with contextlib.suppress(BrokenPipeError), open(ours, "wb") as secrets:
        try:
            argv = module_argv(__name__, draft.root, orjson.dumps(job).decode(), *then)
            BackgroundPipes(pipes).hand_to(argv, keep=[draft.lock, theirs])
        finally:
            os.close(theirs)
            draft.release()
        secrets.write(json.dumps(record.secrets).encode())
    return name


def _drain(record: OpenRecord, pipes: dict[int, Stream]) -> None:
    writer = record.writer(0)
    storing = True

    def store(data: bytes, stream: Stream) -> None:
        nonlocal storing
        try:
            if storing:
                writer.write(data, stream)
        except OSError:  # The record stays as far as it got, listed as interrupted.
            storing = False
            record.draft.release()

    BackgroundPipes(pipes).drain(store)
    if storing:
        stdout, stderr = (stream.entry("") for stream in writer.streams.values())
        with contextlib.suppress(OSError):
            record.seal("", [Slot(stdout, stderr, None, "", 0, 0, "")])
        record.draft.release()


def _main(root: str, job: str, *then: str) -> None:
    name, lock, secrets, begun, scope, origin, pipes, limits, archive_tag = orjson.loads(job)
    backend = FileBackend(root)
    roots = Roots([backend], lambda: Limits(*limits), time.time)
    roots.archive_tag = archive_tag
    record = OpenRecord(roots, backend, name, scope, Origin(*origin), FileDraft(root, name, lock))
    record.begun = begun
    with open(secrets, "rb") as given:
        record.secrets = [Spelling(*fields) for fields in json.loads(given.read() or "[]")]
    _drain(record, dict(pipes))
    if then:
        os.execv(then[0], then)


if __name__ == "__main__":
    _main(*sys.argv[1:])
