"""What the server needs of a host. The program hands it a `Host`, so that no frontend imports another."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Protocol

from ...catalog import Command
from ...delivery import Budget
from ...scopes import Listener
from .._core.tools import Tool, ToolReply
from .._settings.settings import Settings


class ToolHost(Protocol):
    @property
    def commands(self) -> Mapping[str, Command]: ...

    @property
    def unavailable(self) -> Mapping[str, str]: ...

    @property
    def settings(self) -> Settings: ...

    def tools(self, *, typed: bool) -> list[Tool]: ...

    async def call_tool(
        self,
        name: str,
        arguments: Mapping[str, Any],
        *,
        budget: Budget | None,
        timeout: float | None,
        progress: Listener,
    ) -> ToolReply: ...

    async def __aenter__(self) -> object: ...

    async def __aexit__(self, *_: object) -> None: ...
