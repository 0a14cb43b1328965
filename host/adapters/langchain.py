"""Offcut for LangChain: `create_agent(model, tools, middleware=[OffcutMiddleware()])`."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterator, Sequence
from typing import Any, Unpack, cast

from anyio.to_thread import run_sync
from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse, ToolCallRequest
from langchain.tools import ToolRuntime
from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import StructuredTool
from langgraph.config import get_config
from langgraph.types import Command

from .._core.results import BlockForm
from .._core.sources import ResultSource
from ._fitting import (
    REFERENCES_KEY,
    AdapterOptions,
    ModelsCall,
    as_metadata,
    fitter_for,
    name_is_taken,
    scope_for_reading,
    scope_of,
)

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
    """Fits every tool's result just before the model first sees it, and adds `read`.

    Other middleware has by then judged the tool's own result, wherever it stands in the list.
    """

    def __init__(
        self, *, conversation: Callable[[RunnableConfig], object] | None = None, **options: Unpack[AdapterOptions]
    ) -> None:
        """`conversation` gives the ID, or the `Retained`, whose records a call has: by default the `thread_id`."""
        self._fitter = fitter_for(options)
        self._conversation = conversation or _thread_id
        tool = self._fitter.read_tool

        def read(runtime: ToolRuntime[Any, Any], **arguments: Any) -> str:
            call = ModelsCall(runtime.tool_call_id or "", tool.name, arguments)
            results = ((call, message.text) for call, message in _results(runtime.state["messages"]))
            return self._fitter.read(
                arguments, scope_for_reading(self._conversation(runtime.config), call, results)
            ).text

        self._read = StructuredTool(
            name=tool.name, description=tool.description, args_schema=tool.input_schema, func=read
        )
        self.tools = [self._read]

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], ToolMessage | Command[Any]]
    ) -> ToolMessage | Command[Any]:
        """Run the tool, unless its arguments hold a marker."""
        return self._refusal(request) or handler(request)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[ToolMessage | Command[Any]]]
    ) -> ToolMessage | Command[Any]:
        """Run the tool, unless its arguments hold a marker."""
        return self._refusal(request) or await handler(request)

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        """Fit the new results, for this call of the model and in the agent's state."""
        self._fit_results(request, get_config())
        return handler(request)

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]
    ) -> ModelResponse[Any]:
        """The same, with the fitting on a thread."""
        await run_sync(self._fit_results, request, get_config())
        return await handler(request)

    def _refusal(self, request: ToolCallRequest) -> ToolMessage | None:
        runtime: Any = request.runtime  # pyright: ignore
        # LangChain lets the agent's own tool replace ours without a word, and notices would then lead to that.
        if any(tool.name == self._read.name and tool is not self._read for tool in runtime.tools):
            raise name_is_taken(self._read.name)
        call = request.tool_call
        reason = "" if request.tool is self._read else self._fitter.refusal(call["args"])
        return ToolMessage(reason, tool_call_id=call["id"], name=call["name"], status="error") if reason else None

    def _fit_results(self, request: ModelRequest[Any], config: RunnableConfig) -> None:
        """In place. An update would change what the program streams, and a longer response what middleware judges."""
        in_the_state = {message.id: message for message in request.state["messages"]}
        for call, message in _results(request.messages):
            if call.name == self._read.name or REFERENCES_KEY in message.response_metadata:
                continue
            scope = scope_of(self._conversation(config), call)
            source = ResultSource.of_call(call.name, call.arguments, scope, message.status == "error")
            content = cast("str | list[_ContentPart]", cast("Any", message).content)
            if fitted := self._fitter.fit_blocks([content] if isinstance(content, str) else content, _BLOCKS, source):
                original = in_the_state.get(message.id, message)  # Other middleware may have put a copy in the request.
                copies: list[Any] = [original, message] if original == message else [message]
                for each in copies:
                    each.content = fitted.blocks[0] if isinstance(content, str) else fitted.blocks
                    each.response_metadata = each.response_metadata | as_metadata(fitted.reply)


def _results(messages: Sequence[BaseMessage]) -> Iterator[tuple[ModelsCall, ToolMessage]]:
    calls: dict[str | None, ModelsCall] = {}
    for message in messages:
        if isinstance(message, AIMessage):
            calls = {
                call["id"]: ModelsCall(call["id"] or "", call["name"], call["args"]) for call in message.tool_calls
            }
        elif isinstance(message, ToolMessage):
            yield calls.get(message.tool_call_id) or ModelsCall(message.tool_call_id, message.name or "", {}), message
