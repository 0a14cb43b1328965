"""The messages that a LangGraph `Command` adds to the state, in every form that its update may take."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Callable, Iterable, Iterator
from typing import Any, cast

from langchain_core.messages import BaseMessage, convert_to_messages
from langgraph.types import Command, Overwrite

_KEY = "messages"
_OVERWRITE = "__overwrite__"

_MessageEdit = Callable[[BaseMessage], BaseMessage]


def with_changed_messages(command: Command[Any], change: _MessageEdit) -> Command[Any]:
    """A copy in which `change` has replaced each message. Where it replaces none, the messages keep their form."""
    update: Any = command.update
    if isinstance(update, dict):
        update = dict(_changed_pairs(cast("Any", update).items(), change))
    elif type(update) in (list, tuple):
        update = type(update)(_changed_pairs(update, change))
    elif (messages := getattr(update, _KEY, None)) is None:
        return command
    elif isinstance(update, tuple):
        update = cast("Any", update)._replace(**{_KEY: _changed(messages, change)})
    else:
        update = copy.copy(update)
        object.__setattr__(update, _KEY, _changed(messages, change))  # It may be frozen.
    return dataclasses.replace(command, update=update)


def _changed_pairs(pairs: Iterable[tuple[str, Any]], change: _MessageEdit) -> Iterator[tuple[str, Any]]:
    return ((key, _changed(value, change) if key == _KEY and value else value) for key, value in pairs)


def _changed(messages: Any, change: _MessageEdit) -> Any:
    """`messages` is what the state takes: one message or a list, each in any form, or an overwrite with those."""
    if isinstance(messages, Overwrite):
        return Overwrite(_changed(messages.value, change))
    if isinstance(messages, dict):
        fields = cast("dict[str, Any]", messages)
        if _OVERWRITE in fields or fields.get("type") == _OVERWRITE:
            return Overwrite(_changed(fields.get(_OVERWRITE, fields.get("value")), change))
    own = convert_to_messages(cast("Any", messages if isinstance(messages, list) else [messages]))
    changed = list(map(change, own))
    return cast("Any", messages) if changed == own else changed
