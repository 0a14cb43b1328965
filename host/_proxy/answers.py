"""Fitting what an MCP server answers: tool results, resources and errors.

A client shows its model either the content or the structured content, so each of the two has the whole budget.
Claude Code and Codex show only the structured content. If the tool has an output schema, a long value is therefore
_replaced by a small stand-in that carries the excerpt and still satisfies the schema.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from decimal import Decimal
from typing import TYPE_CHECKING, Any, cast

from ..._base.frozen import evolve
from ...delivery._analysis.json import load_exact_json
from ...delivery._values.budget import Budget
from ...delivery._values.channel import AS_JSON
from .._core.fitter import BlockForm, ResultFitter, ResultSource, beside, part_of
from .._core.tools import LONGEST_ERROR
from .messages import JsonObject, compact

if TYPE_CHECKING:
    from jsonschema import ValidationError

_Place = tuple[str | int, ...]

_FOR_PROGRAMS = ("ui:", "skill:")
"""Resources that the client renders, or checks against a digest."""
_STRUCTURED = "structuredContent"
_CUT_NOTE = "[offcut] This value is cut to its beginning. An excerpt of all of it follows.\n"
_STAND_IN_SHARE = 0.5
_BROKEN_BY_A_MARKER = (
    "[offcut] The call has succeeded. It is marked as an error only since a masked secret does not fit its schema.\n"
)

_OUR_KEY = "offcut"
_CUT_MARK = "[... cut]"
_FIRST_SIZES: dict[type, int] = {str: 60, list: 1, dict: 12}
_GROWTH = 4
_MOST_PLACES_TRIED = 50
_TO_BE_COPIED = r"(?i)cursor|token|next|page|id$|ur[il]$|key$|path$"
"""Names of fields whose values a model must copy into its next call."""


class AnswerFitter:
    """Fits one answer. Each public method gives `None` if the answer is to pass as it is."""

    def __init__(self, fitter: ResultFitter, source: ResultSource) -> None:
        self._fitter = fitter
        self._source = source
        self._budget = fitter.budget_for(source)
        if source.style.failed:
            self._budget = evolve(self._budget, bytes=min(self._budget.bytes, LONGEST_ERROR))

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
            return _without_structure(result) | {"content": content} if excerpt else None
        return result | self._within_schema(value, blocks, schema)

    def with_valid_markers(
        self, result: JsonObject, output_schema: Callable[[], JsonObject | None]
    ) -> JsonObject | None:
        """Make it an error if a marker breaks its schema: a client would refuse it, but checks no error."""
        value = result.get(_STRUCTURED)
        masked = self._fitter.masked(value)
        if masked == value or type(masked) is not type(value) or (declared := output_schema()) is None:
            return None
        for place, text in list(_strings_in(masked)):
            masked = _replaced(masked, place, _Altered(text)) if "[masked:" in text else masked
        if OutputSchema(declared).accepts(masked):
            return None
        said = {"type": "text", "text": _BROKEN_BY_A_MARKER + compact(masked)}
        others = [block for block in result.get("content", []) if not _only_repeat([_text_of(block) or ""], value)]
        return _without_structure(result) | {"content": [said, *others], "isError": True}

    def _within_schema(self, value: object, blocks: list[JsonObject], declared: JsonObject) -> JsonObject:
        """The content and the structured content, for a long `value` that must satisfy the schema `declared`."""
        schema = OutputSchema(declared)
        # The excerpt will be inside a JSON string, where it takes more room.
        channel = self._budget.channel
        budget = self._budget.on(channel._replace(encoding=channel.encoding._replace(escape=AS_JSON.escape)))
        texts = _texts_of(blocks)

        # Many servers give one text twice: as content, and as a field.
        place = next((place for place, text in _strings_in(value) if [text] == texts), None)
        if place is not None:
            skeleton = _replaced(value, place, _Altered(_CUT_NOTE))
            room = beside(budget, compact(skeleton), _STAND_IN_SHARE) if schema.accepts(skeleton) else None
            if room and (fitted := self._fitter.fit_blocks(blocks, _BLOCKS, self._source, room)):
                stand_in = _replaced(value, place, _Altered(fitted.reply.text))
                return {"content": fitted.blocks, _STRUCTURED: stand_in if schema.accepts(stand_in) else value}

        beginning = schema.beginning(self._fitter.masked(value))  # A secret that is cut could not be known.
        room = beside(budget, _CUT_NOTE + compact(beginning), _STAND_IN_SHARE) or part_of(budget, _STAND_IN_SHARE)
        content, excerpt = self._content_with(value, blocks, room or budget)
        # A value that is cut and cannot say so would pass for the whole.
        stand_in = schema.with_note(beginning, _CUT_NOTE + excerpt) if excerpt else None
        return {"content": content, _STRUCTURED: value if stand_in is None else stand_in}

    def _content_with(self, value: object, blocks: list[JsonObject], budget: Budget) -> tuple[list[JsonObject], str]:
        """The content, with an excerpt of the structured `value` at its end; and that excerpt, if one was made."""
        texts = _texts_of(blocks)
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


def _text_of(block: JsonObject) -> str | None:
    """The text of a text block, an embedded resource, or one of a resource's contents."""
    resource: JsonObject = block.get("resource", block)
    return None if resource.get("uri", "").startswith(_FOR_PROGRAMS) else resource.get("text")


