"""Offcut for LangChain: `create_agent(model, tools, middleware=[OffcutMiddleware()])`."""

from __future__ import annotations

import itertools
from collections.abc import Awaitable, Callable, Iterator, Sequence
from typing import Any, Unpack, cast

from anyio.to_thread import run_sync
from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse, ToolCallRequest
from langchain.tools import ToolRuntime
from langchain_core.messages import AIMessage, BaseMessage, RemoveMessage, ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import StructuredTool
from langgraph.config import get_config
from langgraph.types import Command

from ._fitting import REFERENCES_KEY, Adapter, AdapterOptions, ModelsCall, as_metadata, digest_of
from ._langgraph_commands import with_changed_messages
from ._parts import Parts

__all__ = ["OffcutMiddleware"]

_ADDED_BY = "offcut_added_by"
"""Where a message that a tool has added beside its result has the ID of that call."""
_EDITED_COPIES = "offcut_edited_copies"
"""Where a message in the state keeps what was made of other middleware's versions of it, by their digests."""


class OffcutMiddleware(AgentMiddleware[Any, Any, Any]):
    """Fits every tool's result just before the model first sees it, and adds `read`.

    Put it last, so that middleware around the model's call judges the tool's own result too.
    """

    def __init__(
        self, *, conversation: Callable[[RunnableConfig], object] | None = None, **options: Unpack[AdapterOptions]
    ) -> None:
        """`conversation` gives the ID, or the `Retained`, whose records a call has: by default the `thread_id`."""
        self._adapter = Adapter(options, conversation or _thread_id)
        self._fitter = self._adapter.fitter
        tool = self._fitter.read_tool

        def read(runtime: ToolRuntime[Any, Any], **arguments: Any) -> str:
            results = _results(runtime.state["messages"])
            texts = ((call, f"{message.text}{message.response_metadata}") for call, message in results)
            return self._fitter.read(arguments, self._adapter.scope_for_reading(arguments, runtime.config, texts)).text

        self._read = StructuredTool(
            name=tool.name, description=tool.description, args_schema=tool.input_schema, func=read
        )
        self.tools = [self._read]

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], ToolMessage | Command[Any]]
    ) -> ToolMessage | Command[Any]:
        """Run the tool, unless its arguments hold a marker."""
        return self._refusal(request) or _with_marked_additions(handler(request), request)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[ToolMessage | Command[Any]]]
    ) -> ToolMessage | Command[Any]:
        """Run the tool, unless its arguments hold a marker."""
        return self._refusal(request) or _with_marked_additions(await handler(request), request)

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        """Fit the new results, for this call of the model and in the agent's state."""
        self._fit_results(request, get_config())
        return handler(request)

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]
    ) -> ModelResponse[Any]:
        """As `wrap_model_call`, with the fitting on a thread."""
        await run_sync(self._fit_results, request, get_config())
        return await handler(request)

    def _refusal(self, request: ToolCallRequest) -> ToolMessage | None:
        runtime: Any = request.runtime  # pyright: ignore
        # LangChain lets the agent's own tool replace ours without a word, and notices would then lead to that.
        self._adapter.check_names(tool.name for tool in runtime.tools if tool is not self._read)
        call = request.tool_call
        reason = "" if request.tool is self._read else self._fitter.refusal(call["args"])
        return ToolMessage(reason, tool_call_id=call["id"], name=call["name"], status="error") if reason else None

    def _fit_results(self, request: ModelRequest[Any], config: RunnableConfig) -> None:
        """Change the messages in place.

        A state update would change what the program streams, and a longer response what other middleware judges.
        A result that was left alone is checked again on each call, since more secrets may be known by then.
        """
        in_the_state = {message.id: message for message in request.state["messages"]}
        for call, message in _results(request.messages):
            if call.name == self._read.name or REFERENCES_KEY in message.response_metadata:
                continue
            original = in_the_state.get(message.id, message)  # Other middleware may have put a copy in the request.
            is_edited, digest = original != message, digest_of(message.content)
            earlier = original.response_metadata.get(_EDITED_COPIES, {}).get(digest)
            if not (fitted := earlier or self._fitted(call, message, config)):
                continue
            content, metadata = fitted
            if is_edited:  # The next call must get the same excerpt, and `read` must know its reference.
                original.response_metadata = original.response_metadata | {_EDITED_COPIES: {digest: fitted}}
            for each in [message] if is_edited else [original, message]:
                each.content, each.response_metadata = content, each.response_metadata | metadata

    def _fitted(self, call: ModelsCall, message: BaseMessage, config: RunnableConfig) -> tuple[Any, Any] | None:
        """The message's new content and what its metadata gains, or `None` if it is left alone."""
        if message.additional_kwargs.get("type") == "computer_call_output":  # Its text is a screenshot's data URL.
            return None
        content: str | list[Any] = cast("Any", message).content
        blocks = [content] if isinstance(content, str) else content
        # A provider refuses a model's message whose reasoning or calls have been changed.
        kept = [block for block in blocks if isinstance(message, AIMessage) and not _is_plain_text(block)]
        parts = Parts([block for block in blocks if block not in kept])
        source = self._adapter.source(call, config, failed=getattr(message, "status", None) == "error")
        if not (fitted := parts.fitted(self._fitter, source, lambda text: _block_in_place_of(blocks, text))):
            return None
        if isinstance(content, str):
            return fitted.blocks[0], as_metadata(fitted.reply)
        leading = list(itertools.takewhile(kept.__contains__, blocks))
        return [*leading, *fitted.blocks, *kept[len(leading) :]], as_metadata(fitted.reply)


