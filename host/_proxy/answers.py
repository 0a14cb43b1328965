"""Fitting what an MCP server answers: tool results, resources, prompts, tasks and errors.

A client shows its model either the content or the structured content, so each of the two has the whole budget.
Claude Code and Codex show only the structured content. If the tool has an output schema, a long value is therefore
replaced by a small stand-in that carries the excerpt and still satisfies the schema. If there can be no stand-in, the
result is marked as an error, which no client checks against the schema, and says that the call has succeeded.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import cast

import mcp_types as types

from ..._base.constants import DEFAULT_TOKENS
from ..._base.frozen import evolve
from ..._base.text import mend_surrogates
from ...catalog._catalog import ModuleFault
from ...delivery._analysis.json import load_exact_json
from ...delivery._values.budget import Budget
from ...delivery._values.channel import AS_JSON
from .._core.fitter import ResultFitter, ResultSource, beside, part_of
from .._core.tools import LONGEST_ERROR
from .blocks import BLOCK_FORM, TEXT_BLOCK, binary_data_of, blocks_in, joined, labels_of, text_of, texts_of, with_text
from .messages import JsonObject, compact, member, without
from .schemas import OUR_KEY, Altered, OutputSchema, replaced, strings_in

SchemaSource = Callable[[], JsonObject | None]
"""Gives the tool's output schema, if it has one. It may have to ask the server, so it is called only when needed."""

_FIELDS_FOR_THE_CLIENT = ("_meta", "resultType", "ttlMs", "cacheScope", "requestState", "inputRequests")
_FIELDS_OF_A_TASK = ("taskId", "status", "createdAt", "lastUpdatedAt", "ttl", "pollInterval", "pollIntervalMs")
_ERRORS_FOR_THE_CLIENT = (
    types.URL_ELICITATION_REQUIRED,
    types.MISSING_REQUIRED_CLIENT_CAPABILITY,
    types.UNSUPPORTED_PROTOCOL_VERSION,
)
"""The client acts on their `data`."""
_RESOURCES_FOR_THE_CLIENT = ("ui:", "skill:")
"""The client renders them, or checks them against a digest."""
_IMMEDIATE_RESPONSE = "io.modelcontextprotocol/model-immediate-response"
"""The one key of `_meta` that is for a model, which gets it while a task runs."""
_BUDGETS_FOR_A_PROMPT = 5
"""A prompt is instructions that a person has chosen, so an ordinary one should arrive whole."""

_STRUCTURED = "structuredContent"
_CUT_NOTE = "[offcut] This value is cut to its beginning. An excerpt of all of it follows.\n"
_HALF = 0.5
_NO_FAILURE = "[offcut] The call has succeeded. It is marked as an error only since {} does not fit its schema.\n"


