"""Offcut for the OpenAI Agents SDK: `agent = with_offcut(Agent(...))`.

The SDK has no place between a program's checks of a result and the model, so a result is replaced as its tool returns.
These rules keep that from weakening any check:

1. A tool's invoker keeps its class, by which the SDK decides whether a person must approve a call.
2. Output guardrails judge the tool's own result, once, before any of it is stored. The SDK then gets their verdicts.
3. Extractors, and a `tool_use_behavior` that is a function, get the tool's own result too.
4. A tool's timeout covers the tool alone.
5. An excerpt shows nothing that the SDK would not have sent, such as a field that an object's `repr` hides.
6. Any other result in a model's input, such as a shell's or an earlier run's, is fitted and masked there.
7. Other tools than functions are not copied, since an approval is bound to the very object. So a call of one that holds
   a marker can only end the run.
"""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import json
import re
import weakref
from collections.abc import Awaitable, Callable, Iterable
from typing import Any, ClassVar, TypeVar, Unpack, cast

from agents import (
    Agent,
    AgentHooks,
    FunctionTool,
    FunctionToolResult,
    ItemHelpers,
    ModelBehaviorError,
    ModelResponse,
    RunContextWrapper,
    Tool,
    ToolGuardrailFunctionOutput,
    ToolOutputFileContent,
    ToolOutputGuardrail,
    ToolOutputGuardrailData,
    ToolOutputImage,
    ToolOutputText,
)
from agents.tool import FunctionToolCustomDataContext, invoke_function_tool
from agents.tool_context import ToolContext
from anyio.to_thread import run_sync
from pydantic import TypeAdapter
from pydantic_core import to_jsonable_python

from ..._base.constants import RECORD_NAME
from ..._base.quick_typing import NamedTuple
from ...scopes._retained import Retained
from .._core.fitter import ResultSource
from ._fitting import Adapter, AdapterOptions, ModelsCall, wanted_reference
from ._openai_input import OTHER_CALLS, InputFitter, call_of, parsed_arguments, results_in
from ._parts import Parts

__all__ = ["with_offcut"]

A = TypeVar("A", bound=Agent[Any])

_INPUT_FITTER = "_offcut_input_fitter"
_DATE = r'"[0-9]{4}-[0-9]{2}-[0-9]{2}[0-9T:.Z+-]*"'
_OutputBlock = ToolOutputText | ToolOutputImage | ToolOutputFileContent
_BLOCK = TypeAdapter[Any](_OutputBlock)

_Invoker = Callable[[ToolContext[Any], str], Awaitable[Any]]


def with_offcut(
    agent: A, *, conversation: Callable[[ToolContext[Any]], object] | None = None, **options: Unpack[AdapterOptions]
) -> A:
    """Fit the results of the agent's function tools and MCP servers, and give it `read`.

    It returns the same agent, changed, so that hand-offs which lead to it are covered too.
    `conversation` gives the ID, or the `Retained`, whose records a call has. By default it is the run's `group_id`.
    """
    adapter = Adapter(options, conversation or (lambda context: context.run_config and context.run_config.group_id))
    own_class: Any = type(agent).__base__ if _INPUT_FITTER in vars(type(agent)) else type(agent)

    # A subclass, since MCP tools exist only during a run, and `clone` keeps only an agent's class and fields.
    class WithOffcut(cast("type[Agent[Any]]", own_class)):
        hooks: Any = _WrappedField(_WatchingHooks)
        tool_use_behavior: Any = _WrappedField(_BehaviorOnOwnResults, only_if=callable)

        async def get_all_tools(self, run_context: RunContextWrapper[Any]) -> list[Tool]:
            tools = _FittedTools(adapter, _RunState.of(run_context))
            return tools.around(await super().get_all_tools(run_context), self)

    setattr(WithOffcut, _INPUT_FITTER, InputFitter(adapter.fitter))
    agent.__class__ = cast("type[A]", WithOffcut)
    return agent


