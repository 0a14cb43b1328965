"""Fitting the results in a model's input that the OpenAI Agents SDK gives no way to replace as their tools return.

Those are the results of shell, patch and custom tools, and those that ended an earlier run or came from another agent.
The items of the input are the program's and stay whole, so each call of the model finds them again.
"""

from __future__ import annotations

import json
import threading
from collections import OrderedDict
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

from ...scopes._retained import Retained
from .._core.fitter import FittedBlocks, ResultFitter, ResultSource
from ._fitting import ModelsCall, digest_of
from ._parts import Parts

OTHER_CALLS = ("shell_call", "local_shell_call", "apply_patch_call", "custom_tool_call")
"""The types of the calls of local tools that are not functions, and that answer with text."""

_MOST_EXCERPTS = 1000


def parsed_arguments(arguments: str) -> dict[str, Any]:
    """Empty unless they are a JSON object."""
    try:
        return dict(json.loads(arguments))
    except (ValueError, TypeError):
        return {}


def call_of(item: Mapping[str, Any]) -> ModelsCall | None:
    """The call that an item of a model's input or output is, if it is one."""
    match item:
        case {"type": "function_call", "name": name, "arguments": arguments}:
            return ModelsCall(name, parsed_arguments(arguments))
        case {"type": "custom_tool_call", "name": name, "input": text}:
            return ModelsCall(name, {"input": text})
        case {"type": "shell_call", "action": {"commands": commands}}:
            return ModelsCall("shell", {"command": "; ".join(commands)})
        case {"type": "local_shell_call", "action": {"command": words}}:
            return ModelsCall("local_shell", {"command": " ".join(words)})
        case {"type": "apply_patch_call"}:
            return ModelsCall("apply_patch", {})
        case _:
            return None


def results_in(
    model_input: Iterable[Any], earlier_calls: Mapping[str, ModelsCall]
) -> Iterator[tuple[int, ModelsCall | None, dict[str, Any]]]:
    """Each result that has text, with its place in the input and its call, if that is known."""
    calls = dict(earlier_calls)
    for place, item in enumerate(model_input):
        if call := call_of(item):
            calls[item["call_id"]] = call
        elif str(item.get("type")).endswith("_output") and isinstance(item.get("output"), str | list):
            yield place, calls.get(item.get("call_id")), item


class InputFitter:
    """Serves all runs of an agent. It remembers its excerpts, so that a provider's cache of the prompt stays valid."""

    def __init__(self, fitter: ResultFitter) -> None:
        self.fitter = fitter
        self._excerpts: OrderedDict[str, FittedBlocks[Any]] = OrderedDict()
        self._lock = threading.Lock()

    def fit(self, model_input: list[Any], calls: Mapping[str, ModelsCall], not_to_shorten: Collection[str]) -> set[str]:
        """Replace results in the list, which is this call's own, and give the references that their excerpts have.

        `calls` may be missing from the input. The results of the tools in `not_to_shorten` are only masked.
        """
        mask, references = self.fitter.masker(), set[str]()
        for place, known_call, item in results_in(model_input, calls):
            if item.get("caller") and item["caller"].get("type") == "program":  # The model's own code reads it.
                continue
            own = item["output"]
            parts = [own] if isinstance(own, str) else own
            call = known_call or _unknown_call(item)
            if call and call.name not in not_to_shorten and (excerpt := self._shortened(item, parts, call)):
                parts = excerpt.blocks
                references |= {reference.id for reference in excerpt.reply.references}
            parts = Parts(parts).masked(mask)
            if (shown := parts[0] if isinstance(own, str) else parts) != own:
                model_input[place] = item | {"output": shown}
        return references

    def _shortened(self, item: Mapping[str, Any], parts: list[Any], call: ModelsCall) -> FittedBlocks[Any] | None:
        key = digest_of((item.get("call_id"), call, parts))
        with self._lock:
            if key in self._excerpts:
                self._excerpts.move_to_end(key)
                return self._excerpts[key]
        # The SDK shows a hook no `RunConfig`, so the conversation is not known here.
        source = ResultSource.of_call(call.name, call.arguments, Retained.unnamed(), _failure_in(item) is not None)
        if excerpt := Parts(parts).shortened(self.fitter, source, lambda text: _part_for(item, text)):
            with self._lock:
                self._excerpts[key] = excerpt
                if len(self._excerpts) > _MOST_EXCERPTS:
                    self._excerpts.popitem(last=False)
        return excerpt


def _unknown_call(item: Mapping[str, Any]) -> ModelsCall | None:
    """`None` for a function: only a server can have its call, and its result was fitted as it returned."""
    kind = item["type"].removesuffix("_call_output")
    return None if kind == "function" else ModelsCall(kind, {})


def _failure_in(item: Mapping[str, Any]) -> Mapping[str, Any] | None:
    """The outcome of the first of a shell's commands that has failed or timed out."""
    if item["type"] != "shell_call_output" or isinstance(item["output"], str):
        return None
    outcomes = (entry["outcome"] for entry in item["output"] if entry.get("outcome"))
    return next((outcome for outcome in outcomes if outcome.get("exit_code") != 0), None)


def _part_for(item: Mapping[str, Any], text: str) -> dict[str, Any]:
    """The part that stands for all the text of `item`."""
    if item["type"] == "shell_call_output":
        return {"stdout": text, "stderr": "", "outcome": _failure_in(item) or {"type": "exit", "exit_code": 0}}
    return {"type": "input_text", "text": text}
