"""Offcut for LangChain: `create_agent(model, tools, middleware=[OffcutMiddleware()])`."""

from __future__ import annotations

import dataclasses
from collections.abc import Awaitable, Callable
from typing import Any, Unpack, cast

from anyio.to_thread import run_sync
from langchain.agents.middleware import AgentMiddleware, ToolCallRequest
from langchain_core.messages import ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import StructuredTool
from langgraph.types import Command

from ...scopes import Retained
from .._core.results import BlockForm
from .._core.sources import ResultSource
from ._fitting import AdapterOptions, as_metadata, fitter_for, name_is_taken, scope_of

__all__ = ["OffcutMiddleware"]

_ContentPart = str | dict[str, Any]


def _text_of(block: _ContentPart) -> str | None:
    if isinstance(block, str):
        return block
    return block.get("text") if block.get("type") == "text" else None


_BLOCKS = BlockForm[_ContentPart](
    _text_of, lambda block, text: text if isinstance(block, str) else block | {"text": text}
)


def _thread_id(config: RunnableConfig) -> object:
    return config.get("configurable", {}).get("thread_id")


class OffcutMiddleware(AgentMiddleware[Any, Any, Any]):
    """Fits every tool's result, and adds `read`. Put it first, so that it sees what other middleware answers too."""

    def __init__(
        self, *, conversation: Callable[[RunnableConfig], object] | None = None, **options: Unpack[AdapterOptions]
    ) -> None:
        """`conversation` gives the ID, or the `Retained`, whose records a call has: by default the `thread_id`."""
        self._fitter = fitter_for(options)
        self._conversation = conversation or _thread_id
        tool = self._fitter.read_tool

        def read(config: RunnableConfig, **arguments: Any) -> str:
            return self._fitter.read(arguments, self._scope(config)).text

        self._read = StructuredTool(
            name=tool.name, description=tool.description, args_schema=tool.input_schema, func=read
        )
        self.tools = [self._read]

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], ToolMessage | Command[Any]]
    ) -> ToolMessage | Command[Any]:
        """Run the tool, and fit its result."""
        self._check_names(request)
        return self._fitted(handler(request), request)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[ToolMessage | Command[Any]]]
    ) -> ToolMessage | Command[Any]:
        """Run the tool, and fit its result on a thread."""
        self._check_names(request)
        return await run_sync(self._fitted, await handler(request), request)

    def _scope(self, config: RunnableConfig) -> Retained:
        return scope_of(self._conversation(config))

    def _check_names(self, request: ToolCallRequest) -> None:
        """LangChain lets the agent's own tool replace ours without a word, and notices would then lead to that."""
        runtime: Any = request.runtime  # pyright: ignore
        if any(tool.name == self._read.name and tool is not self._read for tool in runtime.tools):
            raise name_is_taken(self._read.name)

    def _fitted(self, response: Any, request: ToolCallRequest) -> Any:
        """A tool may answer with a message, a command that holds one, or a list of those."""
        if request.tool and request.tool.return_direct:  # Its result is the program's answer.
            return response
        match response:
            case ToolMessage() if response.tool_call_id == request.tool_call["id"] and request.tool is not self._read:
                return self._fitted_message(response, request)
            case Command(update={"messages": messages} as update):  # pyright: ignore
                return dataclasses.replace(response, update={**update, "messages": self._fitted(messages, request)})  # pyright: ignore
            case list():
                return [self._fitted(each, request) for each in cast("list[object]", response)]
            case _:
                return response

    def _fitted_message(self, message: ToolMessage, request: ToolCallRequest) -> ToolMessage:
        call, runtime = request.tool_call, cast("Any", request).runtime
        source = ResultSource.of_call(
            call["name"], call["args"], self._scope(runtime.config), message.status == "error"
        )
        content = cast("str | list[_ContentPart]", cast("Any", message).content)
        fitted = self._fitter.fit_blocks([content] if isinstance(content, str) else content, _BLOCKS, source)
        if not fitted:
            return message
        content = fitted.blocks[0] if isinstance(content, str) else fitted.blocks
        metadata = message.response_metadata | as_metadata(fitted.reply)
        return message.model_copy(update={"content": content, "response_metadata": metadata})