class _FittedTools:
    """Wraps an agent's function tools, and adds `read`, for one turn."""

    def __init__(self, adapter: Adapter[ToolContext[Any]], run: _RunState) -> None:
        self._adapter = adapter
        self._fitter = adapter.fitter
        self._run = run

    def around(self, tools: list[Tool], agent: Agent[Any]) -> list[Tool]:
        read = self._fitter.read_tool
        self._adapter.check_names(tool.name for tool in tools)
        with_a_schema = (tool.name for tool in tools if getattr(tool, "output_json_schema", None) is not None)
        self._run.not_to_shorten |= {read.name, *with_a_schema}
        wrapped = (self._wrapped(tool, agent) if isinstance(tool, FunctionTool) else tool for tool in tools)
        return [*wrapped, FunctionTool(read.name, read.description, read.input_schema, self._read, False)]

    async def _read(self, context: ToolContext[Any], arguments: str) -> str:
        fields = parsed_arguments(context.tool_arguments)
        if wanted_reference(fields) in self._run.made_in_the_input:
            scope = Retained.unnamed()
        else:
            scope = self._adapter.scope_for_reading(fields, context, self._run.references.values())
        return (await run_sync(self._fitter.read, fields, scope)).text

    def _wrapped(self, tool: FunctionTool, agent: Agent[Any]) -> FunctionTool:
        # A result with a schema is only masked, which is quick. And the SDK must see its timeouts, to spare their text.
        moves_the_timeout = tool.timeout_seconds is not None and tool.output_json_schema is None

        async def invoke(context: ToolContext[Any], arguments: str) -> Any:
            self._run.replaced.pop(context.tool_call_id, None)
            if reason := self._fitter.refusal(parsed_arguments(arguments)):
                if tool.output_json_schema is not None:  # It has no way to answer in words.
                    raise ModelBehaviorError(reason)
                return reason
            if moves_the_timeout:
                result = await invoke_function_tool(function_tool=tool, context=context, arguments=arguments)
            else:
                result = await tool.on_invoke_tool(context, arguments)
            caller = getattr(context.tool_call, "caller", None)
            is_for_code = getattr(caller, "type", None) == "program" or _ends_the_run(tool, agent)
            return result if is_for_code else await self._for_the_model(result, tool, context)

        wrapped = copy.copy(tool)
        wrapped.on_invoke_tool = _of_the_same_class(tool.on_invoke_tool, invoke)
        wrapped.timeout_seconds = None if moves_the_timeout else tool.timeout_seconds
        if tool.tool_output_guardrails:
            wrapped.tool_output_guardrails = [self._replaying(*each) for each in enumerate(tool.tool_output_guardrails)]
        if tool.custom_data_extractor:
            wrapped.custom_data_extractor = self._on_the_own_result(tool.custom_data_extractor)
        return wrapped

    async def _for_the_model(self, result: object, tool: FunctionTool, context: ToolContext[Any]) -> object:
        call = ModelsCall(tool.name, parsed_arguments(context.tool_arguments))
        source = self._adapter.source(call, context)
        has_a_schema = tool.output_json_schema is not None  # The SDK would refuse an excerpt, and end the run.
        if not await run_sync(self._would_change, result, source, has_a_schema):
            return result
        replaced = _Replaced(result, [])
        for guardrail in tool.tool_output_guardrails or ():
            if replaced.is_allowed:
                data = ToolOutputGuardrailData(context, cast("Any", context.agent), result)
                replaced.verdicts.append(await guardrail.run(data))
        self._run.replaced[context.tool_call_id] = replaced
        if not replaced.is_allowed:
            return result
        if has_a_schema:
            return json.dumps(self._fitter.masked(_as_json(result)))
        shown = await run_sync(self._fitted, result, source)
        self._run.note_references(context.tool_call_id, call, _blocks_of(shown) or str(shown))
        return shown

    def _would_change(self, result: object, source: ResultSource, has_a_schema: bool) -> bool:
        if has_a_schema:
            with contextlib.suppress(ValueError):  # It is an error's text, or the SDK is about to refuse it.
                return self._fitter.masked(value := _as_json(result)) != value
            return False
        own = _blocks_of(result) or [str(result)]
        parts, budget = Parts(own), self._fitter.budget_for(source)
        return not parts.pass_whole(self._fitter, budget) or parts.masked(self._fitter.masker()) != own

    def _fitted(self, result: object, source: ResultSource) -> object:
        if blocks := _blocks_of(result):
            fitted = Parts(blocks).fitted(self._fitter, source)
            return list(map(_as_block, fitted.blocks)) if fitted else result
        text = str(result)  # As the SDK sends it.
        reply = None
        if not isinstance(result, str) and not self._fitter.passes(text, budget=self._fitter.budget_for(source)):
            with contextlib.suppress(ValueError):
                value = to_jsonable_python(result)
                if value == result or _reveals_no_more(value, text):
                    reply = self._fitter.fit_json(value, source)
        reply = reply or self._fitter.fit(text, source)
        return reply.text if reply else result

    def _replaying(self, place: int, guardrail: ToolOutputGuardrail[Any]) -> ToolOutputGuardrail[Any]:
        async def judge(data: ToolOutputGuardrailData) -> ToolGuardrailFunctionOutput:
            replaced = self._run.replaced.get(data.context.tool_call_id)
            return replaced.verdicts[place] if replaced else await guardrail.run(data)

        return ToolOutputGuardrail(judge, guardrail.get_name())

    def _on_the_own_result(self, extractor: Callable[[FunctionToolCustomDataContext], Any]) -> Callable[..., Any]:
        def extract(given: FunctionToolCustomDataContext) -> Any:
            context = given.tool_context
            replaced = self._run.replaced.get(context.tool_call_id)
            if replaced and replaced.is_allowed and context.tool_call:
                item = ItemHelpers.tool_call_output_item(context.tool_call, replaced.own)
                given = dataclasses.replace(given, output=replaced.own, raw_item=item)
            return extractor(given)

        return extract


