"""The host for programs without an event loop."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self, Unpack, final

from ..delivery import Budget, Channel, Result
from ..scopes import Processes, Retained, UsageError
from ._embedded import CallOptions, EmbeddedHost
from ._loop import LazyLoop
from ._tools import ToolReply, parse_arguments, reply_to

if TYPE_CHECKING:
    from anyio.from_thread import BlockingPortal


@final
class BlockingHost(EmbeddedHost):
    """`Host` without `await`. It may be called from many threads at once."""

    def __enter__(self) -> Self:
        self._loop = LazyLoop()
        self._held = contextlib.ExitStack()
        self._held.enter_context(Processes.lease())
        self._held.callback(self._loop.close)
        self._held.callback(self._dispatcher.close)
        self._is_open = True
        return self

    def __exit__(self, *_: object) -> None:
        self._is_open = False
        self._held.close()

    def run(self, argv: Sequence[str], **options: Unpack[CallOptions]) -> Result:
        """Run the command that `argv[0]` names. Its failure is a result, not an exception."""
        work, _ = self._job(argv, Channel(), **options)
        return work()

    def call_tool(self, name: str, arguments: Mapping[str, Any], **options: Unpack[CallOptions]) -> ToolReply:
        """Run one of `tools()` with the arguments that a model gave. Bad ones get a reply that says why."""
        try:
            args, options["stdin"] = parse_arguments(arguments)
        except UsageError as error:
            return reply_to(error)
        work, _ = self._job([name, *args], Channel.for_tool(), **options)
        return reply_to(work())

    def fit(self, text: str | bytes, budget: Budget | None = None, *, scope: Retained | None = None) -> str:
        """`text` if it fits; otherwise an excerpt that ends with the `read` command for the rest.

        Bytes that are not UTF-8 are spelled `\\xNN`. Raises `OffcutError` if no excerpt can be made.
        """
        return self._fit(text, budget, scope)

    def _portal(self) -> BlockingPortal:
        return self._loop.portal()
