"""Offcut for LangChain: `create_agent(model, tools, middleware=[OffcutMiddleware()])`."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterator, Sequence
from typing import Any, Unpack, cast

from anyio.to_thread import run_sync
from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse, ToolCallRequest
from langchain.tools import ToolRuntime
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import StructuredTool
from langgraph.config import get_config
from langgraph.types import Command

from .._core.fitter import BlockForm
from ._fitting import REFERENCES_KEY, Adapter, AdapterOptions, ModelsCall, as_metadata, digest_of

__all__ = ["OffcutMiddleware"]

_ContentPart = str | dict[str, Any]

_MEDIA = ("image", "image_url", "audio", "video", "file", "base64", "url")
"""Types of blocks, and of their sources, that a marker would break."""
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
        return self._refusal(request) or self._with_masked_additions(handler(request))

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[ToolMessage | Command[Any]]]
    ) -> ToolMessage | Command[Any]:
        """Run the tool, unless its arguments hold a marker."""
        return self._refusal(request) or self._with_masked_additions(await handler(request))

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

    def _with_masked_additions(self, response: ToolMessage | Command[Any]) -> ToolMessage | Command[Any]:
        """A tool may add a user's message beside its result. Mask it now, since later nothing ties it to a tool."""
        update: Any = response.update if isinstance(response, Command) else None
        added: Any = cast("Any", update).get("messages") if isinstance(update, dict) else None
        for message in cast("list[Any]", added) if isinstance(added, list) else ():
            if isinstance(message, HumanMessage):
                message.content = self._masked(cast("Any", message).content)
        return response

    def _masked(self, content: str | list[_ContentPart]) -> Any:
        if isinstance(content, str):
            return self._fitter.masked(content)
        return [each if isinstance(each, dict) and _is_media(each) else self._fitter.masked(each) for each in content]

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

    def _fitted(self, call: ModelsCall, message: ToolMessage, config: RunnableConfig) -> tuple[Any, Any] | None:
        """The message's new content and what its metadata gains, or `None` if it is left alone."""
        content = cast("str | list[_ContentPart]", cast("Any", message).content)
        blocks: list[_ContentPart] = [content] if isinstance(content, str) else content
        # Only text is shortened, but a search's result or a document may have a secret too.
        masked = [each if _text_of(each) else self._masked([each])[0] for each in blocks]
        source = self._adapter.source(call, config, failed=message.status == "error")
        if fitted := self._fitter.fit_blocks(masked, _BLOCKS, source):
            return fitted.blocks[0] if isinstance(content, str) else fitted.blocks, as_metadata(fitted.reply)
        return None if masked == blocks else (masked, {REFERENCES_KEY: []})


def _results(messages: Sequence[BaseMessage]) -> Iterator[tuple[ModelsCall, ToolMessage]]:
    calls: dict[str | None, ModelsCall] = {}
    for message in messages:
        if isinstance(message, AIMessage):
            calls = {call["id"]: ModelsCall(call["name"], call["args"]) for call in message.tool_calls}
        elif isinstance(message, ToolMessage):
            yield calls.get(message.tool_call_id) or ModelsCall(message.name or "", {}), message


def _text_of(block: _ContentPart) -> str | None:
    if isinstance(block, str):
        return block
    return block.get("text") if block.get("type") == "text" else None


def _is_media(block: dict[str, Any]) -> bool:
    source: Any = block["source"] if isinstance(block.get("source"), dict) else {}
    return (block.get("type") in _MEDIA or source.get("type") in _MEDIA) and block.keys().isdisjoint(
        ("text", "content")
    )


_BLOCKS = BlockForm[_ContentPart](
    _text_of, lambda block, text: text if isinstance(block, str) else block | {"text": text}
)


def _thread_id(config: RunnableConfig) -> object:
    return config.get("configurable", {}).get("thread_id")