class _Replaced(NamedTuple):
    """A tool's own result, in whose place the SDK has got an excerpt or a masked copy."""

    own: object
    verdicts: list[ToolGuardrailFunctionOutput]
    """Those of its output guardrails, up to the first that has refused it."""

    @property
    def is_allowed(self) -> bool:
        return all(verdict.behavior["type"] == "allow" for verdict in self.verdicts)


class _RunState:
    """What the agents of one run have in common."""

    _all: ClassVar[weakref.WeakKeyDictionary[RunContextWrapper[Any], _RunState]] = weakref.WeakKeyDictionary()

    def __init__(self) -> None:
        self.replaced: dict[str, _Replaced] = {}
        """The results of this turn, by the IDs of their calls."""
        self.references: dict[str, tuple[ModelsCall, str]] = {}
        """By the ID of each call, that call and the references that its result has had."""
        self.other_calls: dict[str, ModelsCall] = {}
        """The last response's calls of other tools than functions, by their IDs."""
        self.not_to_shorten: set[str] = set()
        """The names of `read`, and of the tools whose results must keep to a schema."""
        self.made_in_the_input: set[str] = set()
        """The references of what was shortened in a model's input. Those records belong to no conversation."""

    @classmethod
    def of(cls, context: RunContextWrapper[Any]) -> _RunState:
        return cls._all.setdefault(context, cls())

    def note_references(self, call_id: str, call: ModelsCall, output: str | list[Any]) -> None:
        if found := re.findall(RECORD_NAME, output if isinstance(output, str) else str(Parts(output))):
            self.references[call_id] = call, " ".join(found)

    def begin_turn(self, model_input: Iterable[Any]) -> None:
        """The input has the results of earlier runs too, and those from before an interruption."""
        self.replaced.clear()
        for _, call, item in results_in(model_input, self.other_calls):
            if call and item["type"] == "function_call_output":
                self.note_references(item["call_id"], call, item["output"])


class _WrappedField:
    """A field of an agent that keeps the program's own value, and is read through a wrapper."""

    def __init__(self, wrapper: type[Any], only_if: Callable[[object], bool] = lambda value: True) -> None:
        self._wrapper = wrapper
        self._only_if = only_if

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, agent: object, owner: type | None = None) -> object:
        value = None if agent is None else vars(agent)[self._name]
        return self._wrapper(value) if self._only_if(value) else value

    def __set__(self, agent: object, value: Any) -> None:
        vars(agent)[self._name] = value.own if isinstance(value, self._wrapper) else value


