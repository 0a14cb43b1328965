"""Fitting a result that is a list of JSON values, such as content blocks or the outputs of a shell's commands.

Providers keep adding types of blocks, so only media are known by their type. The rules:

1. The data or the address of an image, a recording or a binary file is never changed, and costs nothing.
2. All else counts against one budget, and is masked. That includes a file of text in base64.
3. If one text makes the result long, its excerpt takes its place, and the result keeps its shape.
4. Otherwise all but the media is stored as one record, and gives way to one part that holds the excerpt.
"""

from __future__ import annotations

import base64
import json
import mimetypes
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, cast

from ..._base.quick_typing import NamedTuple
from ..._base.text import mend_surrogates, to_bytes, to_text
from ...delivery._values.budget import Budget
from .._core.fitter import FittedBlocks, ResultFitter, ResultSource, beside
from .._core.tools import ToolReply

_PartPath = tuple[Any, ...]
"""The indexes and keys that lead to a value."""

_MEDIA_TYPE = re.compile(r"(input_)?(image|audio|video|file)(_url)?|media|text-plain|base64|url")
"""Of a block or of its source. An object without a type goes by its key."""
_DATA_KEYS = ("base64", "data", "file_data")
_ADDRESS_KEYS = ("url", "image_url", "file_url", "file_uri", "file_id", "id")
_TEXT_MIME_TYPE = re.compile(r"text/.*|.*[/+](json|x-ndjson|jsonl|xml|(x-)?yaml|toml)")
_LONGEST_LABEL = 200
_SHARE_OF_THE_REST = 0.25


def is_text_type(mime_type: str) -> bool:
    """Whether a model reads a file of this type as text."""
    return bool(_TEXT_MIME_TYPE.fullmatch(mime_type.partition(";")[0].strip().lower()))


class _Text(NamedTuple):
    """A string that a model reads as running text, unlike a name, a title or a signature."""

    path: _PartPath
    text: str
    base64_after: str | None = None
    """If it is a file in base64, what comes before that, as in a data URL."""

    def spelled(self, text: str) -> str:
        """Another text, in the form that this one has in the result."""
        return text if self.base64_after is None else self.base64_after + base64.b64encode(to_bytes(text)).decode()


class _Media(NamedTuple):
    """The data or the address of something that is not text."""

    path: _PartPath
    value: object

    @property
    def block(self) -> _PartPath:
        """The path of the nearest item of a list that holds it."""
        return self.path[: 1 + max(depth for depth, step in enumerate(self.path) if isinstance(step, int))]


class Parts:
    """The parts of one result. They are never changed in place."""

    def __init__(self, parts: Sequence[Any]) -> None:
        self._parts = list(parts)
        found = list(_contents(self._parts, (), {}))
        self._texts = [each for each in found if isinstance(each, _Text)]
        self._media = [each for each in found if isinstance(each, _Media)]

    def __str__(self) -> str:
        """What a model reads in them, with files of text decoded."""
        return self._as_text(self._frames())

    def pass_whole(self, fitter: ResultFitter, budget: Budget) -> bool:
        """Whether they need no shortening."""
        return fitter.passes(*filter(None, self._frames()), *(each.text for each in self._texts), budget=budget)

    def fitted(
        self, fitter: ResultFitter, source: ResultSource, as_part: Callable[[str], Any] = str
    ) -> FittedBlocks[Any] | None:
        """The parts shortened and masked, or `None` if they are to be left alone."""
        shortened = self.shortened(fitter, source, as_part)
        masked = (Parts(shortened.blocks) if shortened else self).masked(fitter.masker())
        if shortened:
            return FittedBlocks(masked, shortened.reply)
        return None if masked == self._parts else FittedBlocks(masked, ToolReply("", 0))

    def masked(self, mask: Callable[[Any], Any]) -> list[Any]:
        """The parts, with `mask` applied to all but the media."""
        apart: dict[_PartPath, object] = {each.path: each.value for each in self._media}
        has_a_secret = False
        for each in self._texts:
            apart[each.path] = each.spelled(text := mask(each.text))
            has_a_secret |= text != each.text
        frames = _with(self._parts, dict.fromkeys(apart))
        masked = list(map(mask, frames))
        return _with(masked, apart) if has_a_secret or masked != frames else self._parts

    def shortened(
        self, fitter: ResultFitter, source: ResultSource, as_part: Callable[[str], Any]
    ) -> FittedBlocks[Any] | None:
        """`None` if they fit, or cannot be stored. `as_part` makes the part for an excerpt of several."""
        budget = fitter.budget_for(source)
        if self.pass_whole(fitter, budget):
            return None
        frames = self._frames()
        longest = max(self._texts, key=lambda each: len(each.text), default=None)
        rest = "".join([*frames, *(each.text for each in self._texts if each is not longest)])[: budget.bytes]
        if longest and (left := beside(budget, mend_surrogates(rest), _SHARE_OF_THE_REST)):
            reply = fitter.fit(longest.text, source, left)
            if not (reply and reply.references):
                return None
            return FittedBlocks(_with(self._parts, {longest.path: longest.spelled(reply.text)}), reply)
        if sum(map(len, frames)) > sum(len(each.text) for each in self._texts):
            reply = fitter.fit_json(self._as_json(), source, budget)
        else:
            reply = fitter.fit(self._as_text(frames), source, budget)
        return FittedBlocks(self._among_media(as_part(reply.text)), reply) if reply and reply.references else None

    def _frames(self) -> list[str]:
        """For each part, the JSON of what a model reads in it beside its texts."""
        blanks = {each.path: "" for each in self._texts} | dict.fromkeys(each.block for each in self._media)
        return ["" if _says_nothing(frame) else _compact(frame) for frame in _with(self._parts, blanks)]

    def _as_json(self) -> object:
        readable = {each.path: each.text for each in self._texts} | dict.fromkeys(each.path for each in self._media)
        return json.loads(_compact(_with(self._parts, readable)))

    def _as_text(self, frames: list[str]) -> str:
        """Each part's frame on one line, and then its texts with their own line breaks."""
        sections = {place: [frame] for place, frame in enumerate(frames)}
        for each in self._texts:
            sections[each.path[0]].append(each.text)
        return "\n".join(text for section in sections.values() for text in section if text)

    def _among_media(self, excerpt: object) -> list[Any]:
        """The blocks of media, and `excerpt` in the place of the first part that is none."""
        without_texts = _with(self._parts, {each.path: "" for each in self._texts})
        paths = list(dict.fromkeys(each.block for each in self._media))
        place = next((place for place, path in enumerate(paths) if path != (place,)), len(paths))
        blocks = [_at(without_texts, path) for path in paths]
        return [*blocks[:place], excerpt, *blocks[place:]]