def _with_marked_additions(response: Any, request: ToolCallRequest) -> Any:
    """A tool may add other messages beside its result. Mark them now, since later nothing ties them to a tool."""
    if isinstance(response, list):
        return [_with_marked_additions(each, request) for each in cast("list[object]", response)]
    if not isinstance(response, Command):
        return response
    # A hand-off often passes the whole conversation on, and what the user wrote is no result.
    earlier: dict[str | None, Any] = {message.id: message.content for message in request.state["messages"]}

    def marked(message: BaseMessage) -> BaseMessage:
        if isinstance(message, ToolMessage | RemoveMessage) or earlier.get(message.id) == cast("Any", message).content:
            return message
        metadata = message.response_metadata | {_ADDED_BY: request.tool_call["id"]}
        return message.model_copy(update={"response_metadata": metadata})

    return with_changed_messages(cast("Command[Any]", response), marked)


def _results(messages: Sequence[BaseMessage]) -> Iterator[tuple[ModelsCall, BaseMessage]]:
    """The messages that come from tools, each with its call."""
    calls: dict[str | None, ModelsCall] = {}
    for message in messages:
        if isinstance(message, ToolMessage):
            yield calls.get(message.tool_call_id) or ModelsCall(message.name or "", {}), message
        elif _ADDED_BY in message.response_metadata:
            yield calls.get(message.response_metadata[_ADDED_BY]) or ModelsCall("", {}), message
        if isinstance(message, AIMessage):
            calls |= {call["id"]: ModelsCall(call["name"], call["args"]) for call in message.tool_calls}


def _is_plain_text(block: str | dict[str, Any]) -> bool:
    return isinstance(block, str) or block.get("type") == "text"


def _block_in_place_of(blocks: Sequence[str | dict[str, Any]], text: str) -> dict[str, Any]:
    """OpenAI takes the answer to a custom tool's call only in a block of that type."""
    if any(isinstance(block, dict) and block.get("type") == "custom_tool_call_output" for block in blocks):
        return {"type": "custom_tool_call_output", "output": text}
    return {"type": "text", "text": text}


def _thread_id(config: RunnableConfig) -> object:
    return config.get("configurable", {}).get("thread_id")