class AnswerFitter:
    """Fits one answer. Each public method gives a value that equals its argument if that is to pass as it is."""

    def __init__(self, fitter: ResultFitter, source: ResultSource) -> None:
        self._fitter = fitter
        self._source = source
        budget = fitter.budget_for(source)
        self._budget = _for_an_error(budget) if source.style.failed else budget

    def error(self, error: JsonObject) -> JsonObject:
        """Its message and its data share the budget."""
        if self._fitter.passes(compact(error), budget=self._budget):
            return error
        room = self._budget
        if "data" in error and error.get("code") not in _ERRORS_FOR_THE_CLIENT:
            error = self._with_field(error, "data", half := _half_of(room))
            room = _beside(room, compact(error["data"])) or half
        return self._with_unknown_fields(self._with_field(error, "message", room), "code", "message", "data")

    def resource(self, result: JsonObject, uri: str) -> JsonObject:
        """`result` is what was read at `uri`."""
        if uri.startswith(_RESOURCES_FOR_THE_CLIENT):
            return result
        result = self._with_blocks(result, "contents", {"uri": uri, "mimeType": "text/plain"})
        return self._with_unknown_fields(result, "contents")

    def prompt(self, result: JsonObject) -> JsonObject:
        """Its messages are fitted as blocks whose labels have the role."""
        budget = part_of(self._budget, _BUDGETS_FOR_A_PROMPT) or self._budget
        blocks = [
            {"role": "user"} | without(message, "content", "_meta") | block
            for message in blocks_in(result.get("messages"))
            for block in blocks_in(message.get("content"))
        ]
        if (fitted := self._blocks(blocks, budget, TEXT_BLOCK | {"role": "user"})) != blocks:
            result = result | {
                "messages": [{"role": each["role"], "content": without(each, "role")} for each in fitted]
            }
        result = self._with_field(result, "description", self._budget)
        return self._with_unknown_fields(result, "messages", "description")

    def task(self, task: JsonObject) -> JsonObject:
        """All of it but its result or error, which is an answer of its own."""
        task = self._with_immediate_response(self._with_field(task, "statusMessage", self._budget))
        return self._with_unknown_fields(task, *_FIELDS_OF_A_TASK, "statusMessage", "result", "error")

    def tool_result(self, result: JsonObject, output_schema: SchemaSource) -> JsonObject:
        """In any version's form: with content, with `toolResult`, or with the task that will have the result."""
        known = ["content", _STRUCTURED, "isError", "toolResult"]
        if task := member(result, "task"):
            result = self._with_immediate_response(result) | {"task": self.task(task)}
            known.append("task")
        result = self._with_unknown_fields(self._with_field(result, "toolResult", self._budget), *known)
        value, blocks = result.get(_STRUCTURED), blocks_in(result.get("content"))
        if value is None or self._fitter.passes(_apart_from_media(value, blocks), budget=self._budget):
            result = self._with_blocks(result, "content", TEXT_BLOCK)
        else:
            result = self._with_long_value(result, blocks, output_schema)
        return self._with_valid_markers(result, output_schema)

    def _with_field(self, holder: JsonObject, name: str, budget: Budget) -> JsonObject:
        """If that field is long, its excerpt takes its place, whatever type it had."""
        excerpt = self._excerpt(holder[name], budget) if name in holder else ""
        return holder | {name: excerpt} if excerpt else holder

    def _with_unknown_fields(self, holder: JsonObject, *known: str) -> JsonObject:
        """Some clients show a model the whole answer as JSON."""
        unknown = without(holder, *known, *_FIELDS_FOR_THE_CLIENT)
        excerpt = self._excerpt(unknown, self._budget)
        return without(holder, *unknown) | {OUR_KEY: excerpt} if excerpt else holder

    def _with_immediate_response(self, result: JsonObject) -> JsonObject:
        meta = member(result, "_meta")
        return result | {"_meta": self._with_field(meta, _IMMEDIATE_RESPONSE, self._budget)} if meta else result

    def _excerpt(self, value: object, budget: Budget) -> str:
        """Empty if the value fits, or cannot be shortened."""
        if self._fitter.passes(value if isinstance(value, str) else compact(value), budget=budget):
            return ""
        if isinstance(value, str):
            reply = self._fitter.fit(value, self._source, budget)
        else:
            reply = self._fitter.fit_json(value, self._source, budget)
        # If storing fails, the reply is the whole value, masked.
        return reply.text if reply and self._fitter.passes(reply.text, budget=budget) else ""

    def _with_blocks(self, result: JsonObject, name: str, label: JsonObject) -> JsonObject:
        blocks = blocks_in(result.get(name))
        fitted = self._blocks(blocks, self._budget, label)
        return result if fitted == blocks else result | {name: fitted}

    def _blocks(self, blocks: list[JsonObject], budget: Budget, label: JsonObject) -> list[JsonObject]:
        """If their labels take too much of the budget, they become one block with this `label`."""
        if (labels := labels_of(blocks)) and not self._fitter.passes(*texts_of(blocks), labels, budget=budget):
            if room := _beside(budget, labels):
                budget = room
            else:
                blocks = joined(blocks, label)
        fitted = self._fitter.fit_blocks(blocks, BLOCK_FORM, self._source, budget)
        return fitted.blocks if fitted else blocks

    def _with_long_value(self, result: JsonObject, blocks: list[JsonObject], output_schema: SchemaSource) -> JsonObject:
        value = result[_STRUCTURED]
        try:
            schema = None if (declared := output_schema()) is None else OutputSchema(declared)
            if schema and (fields := self._with_text_twice(value, blocks, schema)):
                return result | fields
            if schema and (fields := self._with_stand_in(value, blocks, schema)):
                return result | fields
            would_be_refused = schema is not None and schema.accepts(value)  # If it is invalid, nobody is checking.
        except Exception as error:
            self._log_unusable_schema(error)
            would_be_refused = True
        # Without structured content, every client shows the text.
        if not would_be_refused:
            content, excerpt = self._content_with(value, blocks, self._budget)
            return without(result, _STRUCTURED) | {"content": content} if excerpt else result
        said, budget = _NO_FAILURE.format("its excerpt"), _for_an_error(self._budget)
        content, excerpt = self._content_with(value, blocks, _beside(budget, said) or budget)
        return _as_an_error(result, said, content) if excerpt else result

    def _with_text_twice(self, value: object, blocks: list[JsonObject], schema: OutputSchema) -> JsonObject | None:
        """Many servers give one text both as content and as a field. Its excerpt can then stand in both places."""
        texts = texts_of(blocks)
        if (place := next((place for place, text in strings_in(value) if [text] == texts), None)) is None:
            return None
        skeleton = replaced(value, place, Altered(_CUT_NOTE))
        room = _beside(_in_a_string(self._budget), compact(skeleton) + labels_of(blocks))
        if not (room and schema.accepts(skeleton) and (excerpt := self._excerpt(texts[0], room))):
            return None
        stand_in = replaced(value, place, Altered(excerpt))
        content = [block if text_of(block) is None else with_text(block, excerpt) for block in blocks]
        return {"content": content, _STRUCTURED: stand_in} if schema.accepts(stand_in) else None

    def _with_stand_in(self, value: object, blocks: list[JsonObject], schema: OutputSchema) -> JsonObject | None:
        """`None` if no valid beginning is short and has room for the excerpt, without which it would look whole."""
        budget = _in_a_string(self._budget)
        masked = self._fitter.masked(value)  # A secret that is cut could not be known.
        beginning = schema.beginning(masked)
        if not _beside(budget, compact(beginning)):
            beginning = schema.beginning(masked, keys=1)
        # A small budget is overrun rather than have every long result marked as an error.
        longest = Budget(max(self._budget.tokens, DEFAULT_TOKENS))
        is_short = self._fitter.passes(compact(beginning), budget=longest)
        if not is_short or schema.with_note(beginning, _CUT_NOTE) is None:
            return None
        room = _beside(budget, _CUT_NOTE + compact(beginning)) or _half_of(budget)
        content, excerpt = self._content_with(value, blocks, room)
        stand_in = schema.with_note(beginning, _CUT_NOTE + excerpt) if excerpt else None
        return None if stand_in is None else {"content": content, _STRUCTURED: stand_in}

    def _content_with(self, value: object, blocks: list[JsonObject], budget: Budget) -> tuple[list[JsonObject], str]:
        """The content, with an excerpt of the structured `value` at its end; and that excerpt, if one was made."""
        own = [block for block in blocks if text_of(block) is None] if _only_repeat(texts_of(blocks), value) else blocks
        if not (room := _beside(budget, "".join(texts_of(own)) + labels_of(own))):
            room = _half_of(budget)
            own = self._blocks(own, room, TEXT_BLOCK)
        excerpt = self._excerpt(value, room)
        return [*own, TEXT_BLOCK | {"text": excerpt}], excerpt

    def _with_valid_markers(self, result: JsonObject, output_schema: SchemaSource) -> JsonObject:
        """Make it an error if a marker breaks its schema: a client would refuse it, but checks no error."""
        value = result.get(_STRUCTURED)
        masked = self._fitter.masked(value)
        if masked == value or type(masked) is not type(value):
            return result
        for place, text in list(strings_in(masked)):
            masked = replaced(masked, place, Altered(text)) if "[masked:" in text else masked
        try:
            if (declared := output_schema()) is None or OutputSchema(declared).accepts(masked):
                return result
        except Exception as error:
            self._log_unusable_schema(error)
            return result
        others = [each for each in blocks_in(result.get("content")) if not _only_repeat([text_of(each) or ""], value)]
        return _as_an_error(result, _NO_FAILURE.format("a masked secret") + compact(masked), others)

    def _log_unusable_schema(self, error: Exception) -> None:
        ModuleFault.logged("", f"the output schema of {self._source.name!r} cannot be used", error)