def _texts_of(blocks: list[JsonObject]) -> list[str]:
    return [text for text in map(_text_of, blocks) if text is not None]


def _with_text(block: JsonObject, text: str) -> JsonObject:
    if "resource" in block:
        return block | {"resource": _with_text(block["resource"], text)}
    is_no_longer_of_its_type = not (block.get("mimeType") or "text/").startswith("text/")
    return block | {"text": text} | ({"mimeType": "text/plain"} if is_no_longer_of_its_type else {})


def _title_of(block: JsonObject) -> str:
    uri = block.get("resource", block).get("uri")
    return f"==> {uri} <==" if uri else ""


_BLOCKS = BlockForm(_text_of, _with_text, _title_of)


def _without_structure(result: JsonObject) -> JsonObject:
    return {key: each for key, each in result.items() if key != _STRUCTURED}


def _apart_from_media(value: object, blocks: list[JsonObject]) -> str:
    """The value as text, without the images and other binary data that it repeats from the content."""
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


class OutputSchema:
    """Makes stand-ins for a tool's values. One is the value's own beginning, grown wherever the schema rejects it."""

    def __init__(self, schema: JsonObject) -> None:
        from jsonschema import Draft202012Validator, validators  # Not at the top: it is slow to import.
        from referencing import Registry

        kind: Any = validators.validator_for(schema, Draft202012Validator)
        # Numbers are decimals here, and `1.0` is an integer too.
        types = kind.TYPE_CHECKER.redefine("integer", _is_an_integer)
        kind = cast("Any", validators).extend(kind, type_checker=types)
        # With an empty registry, a `$ref` to a URL is an error and not a download.
        self._validator = kind(schema, format_checker=_AlteredHasNoFormat(), registry=Registry[Any]())

    def accepts(self, value: object) -> bool:
        return self._validator.is_valid(value)

    def beginning(self, value: object) -> object:
        """As little of `value` as is valid. If it is not valid itself, neither is this."""
        sizes: dict[_Place, int] = {}
        while True:
            cut_at: dict[_Place, int] = {}
            pruned = _pruned(value, (), sizes, cut_at)
            faults = set(_places_of(self._validator.iter_errors(pruned)))
            # A rule such as `enum` or `uniqueItems` reports the whole, though it is a part that was cut.
            blamed = faults & cut_at.keys() or {place for place in cut_at if _is_within(place, faults)}
            if not blamed:
                return pruned
            sizes |= {place: cut_at[place] * _GROWTH for place in blamed}

    def with_note(self, value: object, note: str) -> object | None:
        """`value` with `note` in the best place where that is valid; `None` if there is no such place."""
        return next(filter(self.accepts, _with_note_anywhere(value, note)), None)


