"""What the adapters share: their options, a fitter, and a scope for each conversation."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Generic, TypedDict, TypeVar

from ..._base.constants import RECORD_NAME
from ..._base.errors import UsageError
from ..._base.quick_typing import NamedTuple
from ...delivery._stores import Store
from ...delivery._values.budget import Budget
from ...delivery._views.style import Excerpter
from ...scopes._retained import Retained
from .._core.events import CallCompleted
from .._core.fitter import ResultSource, standalone_fitter
from .._core.tools import ToolReply
from .._settings.settings import Settings, validated

C = TypeVar("C")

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


class ModelsCall(NamedTuple):
    """A call of a tool, as the model has made it."""

    name: str
    arguments: Mapping[str, Any]


class Adapter(Generic[C]):
    """The part of an adapter that knows no framework. `C` is the framework's context of a call."""

    def __init__(self, options: AdapterOptions, conversation: Callable[[C], object]) -> None:
        """`conversation` gives a call's `Retained`, any ID of its conversation, or `None`."""
        if unknown := options.keys() - AdapterOptions.__annotations__.keys():
            raise TypeError(f"unknown options: {', '.join(sorted(unknown))}")
        if not isinstance(options.get("budget"), Budget | None):  # pyright: ignore[reportUnnecessaryIsInstance]
            raise TypeError("budget must be a Budget, as in budget=Budget(tokens=500)")
        self._conversation = conversation
        self.fitter = standalone_fitter(
            options.get("read_tool", "read"),
            options.get("budget"),
            store=options.get("store"),
            excerpter=options.get("excerpter"),
            on_completed=options.get("on_completed"),
            settings=validated(options.get("settings")),
        )

    def check_names(self, tools: Iterable[str]) -> None:
        """Raises `UsageError` if one of the agent's own tools has the name of `read`."""
        if (name := self.fitter.read_tool.name) in tools:
            raise UsageError(
                f'the agent has a tool named {name!r} already; give Offcut another, as in read_tool="offcut_read"'
            )

    def source(self, call: ModelsCall, context: C, failed: bool = False) -> ResultSource:
        """Where the call's result is from. In a run that has no ID, each result has a scope of its own."""
        return ResultSource.of_call(call.name, call.arguments, self._scope(context) or Retained.unnamed(), failed)

    def scope_for_reading(
        self, arguments: Mapping[str, Any], context: C, results: Iterable[tuple[ModelsCall, str]] = ()
    ) -> Retained:
        """A run that has no ID may read a reference that one of its `results` has, unless that repeats its call."""
        if scope := self._scope(context):
            return scope
        wanted = wanted_reference(arguments)
        if wanted and any(wanted in text and wanted not in str(call.arguments).lower() for call, text in results):
            return Retained.unnamed()
        return Retained.unnamed().child("run")  # A reference opens nothing for such a scope.

    def _scope(self, context: C) -> Retained | None:
        conversation = self._conversation(context)
        if conversation is None or isinstance(conversation, Retained):
            return conversation
        return Retained(f"conversation-{digest_of(conversation)}")  # A scope's name allows few characters.


def wanted_reference(arguments: Mapping[str, Any]) -> str | None:
    """The reference that a call of `read` names."""
    found = re.search(RECORD_NAME, str(arguments.get("reference")).lower())
    return found[0] if found else None


def digest_of(value: object) -> str:
    return hashlib.sha256(str(value).encode(errors="surrogatepass")).hexdigest()[:32]


def as_metadata(reply: ToolReply) -> dict[str, list[str]]:
    """Plain strings, since frameworks save their messages as JSON."""
    return {REFERENCES_KEY: [reference.id for reference in reply.references]}
