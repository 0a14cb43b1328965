"""What the async host and its blocking twin share."""

from __future__ import annotations

import contextlib
import os
import warnings
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, TypedDict, Unpack

from ..catalog import Key, Module, Request
from ..catalog._discovery import Discovery
from ..commands import builtin_modules
from ..delivery import Budget, Excerpter, Output, Progress, Result, Store, to_bytes
from ..delivery._budget import DEFAULT_TOKENS, Channel
from ..delivery._text import escape_stray_bytes, mend_surrogates
from ..scopes import (
    Cancellation,
    Listener,
    NativeRuntime,
    OffcutError,
    ProcessScope,
    Retained,
    RuntimeAdapter,
    UsageError,
)
from ._dispatch import Dispatcher, Observer, error_output, usage_text
from ._options import HostOptions, take_options
from ._tools import MAX_TOOL_TOKENS, Tool, tool_for

if TYPE_CHECKING:
    from anyio.from_thread import BlockingPortal

    from ..catalog._module import Command


class CallOptions(TypedDict, total=False):
    stdin: bytes | str | BinaryIO
    budget: Budget | None
    cwd: str | os.PathLike[str] | None
    env: Mapping[str, str] | None
    """The whole environment, not additions to ours."""
    scope: Retained | None
    process_scope: ProcessScope
    timeout: float | None
    progress: Listener | None
    """Called with each chunk and its stream, on the thread that runs the command."""


class EmbeddedHost:
    def __init__(
        self,
        modules: Iterable[Module] | Discovery | None = None,
        *,
        store: Store | None = None,
        scope: Retained | None = None,
        runtime: RuntimeAdapter | None = None,
        services: Mapping[Key[Any], object] | None = None,
        observer: Observer | None = None,
        excerpter: Excerpter | None = None,
    ) -> None:
        """With no `modules`, the built-in ones. `read` is always included. Raises `CatalogError`."""
        if isinstance(modules, Discovery):
            for fault in modules.faults:
                warnings.warn(f"module {fault}", stacklevel=2)
            modules = modules.modules
        self._scope = scope or Retained.user()
        self._is_open = False
        self._dispatcher = Dispatcher(
            [*(builtin_modules() if modules is None else modules), *builtin_modules("read")],
            runtime or NativeRuntime(),
            self._portal,
            store=store,
            services=services,
            observer=observer,
            excerpter=excerpter,
        )

    @property
    def store(self) -> Store:
        return self._dispatcher.store

    @property
    def commands(self) -> Mapping[str, Command]:
        """Those that this host's runtime can serve."""
        return {name: entry.command for name, entry in self._dispatcher.commands.items()}

    @property
    def unavailable(self) -> Mapping[str, str]:
        """The other commands, each with the reason."""
        return self._dispatcher.unavailable

    def tools(self) -> list[Tool]:
        """The commands as tool definitions, for `call_tool`."""
        return list(map(tool_for, self.commands.values()))

    def _portal(self) -> BlockingPortal:
        raise NotImplementedError

    def _job(
        self, argv: Sequence[str], framing: Channel, **options: Unpack[CallOptions]
    ) -> tuple[Callable[[], Result], Cancellation]:
        """The blocking work of one call, and the way to stop it."""
        if isinstance(argv, str) or not argv:
            raise TypeError("argv is a list of the command's name and its arguments")
        if unknown := options.keys() - CallOptions.__annotations__.keys():
            raise TypeError(f"unknown options: {', '.join(sorted(unknown))}")
        name, *args = argv
        entry, answer, given = None, None, HostOptions()
        budget = _budget(options.get("budget"), None, None, framing)
        try:
            entry = self._dispatcher.find(name)
            if broken := [word for word in args if mend_surrogates(word) != word]:
                args = []
                raise UsageError(f"the argument {broken[0][:40]!r} has half of a surrogate pair, which is no text")
            if entry.command.host_options:
                given, args = take_options(args)
            if given.json or given.raw or given.runtime:
                raise UsageError("--json, --raw and --runtime work only on the command line; leave them out")
            budget = _budget(options.get("budget"), given.max_tokens, entry.command.default_tokens, framing)
            answer = Output(usage_text(entry.command)) if given.help else None
        except OffcutError as error:
            answer = error_output(error)
        timeouts = [timeout for timeout in (options.get("timeout"), given.timeout) if timeout is not None]
        cancellation = Cancellation(min(timeouts, default=None))

        def work() -> Result:
            with self._request(args, budget, cancellation, options) as request:
                if entry and not answer:
                    return self._dispatcher.call(entry, request)
                return self._dispatcher.publish(answer or Output(), request, name)

        return work, cancellation

    def _fit(self, text: str | bytes, budget: Budget | None, scope: Retained | None) -> str:
        budget = _budget(budget or Budget(), None, None, Channel.for_text())
        with self._request([], budget, Cancellation(), {"scope": scope}) as request:
            result = self._dispatcher.publish(Output(text), request, "fit")
        if result.failure_class == "module":
            raise OffcutError(result.stderr.strip().removeprefix("offcut: "))
        # Without a store the excerpt is still the best answer, and its last line says what happened.
        return escape_stray_bytes(result.stdout + result.stderr)

    @contextlib.contextmanager
    def _request(
        self, args: Sequence[str], budget: Budget, cancellation: Cancellation, options: CallOptions
    ) -> Generator[Request]:
        if not self._is_open:
            raise RuntimeError("use the host inside its `with` block")
        env, cwd = options.get("env"), options.get("cwd")
        with _as_file(options.get("stdin", b"")) as stdin:
            yield Request(
                args=tuple(args),
                stdin=stdin,
                cwd=Path(os.getcwd() if cwd is None else os.path.abspath(cwd)),
                env=os.environ if env is None else env,
                scope=options.get("scope") or self._scope,
                process_scope=options.get("process_scope", ProcessScope.STANDALONE_PROCESS),
                budget=budget,
                cancellation=cancellation,
                progress=Progress(options.get("progress")),
            )


def _budget(callers: Budget | None, asked: int | None, default: int | None, framing: Channel) -> Budget:
    """Arguments, which a model may have written, can tighten the caller's budget but not loosen it."""
    if callers is None:
        tokens = (default or DEFAULT_TOKENS) if asked is None else asked
        tokens = tokens if framing == Channel() else min(tokens, MAX_TOOL_TOKENS)
        return Budget(tokens, framing=framing._replace(assumed=asked is None))
    if framing != Channel():
        callers = Budget(callers.tokens, callers.bytes, meter=callers.meter, framing=framing)
    return callers if asked is None else callers.at_most(asked)


def _as_file(stdin: bytes | str | BinaryIO) -> contextlib.AbstractContextManager[BinaryIO]:
    if not isinstance(stdin, bytes | str):
        return contextlib.nullcontext(stdin)
    if not stdin:
        return open(os.devnull, "rb", buffering=0)
    if hasattr(os, "memfd_create"):  # It needs no writable folder.
        file = open(os.memfd_create("stdin"), "w+b")  # noqa: SIM115
    else:
        import tempfile

        file = tempfile.TemporaryFile()  # noqa: SIM115
    file.write(to_bytes(mend_surrogates(stdin)) if isinstance(stdin, str) else stdin)
    file.seek(0)
    return file
