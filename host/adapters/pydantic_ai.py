"""Offcut for pydantic-ai: `Agent(model, toolsets=[with_offcut(toolset)])`."""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import json
from collections.abc import Callable, Collection
from typing import Any, TypeVar, Unpack, cast

import anyio
from anyio.to_thread import run_sync
from pydantic_ai import AbstractToolset, RunContext, ToolDefinition, ToolFailed, ToolReturn, WrapperToolset
from pydantic_ai.messages import BinaryContent, ModelResponse, TextContent, ToolCallPart, ToolReturnPart
from pydantic_ai.toolsets import ToolsetTool
from pydantic_core import SchemaValidator, core_schema, to_json

from ..._base.text import to_bytes, to_text
from ...delivery._analysis.json import load_exact_json
from .._core.fitter import BlockForm, ResultSource
from .._core.tools import ToolReply
from ._fitting import REFERENCES_KEY, Adapter, AdapterOptions, ModelsCall, as_metadata
from ._parts import is_text_type

__all__ = ["with_offcut"]

D = TypeVar("D")

# `read` checks its own arguments, and tells the model what is wrong with them.
_ANY_OBJECT = SchemaValidator(core_schema.dict_schema())


def with_offcut(
    toolset: AbstractToolset[D],
    *,
    conversation: Callable[[RunContext[D]], object] | None = None,
    **options: Unpack[AdapterOptions],
) -> AbstractToolset[D]:
    """The same tools with their results fitted, and `read`. To cover several toolsets, wrap a `CombinedToolset`.

    `conversation` gives the ID, or the `Retained`, whose records a call has. By default it is the `conversation_id`.
    """

    def conversation_of(ctx: RunContext[D]) -> object:
        """pydantic-ai has an ID for every conversation, also where the program's own function gives none."""
        named = conversation(ctx) if conversation else None
        return ctx.conversation_id if named is None else named

    return _FittedToolset(toolset, Adapter(options, conversation_of))


@dataclasses.dataclass
class _ToolsetState:
    """What the toolset knows of one run."""

    context: RunContext[Any] | None = None
    names: Collection[str] = ()
    called: set[str] = dataclasses.field(default_factory=set[str])
    """The IDs of its calls. A wrapper around it may have renamed their tools."""
    fitted: set[int] = dataclasses.field(default_factory=set[int])
    """The `id()` of each result that it has dealt with."""


