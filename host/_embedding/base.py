"""What the async host and its blocking twin share."""

from __future__ import annotations

import contextlib
import os
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, TypedDict

from ..._base.errors import OffcutError, UsageError
from ..._base.text import Listener, Stream, mend_surrogates, to_bytes
from ...catalog._catalog import Catalog, Discovery
from ...catalog._module import HOST_KEYS, Command, Key, Module
from ...catalog._request import ReadObservation
from ...commands._builtin import builtin_modules
from ...delivery._stores import Store
from ...delivery._values.budget import Budget
from ...delivery._values.channel import AS_TEXT, AS_TOOL_RESULT, Channel, ClientLimits
from ...delivery._values.filter import LineFilter
from ...delivery._values.output import Output, Result
from ...delivery._values.progress import Progress
from ...delivery._views.style import Excerpter, Style
from ...scopes._cancellation import ProcessScope
from ...scopes._retained import Retained
from ...scopes._runtimes.adapter import RuntimeAdapter
from ...scopes._runtimes.named import runtime_named
from .._core.dispatch import Dispatcher
from .._core.events import CallCompleted
from .._core.fitter import ResultFitter, ResultSource
from .._core.prepare import Call, FrontendOptions, prepare_call
from .._core.tools import MAX_TOOL_TOKENS, Tool, ToolReply, as_a_reply, tool_for
from .._settings.settings import Settings, validated

if TYPE_CHECKING:
    from anyio.from_thread import BlockingPortal

    from ...delivery._store.archive.protocol import Archive


class CallOptions(TypedDict, total=False):
    """The keywords of `run` and `call_tool`."""

    stdin: bytes | str | BinaryIO
    """Empty by default. A tool call has its own among its arguments."""
    budget: Budget | None
    """The command's arguments can tighten it, but not loosen it."""
    cwd: str | os.PathLike[str] | None
    env: Mapping[str, str] | None
    """The whole environment, not additions to ours."""
    scope: Retained | None
    process_scope: ProcessScope
    timeout: float | None
    """In seconds."""
    progress: Listener | None
    """Called with each chunk as it comes, unfiltered, on the thread that runs the command."""