def _contents(value: object, path: _PartPath, holder: Mapping[str, Any]) -> Iterator[_Text | _Media]:
    """The texts and media in `value`, which is a member of the object `holder` or an item of a list."""
    if isinstance(value, dict):
        members = cast("dict[str, Any]", value)
        for key, member in members.items():
            yield from _contents(member, (*path, key), members)
    elif isinstance(value, list | tuple):
        for place, item in enumerate(cast("Sequence[object]", value)):
            yield from _contents(item, (*path, place), {})
    elif isinstance(value, bytes):
        yield _Media(path, value)
    elif isinstance(value, str):
        if _is_data_or_address(path, holder):
            yield _file(value, path, holder)
        elif len(path) == 1 or path[-1] == "text" or (len(value) > _LONGEST_LABEL and re.search(r"\s", value)):
            yield _Text(path, value)


def _is_data_or_address(path: _PartPath, holder: Mapping[str, Any]) -> bool:
    # A model reads all that is under `json` as text, whatever it looks like.
    if path[-1] not in (*_DATA_KEYS, *_ADDRESS_KEYS) or "json" in path or holder.get("source_type") == "text":
        return False
    if path[-1] == "id":  # In any other block, it names the block and not a file.
        return holder.get("source_type") == "id"
    return bool(_MEDIA_TYPE.fullmatch(str(holder.get("type", path[-2]))))


def _file(value: str, path: _PartPath, holder: Mapping[str, Any]) -> _Text | _Media:
    if header := re.match(r"data:([^,]*),", value):
        before, mime_type = header[0], header[1]
    elif path[-1] in _DATA_KEYS:
        by_name = mimetypes.guess_type(str(holder.get("filename")))[0]
        before, mime_type = "", holder.get("mime_type") or holder.get("media_type") or by_name
    else:
        return _Media(path, value)
    data = value.removeprefix(before)
    if not is_text_type(str(mime_type)):
        return _Text(path, value) if " " in data else _Media(path, value)  # Base64 has no spaces.
    try:
        return _Text(path, to_text(base64.b64decode(re.sub("[\r\n]", "", data), validate=True)), before)
    except ValueError:
        return _Text(path, value)


def _says_nothing(frame: Any) -> bool:
    """Whether this is all that is left of media or of plain text."""
    if isinstance(frame, dict):
        members = cast("dict[str, Any]", frame)
        return members.get("text") == "" and members.keys() <= {"type", "text", "id"}
    return frame in (None, "")


def _with(value: Any, replacements: Mapping[_PartPath, object], path: _PartPath = ()) -> Any:
    """A copy of `value` with other values at these paths. Tuples become lists, which masking enters."""
    if path in replacements:
        return replacements[path]
    if isinstance(value, dict):
        return {key: _with(member, replacements, (*path, key)) for key, member in cast("dict[str, Any]", value).items()}
    if isinstance(value, list | tuple):
        return [_with(item, replacements, (*path, place)) for place, item in enumerate(cast("Sequence[Any]", value))]
    return value


def _at(value: Any, path: _PartPath) -> Any:
    for step in path:
        value = value[step]
    return value


def _compact(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=str, skipkeys=True)
