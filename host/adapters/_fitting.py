"""What the adapters share: their options, and a scope for each conversation."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from typing import TypedDict

from ...delivery import Budget, Excerpter, Store
from ...scopes import Retained, UsageError
from .._core.events import CallCompleted
from .._core.results import ResultFitter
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


def scope_of(conversation: object) -> Retained:
    """Any ID will do, though a scope's name has few characters. Runs that have none share a scope."""
    if isinstance(conversation, Retained):
        return conversation
    digest = hashlib.sha256(str(conversation).encode(errors="surrogatepass")).hexdigest()
    return Retained("conversation" if conversation is None else f"conversation-{digest[:32]}")


def as_metadata(*replies: ToolReply) -> dict[str, list[str]]:
    """Plain strings, since frameworks save their messages as JSON."""
    return {REFERENCES_KEY: [reference.id for reply in replies for reference in reply.references]}


def name_is_taken(name: str) -> UsageError:
    return UsageError(
        f'the agent has a tool named {name!r} already; give Offcut another, as in read_tool="offcut_read"'
    )
