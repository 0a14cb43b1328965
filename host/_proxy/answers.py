"""Fitting what an MCP server answers. Each method gives `None` for an answer that is to pass as it is.

A client shows its model either the content or the structured content, so each of the two has the whole budget.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import cast

import attrs

from ...delivery._analysis.json import load_exact_json
from ...delivery._values.budget import Budget
from ...delivery._values.channel import AS_JSON
from .._core.fitter import BlockForm, ResultFitter, ResultSource, beside, part_of
from .._core.tools import LONGEST_ERROR
from .messages import JsonObject, compact

_FOR_PROGRAMS = ("ui:", "skill:")
"""Resources that the client renders, or checks against a digest."""
_STRUCTURED = "structuredContent"
_CUT_NOTE = "[offcut] This value is cut to its beginning. An excerpt of all of it follows.\n"
_STAND_IN_SHARE = 0.5
_BROKEN_BY_A_MARKER = (
    "[offcut] The call has succeeded. It is marked as an error only since a masked secret does not fit its schema.\n"
)


def _text_of(block: JsonObject) -> str | None:
    """Of a text block, an embedded resource, or one of a resource's contents."""
    resource: JsonObject = block.get("resource", block)
    return None if resource.get("uri", "").startswith(_FOR_PROGRAMS) else resource.get("text")


def _with_text(block: JsonObject, text: str) -> JsonObject:
    if "resource" in block:
        return block | {"resource": _with_text(block["resource"], text)}
    is_no_longer_of_its_type = not (block.get("mimeType") or "text/").startswith("text/")
    return block | {"text": text} | ({"mimeType": "text/plain"} if is_no_longer_of_its_type else {})


def _title_of(block: JsonObject) -> str:
    uri = block.get("resource", block).get("uri")
    return f"==> {uri} <==" if uri else ""


_BLOCKS = BlockForm(_text_of, _with_text, _title_of)


class AnswerFitter:
    def __init__(self, fitter: ResultFitter, source: ResultSource) -> None:
        self._fitter = fitter
        self._source = source
        self._budget = fitter.budget_for(source)
        if source.style.failed:
            self._budget = attrs.evolve(self._budget, bytes=min(self._budget.bytes, LONGEST_ERROR))

    def error(self, error: JsonObject) -> JsonObject | None:
        reply = self._fitter.fit(error["message"], self._source, self._budget)
        return reply and error | {"message": reply.text}

    def resource(self, result: JsonObject) -> JsonObject | None:
        fitted = self._fitter.fit_blocks(result.get("contents", []), _BLOCKS, self._source)
        return fitted and result | {"contents": fitted.blocks}

    def tool_result(self, result: JsonObject, output_schema: Callable[[], JsonObject | None]) -> JsonObject | None:
        """`output_schema` gives the tool's, if it has one. It is asked only for long structured content."""
        blocks: list[JsonObject] = result.get("content", [])
        value = result.get(_STRUCTURED)
        if value is None or self._fitter.passes(_apart_from_media(value, blocks), budget=self._budget):
            fitted = self._fitter.fit_blocks(blocks, _BLOCKS, self._source, self._budget)
            return fitted and result | {"content": fitted.blocks}
        if (schema := output_schema()) is None:  # Without structured content, every client shows the text.
            content, excerpt = self._content_with(value, blocks, self._budget)
            return (
                {key: each for key, each in result.items() if key != _STRUCTURED} | {"content": content}
                if excerpt
                else None
            )
        return result | self._within_schema(value, blocks, schema)

    def with_valid_markers(
        self, result: JsonObject, output_schema: Callable[[], JsonObject | None]
    ) -> JsonObject | None:
        """A client refuses structured content in which a marker breaks a format. It checks none in an error."""
        value = result.get(_STRUCTURED)
        masked = self._fitter.masked(value)
        if masked == value or type(masked) is not type(value) or (declared := output_schema()) is None:
            return None
        from .pruning import Altered, OutputSchema, replaced, strings_in

        for place, text in list(strings_in(masked)):
            masked = replaced(masked, place, Altered(text)) if "[masked:" in text else masked
        if OutputSchema(declared).accepts(masked):
            return None
        said = {"type": "text", "text": _BROKEN_BY_A_MARKER + compact(masked)}
        others = [block for block in result.get("content", []) if not _only_repeat([_text_of(block) or ""], value)]
        return {key: each for key, each in result.items() if key != _STRUCTURED} | {
            "content": [said, *others],
            "isError": True,
        }

    def _within_schema(self, value: object, blocks: list[JsonObject], declared: JsonObject) -> JsonObject:
        # Not at the top, since jsonschema is slow to import.
        from .pruning import Altered, OutputSchema, replaced, strings_in

        schema = OutputSchema(declared)
        # The excerpt will be inside a JSON string, where it takes more room.
        channel = self._budget.channel
        budget = self._budget.on(channel._replace(encoding=channel.encoding._replace(escape=AS_JSON.escape)))
        texts = [text for text in map(_text_of, blocks) if text is not None]

        # Many servers give one text twice: as content, and as a field.
        place = next((place for place, text in strings_in(value) if [text] == texts), None)
        if place is not None:
            shell = replaced(value, place, Altered(_CUT_NOTE))
            room = beside(budget, compact(shell), _STAND_IN_SHARE) if schema.accepts(shell) else None
            if room and (fitted := self._fitter.fit_blocks(blocks, _BLOCKS, self._source, room)):
                stand_in = replaced(value, place, Altered(fitted.reply.text))
                return {"content": fitted.blocks, _STRUCTURED: stand_in if schema.accepts(stand_in) else value}

        beginning = schema.beginning(self._fitter.masked(value))  # A secret that is cut could not be known.
        room = beside(budget, _CUT_NOTE + compact(beginning), _STAND_IN_SHARE) or part_of(budget, _STAND_IN_SHARE)
        content, excerpt = self._content_with(value, blocks, room or budget)
        # A value that is cut and cannot say so would pass for the whole.
        stand_in = schema.with_note(beginning, _CUT_NOTE + excerpt) if excerpt else None
        return {"content": content, _STRUCTURED: value if stand_in is None else stand_in}

    def _content_with(self, value: object, blocks: list[JsonObject], budget: Budget) -> tuple[list[JsonObject], str]:
        """The content, with an excerpt of the structured `value` at its end; and that excerpt, if one was made."""
        texts = [text for text in map(_text_of, blocks) if text is not None]
        if _only_repeat(texts, value):
            own, room = [block for block in blocks if _text_of(block) is None], budget
        elif room := beside(budget, "".join(texts)[: budget.bytes], 0.5):
            own = blocks
        else:
            room = part_of(budget, 0.5) or budget
            fitted = self._fitter.fit_blocks(blocks, _BLOCKS, self._source, room)
            own = fitted.blocks if fitted else blocks
        if not (reply := self._fitter.fit_json(value, self._source, room)):
            return blocks, ""
        return [*own, {"type": "text", "text": reply.text}], reply.text


def _apart_from_media(value: object, blocks: list[JsonObject]) -> str:
    """As text, without the images and other binary data that it repeats from the content."""
    text = compact(value)
    for block in blocks:
        text = text.replace(block.get("data") or block.get("resource", block).get("blob") or "", "")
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
