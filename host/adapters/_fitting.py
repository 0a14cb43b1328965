"""What the adapters share: their options, and a scope for each conversation."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, TypedDict

from ...delivery import Budget, Excerpter, Store
from ...scopes import Retained, UsageError
from .._core.events import CallCompleted
from .._core.results import REFERENCE, ResultFitter
from .._core.tools import ToolReply
from .._settings.settings import Settings, validated

REFERENCES_KEY = "offcut_references"


class AdapterOptions(TypedDict, total=False):
    """The keywords that every adapter takes."""

    budget: Budget
    """For each result and each page. By default a result has 2,000 tokens, and a page 4,000."""
    store: Store
    """By default this is `FileStore()`."""
    excerpter: Excerpter
    """Chooses what is shown, in place of the built-in one."""
    read_tool: str
    """The name of the tool that is added, by default `read`."""
    on_completed: Callable[[CallCompleted], object]
    """Called, on another thread if the agent is async, for each result that is shortened and each page."""
    settings: Settings
    """The owner's rules and masking. No settings file is read unless this is `Settings.load()`."""


def fitter_for(options: AdapterOptions) -> ResultFitter:
    if unknown := options.keys() - AdapterOptions.__annotations__.keys():
        raise TypeError(f"unknown options: {', '.join(sorted(unknown))}")
    if not isinstance(options.get("budget"), Budget | None):  # pyright: ignore[reportUnnecessaryIsInstance]
        raise TypeError("budget must be a Budget, as in budget=Budget(tokens=500)")
    return ResultFitter(
        options.get("read_tool", "read"),
        options.get("budget"),
        store=options.get("store"),
        excerpter=options.get("excerpter"),
        on_completed=options.get("on_completed"),
        settings=validated(options.get("settings")),
    )


class ModelsCall(NamedTuple):
    """A call of a tool, as the model has made it."""

    id: str
    name: str
    arguments: Mapping[str, Any]


def scope_of(conversation: object, call: ModelsCall) -> Retained:
    """Any ID will do, though a scope's name has few characters. In a run that has none, each call has a scope."""
    if isinstance(conversation, Retained):
        return conversation
    if conversation is None:
        return Retained(f"call-{_digest(json.dumps(call, sort_keys=True, default=str, skipkeys=True))}")
    return Retained(f"conversation-{_digest(str(conversation))}")


def scope_for_reading(conversation: object, read: ModelsCall, results: Iterable[tuple[ModelsCall, str]]) -> Retained:
    """A run without an ID reads in the scope of the first of its `results` that has the reference.

    A result that only repeats another run's reference gives no right, since that record is another call's.
    """
    wanted = re.search(REFERENCE, str(read.arguments.get("reference")).lower())
    if conversation is None and wanted:
        return scope_of(None, next((call for call, result in results if wanted[0] in result), read))
    return scope_of(conversation, read)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:32]


def as_metadata(reply: ToolReply) -> dict[str, list[str]]:
    """Plain strings, since frameworks save their messages as JSON."""
    return {REFERENCES_KEY: [reference.id for reference in reply.references]}


def name_is_taken(name: str) -> UsageError:
    return UsageError(
        f'the agent has a tool named {name!r} already; give Offcut another, as in read_tool="offcut_read"'
    )
