"""`fit`: the treatment that `run` gives, for output that already exists."""

from __future__ import annotations

import contextlib
import os
import select
import shlex

from ..catalog import EXCERPTER, RUNTIME, STORE, Definition, Module, Needs, Request, Spec
from ..delivery import Excerpter, Output, Store
from ..scopes import OffcutError, RuntimeAdapter, Unsupported
from ._arguments import Parser
from ._view import VIEW_HELP, add_view_options, style_of

_READ_SIZE = 1 << 20
_TICK_MILLISECONDS = 50

_PARSER = Parser("fit")
_PARSER.add_argument("file", nargs="?", default="-")
add_view_options(_PARSER)


class Fit:
    def __init__(self, store: Store, runtime: RuntimeAdapter, excerpter: Excerpter | None) -> None:
        self._store = store
        self._runtime = runtime
        self._excerpter = excerpter

    def fit(self, request: Request) -> Output:
        options = _PARSER.parse(request.args)
        style = style_of(options, self._excerpter)
        label = shlex.join(["fit", options.file])
        with contextlib.ExitStack() as held:
            source = request.stdin.fileno() if options.file == "-" else self._open(options.file, request, held)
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
                    return capture.output(None)
            request.cancellation.raise_if_cancelled()
            return capture.output(124, "timeout")

    def _open(self, name: str, request: Request, held: contextlib.ExitStack) -> int:
        if reason := Needs.FILES.unmet_in(self._runtime):
            raise Unsupported("fit", "read a file", f"{reason}; pass the text on stdin")
        try:
            return held.enter_context((request.cwd / name).open("rb")).fileno()
        except OSError as error:
            raise OffcutError(f"fit: cannot read {name}: {error.strerror}; name a file, or use stdin") from None


MODULE = Module(
    "fit",
    service=Fit,
    requires=[STORE, RUNTIME, EXCERPTER],
    commands=[
        Definition(
            Spec("fit", "Fit stdin or a file to the budget, as run does for a program's output"),
            Fit.fit,
            usage=f"[--head | --tail] [--focus REGEX] [FILE]\n{VIEW_HELP}",
            host_options=True,
        )
    ],
)