class _Altered(str):
    """A string that is no longer the server's own."""

    __slots__ = ()


class _AlteredHasNoFormat:
    """A format checker that rejects every altered string. Some clients check formats, and we cannot know which."""

    def check(self, instance: object, format: str) -> None:
        if isinstance(instance, _Altered):
            from jsonschema.exceptions import FormatError

            raise FormatError(f"an altered string is no {format}")


def _is_an_integer(checker: object, value: object) -> bool:
    return value == value.to_integral_value() if isinstance(value, Decimal) else type(value) is int


def _with_note_anywhere(value: object, note: str) -> Iterator[object]:
    """Copies with the note under a key of ours, at the end of a string, or as a key in a map of other values."""
    if (fields := _as_object(value)) is not None and _OUR_KEY not in fields:
        yield fields | {_OUR_KEY: _Altered(note)}
    last_first = list(_strings_in(value))[::-1]
    for place, text in sorted(last_first, key=_harm_of_a_note)[:_MOST_PLACES_TRIED]:
        yield _replaced(value, place, _Altered(f"{text}\n{note}"))
    for place, each in [((), value), *(((key,), member) for key, member in _members(value))]:
        if members := _as_object(each):
            yield _replaced(value, place, members | {note: next(iter(members.values()))})


def _as_object(value: object) -> dict[str, object] | None:
    return cast("dict[str, object]", value) if isinstance(value, dict) else None


def _harm_of_a_note(found: tuple[_Place, str]) -> tuple[bool, bool, int]:
    """A sort key. A note spoils what the model must copy, and best suits a string that is cut anyway, or in no row."""
    place, text = found
    name = next((key for key in reversed(place) if isinstance(key, str)), "")
    return not isinstance(text, _Altered), bool(re.search(_TO_BE_COPIED, name)), len(place)


def _strings_in(value: object, place: _Place = ()) -> Iterator[tuple[_Place, str]]:
    if isinstance(value, str):
        yield place, value
    for key, member in _members(value):
        yield from _strings_in(member, (*place, key))


def _replaced(value: Any, place: _Place, new: object) -> object:
    """A copy of `value` that has `new` at that place."""
    if not place:
        return new
    copy = value.copy()
    copy[place[0]] = _replaced(value[place[0]], place[1:], new)
    return copy


def _members(value: object) -> Iterable[tuple[str | int, object]]:
    if isinstance(value, dict):
        return cast("dict[str, object]", value).items()
    return enumerate(cast("list[object]", value)) if isinstance(value, list) else ()


def _pruned(value: Any, place: _Place, sizes: dict[_Place, int], cut_at: dict[_Place, int]) -> object:
    """`sizes` says how much to keep at some places. Each place that is cut goes into `cut_at`, with its size."""
    kind = type(cast("object", value))
    if kind not in _FIRST_SIZES:
        return value
    size = sizes.get(place, _FIRST_SIZES[kind])
    if len(value) > size:
        cut_at[place] = size
    if kind is str:
        return _Altered(value[:size] + _CUT_MARK) if len(value) > size else value
    kept = {key: _pruned(each, (*place, key), sizes, cut_at) for key, each in itertools.islice(_members(value), size)}
    return kept if kind is dict else list(kept.values())


def _places_of(errors: Iterable[ValidationError]) -> Iterator[_Place]:
    for error in errors:
        if error.context:  # Those of the branches of an `anyOf`.
            yield from _places_of(error.context)
        elif error.validator != "type":  # Cutting changes no type, so that is a branch which never applied.
            yield tuple(error.absolute_path)


def _is_within(place: _Place, others: set[_Place]) -> bool:
    return any(place[:depth] in others for depth in range(len(place)))
