"""`offcut show`: what an agent was given."""

from __future__ import annotations

import io
import os

from ...catalog import Request
from ...commands import resolve_reference
from ...delivery import Channel, Output, to_bytes, to_text
from ...scopes import NativeRuntime, OffcutError, Stream
from .._core.options import HostOptions
from .._core.prepare import working_folder
from .._core.stores import store_for
from .._settings.masking import masker_for
from .._settings.secret_check import masks
from .._shell.call import Shell
from .._surroundings import is_under_an_agent


def show_answer(word: str, shell: Shell, options: HostOptions) -> Output:
    """The first reader may have seen secrets, which this one may not."""
    store = store_for(NativeRuntime(), shell.settings)
    request = Request(args=(), stdin=io.BytesIO(), cwd=working_folder(), scope=shell.scope)
    record = store.open(shell.scope, resolve_reference(word, store, request))
    if record.answer is None:
        cause = "it is a session's or a background process's, its call did not end, or an earlier version stored it"
        if store.archive is not None:
            cause += "; an answer is also local to the machine that gave it"
        raise OffcutError(f"no answer is kept for {record.reference}: {cause}; `offcut read` gives its output")
    channel = Channel()
    if masks(shell.settings, is_under_an_agent()) and not options.raw and not shell.is_redirected:
        masker = masker_for(shell.settings, os.environ, store)
        masker.learn(record.secrets())
        channel = channel.with_filter(masker)
    chunks: list[tuple[Stream, bytes]] = [
        (stream, to_bytes(channel.filtered(to_text(data)))) for stream, data in record.answer
    ]
    if options.json:
        stdout, stderr = (b"".join(data for name, data in chunks if name == stream) for stream in ("stdout", "stderr"))
        return Output(stdout, stderr)
    # Chunk by chunk, since status lines came before the excerpt, and the two streams may share a file.
    return Output(exit_code=shell.caller.deliver(chunks, 0))