class _WatchingHooks(AgentHooks[Any]):
    """Calls the agent's own hooks. It also fits the model's input, and refuses calls that hold a marker."""

    def __init__(self, own: AgentHooks[Any] | None) -> None:
        self.own = own

    def __getattribute__(self, name: str) -> Any:
        own = super().__getattribute__("own")
        is_ours = own is None or name in ("own", "on_llm_start", "on_llm_end") or name.startswith("__")
        return super().__getattribute__(name) if is_ours else getattr(own, name)

    async def on_llm_start(
        self, context: RunContextWrapper[Any], agent: Any, system_prompt: str | None, input_items: list[Any]
    ) -> None:
        run = _RunState.of(context)
        run.begin_turn(input_items)
        if self.own:
            await self.own.on_llm_start(context, agent, system_prompt, input_items)
        if inputs := getattr(agent, _INPUT_FITTER, None):
            run.made_in_the_input |= await run_sync(inputs.fit, input_items, run.other_calls, run.not_to_shorten)

    async def on_llm_end(self, context: RunContextWrapper[Any], agent: Any, response: ModelResponse) -> None:
        if self.own:
            await self.own.on_llm_end(context, agent, response)
        calls = [item for item in response.output if getattr(item, "type", None) in OTHER_CALLS]
        # If a server keeps the conversation, the next input has only their results.
        items = (call.model_dump() for call in calls)
        _RunState.of(context).other_calls = {item["call_id"]: call for item in items if (call := call_of(item))}
        if (inputs := getattr(agent, _INPUT_FITTER, None)) and (reason := inputs.fitter.refusal(calls)):
            raise ModelBehaviorError(reason)


class _BehaviorOnOwnResults(NamedTuple):
    """A `tool_use_behavior` that is a function, given the tools' own results."""

    own: Callable[[RunContextWrapper[Any], list[FunctionToolResult]], Any]

    def __call__(self, context: RunContextWrapper[Any], results: list[FunctionToolResult]) -> Any:
        def restored(result: FunctionToolResult) -> FunctionToolResult:
            replaced = _RunState.of(context).replaced.get(getattr(result.run_item, "call_id", ""))
            return dataclasses.replace(result, output=replaced.own) if replaced and replaced.is_allowed else result

        return self.own(context, list(map(restored, results)))


def _reveals_no_more(value: object, text: str) -> bool:
    """Whether each word of this JSON value is in the text too. Only dates and constants are spelled otherwise."""
    words = re.findall(r"\w+", re.sub(_DATE, "", json.dumps(value, ensure_ascii=False)))
    return set(words) <= {*re.findall(r"\w+", text), "true", "false", "null"}


def _of_the_same_class(own: _Invoker, invoke: _Invoker) -> _Invoker:
    """`invoke`, as an object of the class of `own` if that is one of the SDK's."""
    if not type(own).__module__.startswith("agents."):
        return invoke
    invoker: Any = copy.copy(own)
    invoker.__class__ = type(type(own).__name__, (type(own),), {"__call__": staticmethod(invoke)})
    return invoker


def _ends_the_run(tool: FunctionTool, agent: Agent[Any]) -> bool:
    """Whether the tool's result is the program's answer, which no model reads."""
    behavior = agent.tool_use_behavior
    if isinstance(behavior, dict):
        return any(name in behavior["stop_at_tool_names"] for name in (tool.name, tool.qualified_name))
    return behavior == "stop_on_first_tool"


def _as_json(result: object) -> object:
    """The result of a tool with an output schema, as a JSON value. Raises `ValueError`."""
    return json.loads(result) if isinstance(result, str) else to_jsonable_python(result)


def _blocks_of(result: object) -> list[dict[str, Any]]:
    """The result as a list of blocks in JSON. Empty unless it is made of the SDK's texts, images and files."""
    blocks = list(cast("list[object]", result)) if isinstance(result, list | tuple) else [result]
    if not all(map(_is_block, blocks)):
        return []
    return [_BLOCK.dump_python(_BLOCK.validate_python(block), exclude_none=True) for block in blocks]


def _as_block(part: object) -> object:
    return ToolOutputText(text=part) if isinstance(part, str) else _BLOCK.validate_python(part)


def _is_block(item: Any) -> bool:
    try:
        return (
            bool(_BLOCK.validate_python(item))
            if isinstance(item, dict) and "type" in item
            else isinstance(item, _OutputBlock)
        )
    except ValueError:
        return False
