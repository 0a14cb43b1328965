"""`fit`: the treatment that `run` gives, for output that already exists."""

import contextlib
import os
import select
import shlex
from typing import Annotated

from ..catalog import EXCERPTER, RUNTIME, STORE, Module, Needs, Option, Positional, Request, command
from ..delivery import Excerpter, Output, Store
from ..scopes import OffcutError, RuntimeAdapter, Unsupported
from ._options import Focus, Head, Intent, Tail, style_of

_READ_SIZE = 1 << 20
_TICK_MILLISECONDS = 50


class Fit:
    def __init__(self, store: Store, runtime: RuntimeAdapter, excerpter: Excerpter | None) -> None:
        self._store = store
        self._runtime = runtime
        self._excerpter = excerpter

    @command(reads_stdin=True, relays_output=True)
    def fit(
        self,
        request: Request,
        file: Annotated[str, Positional("The file to read; - is stdin")] = "-",
        head: Head = False,
        tail: Tail = False,
        focus: Focus = None,
        intent: Intent = "",
        command: Annotated[
            str, Option("The command that printed it, which guides the choice of a view", metavar="TEXT")
        ] = "",
        status: Annotated[
            int | None, Option("That command's exit status; fit exits with it too", minimum=0, maximum=255)
        ] = None,
    ) -> Output:
        """Fit stdin or a file to the budget, as run does for a program's output."""
        style = style_of(request.style, head, tail, focus, intent)._replace(excerpter=self._excerpter)
        label = command or shlex.join(["fit", file])
        with contextlib.ExitStack() as held:
            source = request.stdin.fileno() if file == "-" else self._open(file, request, held)
            capture = held.enter_context(
                self._store.capture(
                    request.scope,
                    request.budget,
                    command=label,
                    cwd=request.cwd,
                    progress=request.progress,
                    style=style,
                )
            )
            waiting = select.poll()
            waiting.register(source, select.POLLIN)
            while not request.cancellation.should_stop():
                if not waiting.poll(_TICK_MILLISECONDS):
                    capture.tick()
                elif data := os.read(source, _READ_SIZE):
                    capture.write(data)
                else:
                    return capture.output(status)
            request.cancellation.raise_if_cancelled()
            return capture.output(124, "timeout")

    def _open(self, name: str, request: Request, held: contextlib.ExitStack) -> int:
        if reason := Needs.FILES.unmet_in(self._runtime):
            raise Unsupported("fit", "read a file", f"{reason}; pass the text on stdin")
        try:
            return held.enter_context((request.cwd / name).open("rb")).fileno()
        except OSError as error:
            raise OffcutError(f"fit: cannot read {name}: {error.strerror}; name a file, or use stdin") from None


MODULE = Module("fit", service=Fit, requires=[STORE, RUNTIME, EXCERPTER], commands=[Fit.fit])