def _as_an_error(result: JsonObject, reason: str, content: list[JsonObject]) -> JsonObject:
    return without(result, _STRUCTURED) | {"content": [TEXT_BLOCK | {"text": reason}, *content], "isError": True}


def _for_an_error(budget: Budget) -> Budget:
    return evolve(budget, bytes=min(budget.bytes, LONGEST_ERROR))


def _in_a_string(budget: Budget) -> Budget:
    """An excerpt takes more room inside a JSON string."""
    channel = budget.channel
    return budget.on(channel._replace(encoding=channel.encoding._replace(escape=AS_JSON.escape)))


def _half_of(budget: Budget) -> Budget:
    return part_of(budget, _HALF) or budget


def _beside(budget: Budget, text: str) -> Budget | None:
    """What is left beside `text`, if that takes no more than half. The rest of a long text need not be measured."""
    return beside(budget, mend_surrogates(text[: budget.bytes]), _HALF)


def _apart_from_media(value: object, blocks: list[JsonObject]) -> str:
    """The value as text, without the images and other binary data that it repeats from the content."""
    text = compact(value)
    for data in filter(None, map(binary_data_of, blocks)):
        text = text.replace(data, "")
    return text


def _only_repeat(texts: list[str], value: object) -> bool:
    """Whether the text blocks are the value over again: as JSON, or as the one field that wraps them."""
    try:
        said = [load_exact_json(text) for text in texts]
    except ValueError:
        said = texts
    fields = list(cast("JsonObject", value).values()) if isinstance(value, dict) else []
    meanings = cast("list[object]", [value, *fields] if len(fields) == 1 else [value])
    return any(each in (said, texts) or [each] in (said, texts) for each in meanings)
