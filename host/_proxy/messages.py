"""JSON-RPC messages as they travel: one to a line.

The SDK's own stdio transports write each message anew and refuse half a surrogate pair, which servers in JavaScript do
send. So lines are passed on as they came, and the SDK's types make only the messages that are ours.
"""

from __future__ import annotations

from decimal import Decimal
from typing import Any

from ...delivery import dump_exact_json, load_exact_json

JsonObject = dict[str, Any]
MessageId = str | int | Decimal | None


def parse(line: bytes) -> JsonObject:
    """Empty unless it is one JSON object. Its numbers stay as they were written."""
    try:
        message = load_exact_json(line.decode(errors="replace"))
    except (ValueError, RecursionError):
        return {}
    return message if isinstance(message, dict) else {}  # pyright: ignore[reportUnknownVariableType]


def to_line(message: JsonObject) -> bytes:
    return dump_exact_json(message, separators=(",", ":")).encode() + b"\n"


def compact(value: object) -> str:
    """As a client shows it to a model."""
    return dump_exact_json(value, ensure_ascii=False, separators=(",", ":"))


def id_of(message: JsonObject, key: str = "id") -> MessageId:
    found = message.get(key)
    return found if isinstance(found, str | int | Decimal) else None


def member(message: JsonObject, name: str) -> JsonObject:
    """Empty unless it is an object."""
    found = message.get(name)
    return found if isinstance(found, dict) else {}  # pyright: ignore[reportUnknownVariableType]
