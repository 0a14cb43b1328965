"""Offcut for the OpenAI Agents SDK: `agent = with_offcut(Agent(...))`."""

from __future__ import annotations

import contextlib
import copy
import json
from collections.abc import Callable
from typing import Any, TypeVar, Unpack, cast

from agents import Agent, FunctionTool, RunContextWrapper, Tool, ToolOutputFileContent, ToolOutputImage, ToolOutputText
from agents.tool_context import ToolContext
from anyio.to_thread import run_sync
from pydantic import TypeAdapter
from pydantic_core import to_jsonable_python

from .._core.results import BlockForm, ResultFitter
from .._core.sources import ResultSource
from ._fitting import AdapterOptions, fitter_for, name_is_taken, scope_of

__all__ = ["with_offcut"]

A = TypeVar("A", bound=Agent[Any])

_MARK = "_has_offcut"
_BLOCK_CLASSES = (ToolOutputText, ToolOutputImage, ToolOutputFileContent)


def with_offcut(
    agent: A, *, conversation: Callable[[ToolContext[Any]], object] | None = None, **options: Unpack[AdapterOptions]
) -> A:
    """Fit the results of the agent's function tools and MCP servers, and give it `read`.

    It returns the same agent, changed, so that hand-offs which lead to it are covered too.
    `conversation` gives the ID, or the `Retained`, whose records a call has. By default it is the run's `group_id`.
    """
    tools = _FittedTools(fitter_for(options), conversation or _group_id)
    own_class: Any = type(agent).__base__ if _MARK in vars(type(agent)) else type(agent)

    # A subclass, since MCP tools exist only during a run, and `clone` keeps only an agent's class and fields.
    class WithOffcut(cast("type[Agent[Any]]", own_class)):
        async def get_all_tools(self, run_context: RunContextWrapper[Any]) -> list[Tool]:
            return tools.around(await super().get_all_tools(run_context), self)

    setattr(WithOffcut, _MARK, True)
    agent.__class__ = cast("type[A]", WithOffcut)
    return agent


def _group_id(context: ToolContext[Any]) -> object:
    return context.run_config and context.run_config.group_id


def _ends_the_run(tool: FunctionTool, agent: Agent[Any]) -> bool:
    """Then its result is the program's answer."""
    behavior = agent.tool_use_behavior
    if isinstance(behavior, dict):
        return any(name in behavior["stop_at_tool_names"] for name in (tool.name, tool.qualified_name))
    return behavior == "stop_on_first_tool"


class _FittedTools:
    def __init__(self, fitter: ResultFitter, conversation: Callable[[ToolContext[Any]], object]) -> None:
        self._fitter = fitter
        self._conversation = conversation
        tool = fitter.read_tool
        self.read = FunctionTool(tool.name, tool.description, tool.input_schema, self._read, strict_json_schema=False)

    def around(self, tools: list[Tool], agent: Agent[Any]) -> list[Tool]:
        if any(tool.name == self.read.name for tool in tools):
            raise name_is_taken(self.read.name)
        wrapped = (
            self._wrapped(tool) if isinstance(tool, FunctionTool) and not _ends_the_run(tool, agent) else tool
            for tool in tools
        )
        return [*wrapped, self.read]

    async def _read(self, context: ToolContext[Any], arguments: str) -> str:
        return (await run_sync(self._fitter.read, _parsed(arguments), scope_of(self._conversation(context)))).text

    def _wrapped(self, tool: FunctionTool) -> FunctionTool:
        if tool.output_json_schema is not None:  # The SDK would refuse an excerpt, and end the run.
            return tool

        async def invoke(context: ToolContext[Any], arguments: str) -> Any:
            result = await tool.on_invoke_tool(context, arguments)
            caller = getattr(context.tool_call, "caller", None)
            if getattr(caller, "type", None) == "program":  # It is the model's code that reads this, not the model.
                return result
            source = ResultSource.of_call(tool.name, _parsed(arguments), scope_of(self._conversation(context)))
            return await run_sync(self._fitted, result, source)

        wrapped = copy.copy(tool)
        wrapped.on_invoke_tool = invoke
        return wrapped

    def _fitted(self, result: object, source: ResultSource) -> object:
        blocks = list(cast("list[object]", result)) if isinstance(result, list | tuple) else [result]
        if blocks and all(map(_is_block, blocks)):
            fitted = self._fitter.fit_blocks(blocks, _BLOCKS, source)
            return fitted.blocks if fitted else cast("object", result)
        text = str(cast("object", result))  # As the SDK sends it.
        reply = None
        if not isinstance(result, str) and not self._fitter.passes(text, budget=self._fitter.budget_for(source)):
            with contextlib.suppress(ValueError):
                reply = self._fitter.fit_json(to_jsonable_python(result), source)
        reply = reply or self._fitter.fit(text, source)
        return reply.text if reply else cast("object", result)


def _parsed(arguments: str) -> dict[str, Any]:
    try:
        return dict(json.loads(arguments))
    except (ValueError, TypeError):
        return {}


def _is_block(item: Any) -> bool:
    try:
        return isinstance(item, _BLOCK_CLASSES) or (
            isinstance(item, dict) and "type" in item and bool(_BLOCK.validate_python(item))
        )
    except ValueError:
        return False


def _text_of(block: Any) -> str | None:
    return getattr(_BLOCK.validate_python(block), "text", None)


_BLOCK = TypeAdapter[Any](ToolOutputText | ToolOutputImage | ToolOutputFileContent)
_BLOCKS = BlockForm[Any](_text_of, lambda _, text: ToolOutputText(text=text))
