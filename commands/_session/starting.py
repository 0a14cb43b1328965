"""Starting a session whose output goes to the store."""

import contextlib
import os
import tempfile

from ...catalog import Request
from ...delivery import Store
from ...scopes import SpawnSpec
from .._session_registry import BACKENDS, Session


def start_session(store: Store, request: Request, backend: str, spec: SpawnSpec, label: str) -> Session:
    scope, secrets = request.scope, request.channel.secrets
    root = store.folder(scope, "sessions")
    with contextlib.ExitStack() as held:
        fifo = os.path.join(held.enter_context(tempfile.TemporaryDirectory(dir=root)), "output")
        os.mkfifo(fifo, 0o600)
        reader = os.open(fifo, os.O_RDONLY | os.O_NONBLOCK)
        # Without a writer, the reader would see its end before the keeper comes.
        held.callback(os.close, os.open(fifo, os.O_WRONLY))
        os.set_blocking(reader, True)
        reference = store.follow(scope, {reader: "stdout"}, command=f"(session) {label}", cwd=spec.cwd, secrets=secrets)
        try:
            ref = BACKENDS[backend](root).spawn(spec._replace(output=fifo))
        except Exception:
            store.forget(scope, reference)
            raise
    session = Session(reference, spec.name, scope.name, ref, has_terminal=spec.pty)
    session.save()
    return session
