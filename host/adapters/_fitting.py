"""What the adapters share: their options, and a scope for each conversation."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, TypedDict

from ..._base.constants import RECORD_NAME
from ..._base.errors import UsageError
from ...delivery._stores import Store
from ...delivery._values.budget import Budget
from ...delivery._views.style import Excerpter
from ...scopes._retained import Retained
from .._core.events import CallCompleted
from .._core.fitter import ResultFitter, standalone_fitter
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
    return standalone_fitter(
        options.get("read_tool", "read"),
        options.get("budget"),
        store=options.get("store"),
        excerpter=options.get("excerpter"),
        on_completed=options.get("on_completed"),
        settings=validated(options.get("settings")),
    )


class ModelsCall(NamedTuple):
    """A call of a tool, as the model has made it."""

    name: str
    arguments: Mapping[str, Any]


def scope_of(conversation: object) -> Retained:
    """Any ID will do, though a scope's name has few characters. In a run that has none, each result has a scope."""
    if isinstance(conversation, Retained):
        return conversation
    return Retained.unnamed() if conversation is None else Retained(f"conversation-{digest_of(conversation)}")


def scope_for_reading(conversation: object, read: ModelsCall, results: Iterable[tuple[ModelsCall, str]]) -> Retained:
    """A run without an ID may read a reference that one of its `results` has, unless that only repeats its call."""
    if conversation is not None:
        return scope_of(conversation)
    wanted = re.search(RECORD_NAME, str(read.arguments.get("reference")).lower())
    if wanted and any(wanted[0] in text and wanted[0] not in str(call.arguments).lower() for call, text in results):
        return Retained.unnamed()
    return Retained.unnamed().child("run")  # A reference opens nothing for such a scope.


def digest_of(value: object) -> str:
    return hashlib.sha256(str(value).encode(errors="surrogatepass")).hexdigest()[:32]


def as_metadata(reply: ToolReply) -> dict[str, list[str]]:
    """Plain strings, since frameworks save their messages as JSON."""
    return {REFERENCES_KEY: [reference.id for reference in reply.references]}


def name_is_taken(name: str) -> UsageError:
    return UsageError(
        f'the agent has a tool named {name!r} already; give Offcut another, as in read_tool="offcut_read"'
    )