class EmbeddedHost:
    """What `Host` and `BlockingHost` share."""

    def __init__(
        self,
        modules: Iterable[Module] | Discovery | None = None,
        *,
        store: Store | None = None,
        scope: Retained | None = None,
        runtime: RuntimeAdapter | str | None = None,
        services: Mapping[Key[Any], object] | None = None,
        observer: Callable[[ReadObservation], object] | None = None,
        excerpter: Excerpter | None = None,
        line_filter: LineFilter | None = None,
        on_completed: Callable[[CallCompleted], object] | None = None,
        settings: Settings | None = None,
        archive: Archive | str | None = None,
    ) -> None:
        """With no `modules`, it has the built-in ones. `read` is always included. Raises `CatalogError`.

        It reads no settings file unless it is given `Settings.load()`. Bad `settings` raise `UsageError`.
        `archive` is an `Archive` or a bucket's URL, in which its store shares records with other workers.
        """
        if isinstance(modules, Discovery):
            for fault in modules.faults:
                warnings.warn(f"module {fault}", stacklevel=2)
            modules = modules.modules
        modules = [*(builtin_modules() if modules is None else modules), *builtin_modules("read")]
        self._scope = scope or Retained.unnamed()
        self._line_filter = line_filter
        self._is_open = False
        self._dispatcher = Dispatcher(
            Catalog(modules, keys=(*HOST_KEYS, *(services or ()))),
            runtime_named(runtime) if isinstance(runtime, str | None) else runtime,
            self._portal,
            store=store,
            services=services,
            observer=observer,
            on_completed=on_completed,
            excerpter=excerpter,
            settings=validated(settings),
            archive=archive,
        )
        self._fitter = ResultFitter(self._dispatcher, Channel(AS_TEXT, line_filter=line_filter))

    @property
    def store(self) -> Store:
        """Where this host keeps what it leaves out."""
        return self._dispatcher.store

    @property
    def scope(self) -> Retained:
        """The scope of a call that names none: the one that the host was given, or else an unnamed one of its own."""
        return self._scope

    @property
    def settings(self) -> Settings:
        """The settings that it was given."""
        return self._dispatcher.settings

    @property
    def commands(self) -> Mapping[str, Command]:
        """The commands that this host's runtime can serve."""
        return {name: entry.command for name, entry in self._dispatcher.commands.items()}

    @property
    def unavailable(self) -> Mapping[str, str]:
        """The commands that its runtime cannot serve, each with the reason."""
        return self._dispatcher.unavailable

    def tools(self, *, typed: bool = False) -> list[Tool]:
        """Describe the commands as tools, for `call_tool`.

        Each takes `args` and `stdin`. With `typed`, one that has declared its arguments takes those by name instead.
        """
        return [tool_for(command, typed) for command in self.commands.values()]

    def _portal(self) -> BlockingPortal:
        raise NotImplementedError

    def _prepare_run(self, argv: Sequence[str], options: CallOptions) -> Call:
        if isinstance(argv, str) or not argv:
            raise TypeError("argv is a list of the command's name and its arguments")
        budget = options.get("budget")
        return self._prepare(argv[0], argv[1:], budget.channel if budget else Channel(), options, is_for_a_model=False)

    def _prepare_tool(self, name: str, arguments: Mapping[str, Any], options: CallOptions) -> Call:
        ceiling = None if options.get("budget") else MAX_TOOL_TOKENS
        call = self._prepare(
            name, arguments, Channel(AS_TOOL_RESULT, ClientLimits(max_tokens=ceiling)), options, is_for_a_model=True
        )
        return call._replace(frontend=call.frontend._replace(as_given=as_a_reply))

    def _prepare_fit(self, output: Output, budget: Budget | None, scope: Retained | None, style: Style) -> Call:
        source = ResultSource("fit", style.command or "fit", scope or self._scope, style)
        call = self._fitter.prepare(output, source, self._fitter.budget_for(source, budget))
        return call._replace(frontend=call.frontend._replace(as_given=_as_one_text))

    def _prepare(
        self,
        name: str,
        arguments: Sequence[str] | Mapping[str, Any],
        channel: Channel,
        options: CallOptions,
        is_for_a_model: bool,
    ) -> Call:
        if unknown := options.keys() - CallOptions.__annotations__.keys():
            raise TypeError(f"unknown options: {', '.join(sorted(unknown))}")
        frontend = self._frontend_options(channel, options, is_for_a_model)
        call = prepare_call(name, arguments, self._dispatcher.find, lambda _: frontend)
        if isinstance(call.work, Output) and call.work.exit_code:
            return call
        if call.options.json or call.options.raw or call.options.runtime:
            return call.refused(UsageError("--json, --raw and --runtime work only on the command line; leave them out"))
        return call

    def _frontend_options(self, channel: Channel, options: CallOptions, is_for_a_model: bool) -> FrontendOptions:
        env, cwd = options.get("env"), options.get("cwd")

        def progress(budget: Budget) -> Progress:
            return Progress(options.get("progress"))  # Its listener is not the reader, so it costs no budget.

        return FrontendOptions(
            options.get("scope") or self._scope,
            Path(os.getcwd() if cwd is None else os.path.abspath(cwd)),
            channel._replace(line_filter=self._line_filter or channel.line_filter),
            progress,
            options.get("budget"),
            options.get("timeout"),
            os.environ if env is None else env,
            options.get("process_scope", ProcessScope.STANDALONE_PROCESS),
            self._dispatcher.settings,
            is_for_a_model=is_for_a_model,
        )

    def _complete(self, call: Call, stdin: bytes | str | BinaryIO = b"") -> Result:
        """The blocking work of a call."""
        if not self._is_open:
            raise RuntimeError("use the host inside its `with` block")
        with _as_file(stdin if call.stdin is None else call.stdin) as file:
            return self._dispatcher.complete(call, file).result


def fitted_reply(result: Result) -> ToolReply:
    """What `fit_output` returns."""
    if result.failure_class == "module":
        raise OffcutError(result.stderr.strip().removeprefix("offcut: "))
    # Without a store the excerpt is still the best answer, and its last line says what happened.
    return ToolReply(_joined(result), result.exit_code, result.references)


def _as_one_text(result: Result) -> list[tuple[Stream, bytes]]:
    return [("stdout", to_bytes(_joined(result)))]


def _joined(result: Result) -> str:
    return AS_TEXT.escape(result.stdout + result.stderr)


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
