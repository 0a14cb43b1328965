"""Offcut for pydantic-ai: `Agent(model, toolsets=[with_offcut(toolset)])`."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Callable
from typing import Any, TypeVar, Unpack, cast

from anyio.to_thread import run_sync
from pydantic_ai import AbstractToolset, ModelRetry, RunContext, ToolDefinition, ToolFailed, ToolReturn, WrapperToolset
from pydantic_ai.messages import ToolReturnPart
from pydantic_ai.toolsets import ToolsetTool
from pydantic_core import SchemaValidator, core_schema

from .._core.results import BlockForm, ResultFitter
from .._core.sources import ResultSource
from .._core.tools import ToolReply
from ._fitting import AdapterOptions, as_metadata, fitter_for, name_is_taken, scope_of

__all__ = ["with_offcut"]

D = TypeVar("D")

# `read` checks its own arguments, and tells the model what is wrong with them.
_ANY_OBJECT = SchemaValidator(core_schema.dict_schema())
_STRINGS = BlockForm[Any](lambda item: item if isinstance(item, str) else None, lambda _, text: text)


def with_offcut(
    toolset: AbstractToolset[D],
    *,
    conversation: Callable[[RunContext[D]], object] | None = None,
    **options: Unpack[AdapterOptions],
) -> AbstractToolset[D]:
    """The same tools with their results fitted, and `read`. To cover several toolsets, wrap a `CombinedToolset`.

    `conversation` gives the ID, or the `Retained`, whose records a call has. By default it is the `conversation_id`.
    """
    return _FittedToolset(toolset, fitter_for(options), conversation or (lambda context: context.conversation_id))


@dataclasses.dataclass
class _FittedToolset(WrapperToolset[D]):
    fitter: ResultFitter
    conversation: Callable[[RunContext[D]], object]

    async def get_tools(self, ctx: RunContext[D]) -> dict[str, ToolsetTool[D]]:
        tools, read = await super().get_tools(ctx), self.fitter.read_tool
        if read.name in tools:
            raise name_is_taken(read.name)
        definition = ToolDefinition(
            name=read.name, description=read.description, parameters_json_schema=read.input_schema
        )
        return tools | {
            read.name: ToolsetTool(toolset=self, tool_def=definition, max_retries=1, args_validator=_ANY_OBJECT)
        }

    async def call_tool(self, name: str, tool_args: dict[str, Any], ctx: RunContext[D], tool: ToolsetTool[D]) -> Any:
        scope = scope_of(self.conversation(ctx))
        if name == self.fitter.read_tool.name:
            return (await run_sync(self.fitter.read, tool_args, scope)).text
        try:
            result = await super().call_tool(name, tool_args, ctx, tool)
        except (ModelRetry, ToolFailed) as error:
            source = ResultSource.of_call(name, tool_args, scope, failed=True)
            if reply := await run_sync(self.fitter.fit, error.message, source):
                error.message, error.args = reply.text, (reply.text,)
            raise
        return await run_sync(self._fitted, result, ResultSource.of_call(name, tool_args, scope))

    def _fitted(self, result: Any, source: ResultSource) -> Any:
        returned = cast("ToolReturn[Any]", result) if isinstance(result, ToolReturn) else ToolReturn[Any](result)
        replies: list[ToolReply] = []
        value, content = returned.return_value, returned.content
        part = ToolReturnPart(source.name, value)
        if reply := self._excerpt_of(part, source):
            value = [reply.text, *part.files] if part.files else reply.text
            replies.append(reply)
        if content and (
            fitted := self.fitter.fit_blocks([content] if isinstance(content, str) else content, _STRINGS, source)
        ):
            content = fitted.blocks
            replies.append(fitted.reply)
        if not replies:
            return cast("object", result)
        metadata = as_metadata(*replies) if returned.metadata is None else returned.metadata
        return dataclasses.replace(returned, return_value=value, content=content, metadata=metadata)

    def _excerpt_of(self, part: ToolReturnPart, source: ResultSource) -> ToolReply | None:
        """Of all but its files, in the form in which the model would get it."""
        text = part.model_response_str()
        try:
            value = None if isinstance(part.content, str) else json.loads(text)
        except ValueError:  # Text beside files, or a value such as bytes, whose JSON is one string, sent unquoted.
            value = None
        if value is None:
            return self.fitter.fit(text, source)
        return self.fitter.fit_json(value, source)
