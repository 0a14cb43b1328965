"""The blocks of an MCP result, and the contents of a resource. No I/O.

A block is either binary data, which passes whole, or has a label and perhaps a text. The label is all the rest of it,
so a link or a block of an unknown type is only a label. Clients show labels to a model too, but not `_meta`.
"""

from __future__ import annotations

import base64
import contextlib
import re
from typing import cast

from .._core.fitter import BlockForm
from .messages import JsonObject, compact, member, without

TEXT_BLOCK: JsonObject = {"type": "text"}
_TEXT_TYPES = r"text/|application/([\w.-]+\+)?(json|xml|yaml)\b"


def blocks_in(content: object) -> list[JsonObject]:
    """What is no block becomes a text block, since not every client would refuse it."""
    items = cast("list[object]", content) if isinstance(content, list) else [] if content is None else [content]
    return [
        cast("JsonObject", each) if isinstance(each, dict) else TEXT_BLOCK | {"text": compact(each)} for each in items
    ]


def text_of(block: JsonObject) -> str | None:
    """The text of a text block or a resource, even if that is sent as a blob."""
    body = _body(block)
    if isinstance(text := body.get("text"), str):
        return text
    if isinstance(blob := body.get("blob"), str) and re.match(_TEXT_TYPES, str(body.get("mimeType"))):
        with contextlib.suppress(ValueError):
            return base64.b64decode(blob).decode()
    return None


def texts_of(blocks: list[JsonObject]) -> list[str]:
    """Those of the blocks that have one."""
    return [text for text in map(text_of, blocks) if text is not None]


def with_text(block: JsonObject, text: str) -> JsonObject:
    """A copy that has this in place of its own text."""
    if resource := member(block, "resource"):
        return block | {"resource": with_text(resource, text)}
    is_no_longer_of_its_type = not str(block.get("mimeType") or "text/").startswith("text/")
    return without(block, "blob") | {"text": text} | ({"mimeType": "text/plain"} if is_no_longer_of_its_type else {})


def binary_data_of(block: JsonObject) -> str | None:
    """The base64 of an image, a sound or a resource that is no text."""
    data = block.get("data") if block.get("type") in ("image", "audio") else _body(block).get("blob")
    return data if isinstance(data, str) and text_of(block) is None else None


def labels_of(blocks: list[JsonObject]) -> str:
    """What a model may read of the blocks apart from their texts. For one plain text block, that is nothing."""
    labels = [_label(block) for block in blocks if binary_data_of(block) is None]
    return "" if labels in ([], [TEXT_BLOCK]) else compact(labels)


def joined(blocks: list[JsonObject], label: JsonObject) -> list[JsonObject]:
    """One block with that label and the labels and texts of all, and then the binary blocks."""
    binary = [block for block in blocks if binary_data_of(block) is not None]
    others = [block for block in blocks if binary_data_of(block) is None]
    lines = (line for block in others for line in (_title(block), text_of(block)) if line)
    return [label | {"text": "\n".join(lines)}, *binary]


def _body(block: JsonObject) -> JsonObject:
    return member(block, "resource") or block


def _label(block: JsonObject) -> JsonObject:
    if resource := member(block, "resource"):
        return without(block, "_meta") | {"resource": _label(resource)}
    return without(block, "_meta", *(() if text_of(block) is None else ("text", "blob")))


def _title(block: JsonObject) -> str:
    label = _label(block)
    if label == TEXT_BLOCK:
        return ""
    names = {*label, *_body(label)} - {"type", "resource", "mimeType"}
    return f"==> {_body(label).get('uri')} <==" if names == {"uri"} and text_of(block) else compact(label)


BLOCK_FORM = BlockForm(text_of, with_text, _title)
