"""The host for programs without an event loop."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self, Unpack, final

from ...delivery._values.budget import Budget
from ...delivery._values.output import Output, Result
from ...delivery._views.style import Style
from ...scopes._blocking import Processes
from ...scopes._retained import Retained
from .._core.invoke import LazyLoop
from .._core.tools import ToolReply, reply_to
from .base import CallOptions, EmbeddedHost, fitted_reply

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
        return self._complete(self._prepare_run(argv, options), options.get("stdin", b""))

    def call_tool(self, name: str, arguments: Mapping[str, Any], **options: Unpack[CallOptions]) -> ToolReply:
        """Run one of `tools()`, typed or not, with a model's arguments. Bad ones get a reply with the cause."""
        return reply_to(self._complete(self._prepare_tool(name, arguments, options)))

    def fit(
        self,
        text: str | bytes,
        budget: Budget | None = None,
        *,
        scope: Retained | None = None,
        command: str = "",
        status: int | None = None,
        intent: str = "",
    ) -> str:
        """Give `text` if it fits, or else an excerpt that ends with the `read` command for the rest.

        `command` and `status` say what printed the text, and `intent` what the reader is looking for.
        Bytes that are not UTF-8 are spelled `\\xNN`. Raises `OffcutError` if no excerpt can be made.
        """
        output = Output(text, exit_code=status or 0)
        return (self.fit_output(output, budget, scope=scope, command=command, intent=intent)).text

    def fit_output(
        self,
        output: Output,
        budget: Budget | None = None,
        *,
        scope: Retained | None = None,
        command: str = "",
        intent: str = "",
    ) -> ToolReply:
        """Do as `fit` does for an `Output`, which may say its kind, and give the references beside the text."""
        return fitted_reply(
            self._complete(self._prepare_fit(output, budget, scope, Style(intent=intent, command=command)))
        )

    def _portal(self) -> BlockingPortal:
        return self._loop.portal()
