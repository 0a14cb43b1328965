"""Masking what an MCP message says to a reader, and nothing that the protocol or a program needs. No I/O."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, cast

from .messages import JsonObject

_TEXTS = ("text", "message", "description", "title", "uri", "systemPrompt")
_VALUES = ("structuredContent", "data")
"""JSON of the server's own making. The `data` of an image or a sound is not."""
_HOLDERS = ("result", "error", "params", "content", "contents", "resource", "messages")


def without_secrets(message: JsonObject, masked: Callable[[Any], Any]) -> JsonObject:
    """`masked` masks a text or any JSON value."""

    def member(name: str, value: object) -> object:
        if name in _TEXTS or (name in _VALUES and "mimeType" not in message):
            return masked(value)
        return inside(value) if name in _HOLDERS else value

    def inside(value: object) -> object:
        if isinstance(value, list):
            return list(map(inside, cast("list[object]", value)))
        return without_secrets(cast("JsonObject", value), masked) if isinstance(value, dict) else value

    return {name: member(name, value) for name, value in message.items()}