@dataclasses.dataclass
class _FittedToolset(WrapperToolset[D]):
    """Fits results in the run's messages, not as the tool returns, so that hooks and wrappers get the originals."""

    adapter: Adapter[RunContext[D]]
    run: _ToolsetState = dataclasses.field(default_factory=_ToolsetState)

    async def for_run(self, ctx: RunContext[D]) -> AbstractToolset[D]:
        return dataclasses.replace(self, wrapped=await self.wrapped.for_run(ctx), run=_ToolsetState())

    async def __aexit__(self, *args: Any) -> bool | None:
        try:  # A run may end with results that no model has seen yet, as when another call awaits approval.
            with anyio.CancelScope(shield=True):
                await run_sync(self._fit_new_results)
        finally:
            is_handled = await super().__aexit__(*args)
        return is_handled

    async def get_tools(self, ctx: RunContext[D]) -> dict[str, ToolsetTool[D]]:
        """pydantic-ai calls this before each request to the model, so new results are fitted here."""
        tools, read = await super().get_tools(ctx), self.adapter.fitter.read_tool
        self.adapter.check_names(tools)
        self.run.context, self.run.names = ctx, tools.keys()
        await run_sync(self._fit_new_results)
        definition = ToolDefinition(
            name=read.name, description=read.description, parameters_json_schema=read.input_schema
        )
        return tools | {
            read.name: ToolsetTool(toolset=self, tool_def=definition, max_retries=1, args_validator=_ANY_OBJECT)
        }

    async def call_tool(self, name: str, tool_args: dict[str, Any], ctx: RunContext[D], tool: ToolsetTool[D]) -> Any:
        if name == self.adapter.fitter.read_tool.name:
            scope = self.adapter.scope_for_reading(tool_args, ctx)
            return (await run_sync(self.adapter.fitter.read, tool_args, scope)).text
        if reason := self.adapter.fitter.refusal(tool_args):
            raise ToolFailed(reason)
        self.run.called.add(ctx.tool_call_id or "")
        result = await super().call_tool(name, tool_args, ctx, tool)
        return await run_sync(self._with_fitted_content, result, self.adapter.source(ModelsCall(name, tool_args), ctx))

    def _fit_new_results(self) -> None:
        """Fit the results since the model's last response, in place."""
        if (ctx := self.run.context) is None:
            return
        responses = [place for place, message in enumerate(ctx.messages) if isinstance(message, ModelResponse)]
        parts = [part for message in (ctx.messages[responses[-1] :] if responses else ()) for part in message.parts]
        arguments = {part.tool_call_id: part.args_as_dict() for part in parts if isinstance(part, ToolCallPart)}
        for part in parts:
            if not isinstance(part, ToolReturnPart) or id(part) in self.run.fitted:
                continue
            if part.tool_name in self.run.names or part.tool_call_id in self.run.called:
                self.run.fitted.add(id(part))
                call = ModelsCall(part.tool_name, arguments.get(part.tool_call_id, {}))
                self._fit(part, self.adapter.source(call, ctx, failed=part.outcome != "success"))

    def _fit(self, part: ToolReturnPart, source: ResultSource) -> None:
        own = ToolReturnPart(source.name, part.content)
        if any(_text_of(file) is not None for file in part.files):  # They share the budget with the rest.
            if fitted := self.adapter.fitter.fit_blocks(own.content_items(mode="str"), _ITEMS, source):
                part.content = fitted.blocks[0] if isinstance(part.content, BinaryContent) else fitted.blocks
                part.metadata = _with_references(part.metadata, fitted.reply)
        elif reply := self._excerpt_of(own, source):
            shown = reply.text
            if not reply.references and not isinstance(part.content, str):  # History processors may expect an object.
                with contextlib.suppress(ValueError):
                    shown = json.loads(shown)
            part.content = [shown, *part.files] if part.files else shown
            part.metadata = _with_references(part.metadata, reply)

    def _with_fitted_content(self, result: Any, source: ResultSource) -> Any:
        """The `content` of a `ToolReturn` becomes a user's message, which nothing ties to its tool any more."""
        if not isinstance(result, ToolReturn) or not (content := result.content):
            return cast("object", result)
        returned = cast("ToolReturn[Any]", result)
        own = [content] if isinstance(content, str) else list(content)
        items = [self._without_unfit_value(item, source) for item in own]
        if fitted := self.adapter.fitter.fit_blocks(items, _ITEMS, source):
            items = fitted.blocks
            returned = dataclasses.replace(returned, metadata=_with_references(returned.metadata, fitted.reply))
        return returned if items == own else dataclasses.replace(returned, content=_in_the_form_of(content, items))

    def _without_unfit_value(self, item: Any, source: ResultSource) -> Any:
        """Some models get the `value` of a `StructuredContent`, which may hold more than its text shows."""
        if not (isinstance(item, TextContent) and hasattr(item, "value")):
            return item
        fitter, text = self.adapter.fitter, to_text(to_json(cast("Any", item).value, fallback=str, bytes_mode="base64"))
        is_fit = fitter.passes(text, budget=fitter.budget_for(source)) and fitter.masked(text) == text
        return item if is_fit else _with_text(item, item.content)

    def _excerpt_of(self, part: ToolReturnPart, source: ResultSource) -> ToolReply | None:
        """An excerpt of all but the part's files, in the form in which the model would get it."""
        text = part.model_response_str()
        try:
            value = None if isinstance(part.content, str) else load_exact_json(text)
        except ValueError:  # Text beside files, or a value such as bytes, whose JSON is one string, sent unquoted.
            value = None
        if value is None:
            return self.adapter.fitter.fit(text, source)
        return self.adapter.fitter.fit_json(value, source)


def _with_references(metadata: Any, reply: ToolReply) -> Any:
    """A tool's own metadata stays as it is. Ours may have the reference of its `content` already."""
    ours = as_metadata(reply)
    if isinstance(metadata, dict) and (earlier := cast("dict[str, Any]", metadata)).keys() == ours.keys():
        return {REFERENCES_KEY: [*earlier[REFERENCES_KEY], *ours[REFERENCES_KEY]]}
    return ours if metadata is None else cast("object", metadata)


def _in_the_form_of(content: object, items: list[Any]) -> Any:
    if isinstance(content, str):
        return items[0]
    # pydantic-ai keeps on a subclass of `list` how little it trusts the tools whose content another tool passes on.
    same: list[Any] = copy.copy(cast("list[Any]", content)) if isinstance(content, list) else []
    same[:] = items
    return same


def _text_of(item: object) -> str | None:
    if isinstance(item, TextContent):
        return item.content
    if isinstance(item, BinaryContent) and is_text_type(item.media_type):
        return to_text(item.data)
    return item if isinstance(item, str) else None


def _with_text(item: object, text: str) -> object:
    if isinstance(item, TextContent):  # Not a copy: a `StructuredContent` would keep its whole value.
        return TextContent(text, metadata=item.metadata)
    if isinstance(item, BinaryContent):
        return BinaryContent(
            to_bytes(text), media_type=item.media_type, identifier=item.identifier, vendor_metadata=item.vendor_metadata
        )
    return text


_ITEMS = BlockForm[Any](
    _text_of, _with_text, lambda item: f"File {item.identifier}:" if isinstance(item, BinaryContent) else ""
)
