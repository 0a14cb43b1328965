"""Commands, the modules that bring them, and the keys of the services that a host binds."""

from __future__ import annotations

import enum
import functools
import re
import shlex
from collections.abc import Awaitable, Callable, Sequence
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeVar, final

from .._base.errors import CatalogError
from .._base.frozen import Frozen, field
from ..delivery._values.output import OmittedOutput, Output
from ..delivery._views.style import Excerpter
from ..scopes._runtimes.adapter import RuntimeAdapter
from ._arguments import Arguments
from ._request import Request

if TYPE_CHECKING:
    from ..delivery._stores import Store
    from ..scopes._blocking import Processes


_MAX_NAME_LENGTH = 200

S = TypeVar("S")


@final
class Spec(Frozen):
    """A command's name and description. It knows no wire format."""

    name: str
    description: str

    def validate(self) -> None:
        """Raise `CatalogError` unless the name is a portable file name and there is a description."""
        faults: list[str] = []
        if not re.fullmatch(r"[A-Za-z0-9_][A-Za-z0-9._-]*", self.name) or len(self.name) > _MAX_NAME_LENGTH:
            faults.append(
                f"bad command name {self.name!r}: use up to {_MAX_NAME_LENGTH} ASCII letters, digits and . _ -,"
                " not starting with - or ."
            )
        if not self.description.strip():
            faults.append(f"command {self.name!r} has no description")
        if faults:
            raise CatalogError(faults)


class Needs(enum.Flag):
    """What a command cannot do without. A host whose runtime lacks it leaves the command out."""

    NOTHING = 0
    SHELL = enum.auto()
    FILES = enum.auto()
    LONG_LIFE = enum.auto()

    def unmet_in(self, runtime: RuntimeAdapter) -> str:
        """The reason why `runtime` will not do, or an empty string."""
        offers = (
            (Needs.SHELL, runtime.has_shell_access, "a shell"),
            (Needs.FILES, runtime.has_filesystem_access, "files"),
            (Needs.LONG_LIFE, runtime.supports_long_running, "long-running processes"),
        )
        missing = [name for need, offered, name in offers if need in self and not offered]
        return f"it needs {' and '.join(missing)}, which the {runtime.name} runtime lacks" if missing else ""


class Command(Frozen):
    """What every frontend needs to know of a command, so that none keeps a list of names."""

    spec: Spec
    """Its name and description."""
    usage: str = field(default="", kw_only=True)
    """The arguments on its first line, without the name; any further help below."""
    read_only: bool = field(default=False, kw_only=True)
    """A hint for clients, that it changes nothing."""
    observe_read: bool = field(default=False, kw_only=True)
    """Tell the host's observer how each call ended."""
    needs: Needs = field(default=Needs.NOTHING, kw_only=True)
    """A host whose runtime lacks any of this leaves the command out."""
    host_options: bool = field(default=False, kw_only=True)
    """Let the host take its options, `--help` among them, from the arguments before any `--`."""
    default_tokens: int | None = field(default=None, kw_only=True)
    """The budget when the caller names none."""
    arguments: Arguments | None = field(default=None, kw_only=True)
    """What it takes, if it has declared that. Otherwise frontends know only that it takes words."""
    details: str = field(default="", kw_only=True)
    """What a typed tool's description says beyond the spec's."""
    reads_stdin: bool = field(default=False, kw_only=True)
    """Offer `stdin` in its typed tool schema."""
    runs_program: bool = field(default=False, kw_only=True)
    """It starts, or types into, a program that the caller names."""
    relays_output: bool = field(default=False, kw_only=True)
    """Its output is another program's, so the owner's rules are matched against that program and may leave it alone."""
    accounting: Literal["output", "read_back", "none"] = field(default="output", kw_only=True)
    """How `offcut stats` counts a call: as output, as a cost of the reference that it names, or not at all."""

    def line(self, verb: str = "", /, **values: Any) -> str:
        """The shell text that calls this command with these values, for a `Remark`. `max_tokens` sets the budget."""
        if self.arguments is None:
            raise TypeError(f"{self.spec.name} has not declared its arguments; make it with `command`")
        tokens = None if self.arguments.words_taken_by("--max-tokens") else values.pop("max_tokens", None)
        host_options = [] if tokens is None else ["--max-tokens", str(tokens)]
        return shlex.join([self.spec.name, *self.arguments.argv(verb, values, host_options)])


@final
class Contribution(Command):
    """A command that is ready to call. It takes a `Request`, and gives an `Output` of any size."""

    run: Callable[[Request], Output | Awaitable[Output]]


@final
class Definition(Command, Generic[S]):
    """A command that takes its module's service first."""

    run: Callable[[S, Request], Output | Awaitable[Output]]

    def bind(self, service: S) -> Contribution:
        """The same command, with this service."""
        traits = {name: getattr(self, name) for name in Command.fields}
        return Contribution(run=functools.partial(self.run, service), **traits)


@final
class Module(Frozen):
    """Commands that share a service."""

    name: str
    service: Callable[..., Any] | None = field(default=None, kw_only=True)
    """Called once, on first use, with the services of `requires`. It may be async, or a context manager."""
    requires: Sequence[Module | Key[Any]] = field(default=(), kw_only=True)
    """The modules and keys whose services its own is made of."""
    commands: Sequence[Definition[Any] | Contribution] = field(default=(), kw_only=True)
    resolve_selection: Callable[..., OmittedOutput | Output | str | Awaitable[Any]] | None = field(
        default=None, kw_only=True
    )
    """Renders one of this module's `change_selection`s. It takes the service, if any, then the selection."""
    excerpter: Excerpter | None = field(default=None, kw_only=True)
    """Chooses what is shown when one of these commands returns more than fits."""
    one_thread: bool = field(default=False, kw_only=True)
    """Make, use and close the service on one thread, as sqlite3 needs. Modules that require it run there too."""

    def __eq__(self, other: object) -> bool:
        return self is other

    def __hash__(self) -> int:
        return id(self)


@final
class Key(Generic[S]):
    """Names a service of type `S` that the host binds. Keys are equal only to themselves."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __repr__(self) -> str:
        return f"Key({self.name!r})"


STORE: Key[Store] = Key("store")
"""The host's `Store`."""
RUNTIME: Key[RuntimeAdapter] = Key("runtime")
"""The `RuntimeAdapter` in which the host runs programs."""
PROCESSES: Key[Processes] = Key("processes")
"""The `Processes` through which a command runs a program."""
EXCERPTER: Key[Excerpter | None] = Key("excerpter")
"""The host's own `Excerpter`, or `None` if it uses the built-in one."""
SELECTIONS: Key[Callable[[str, str], OmittedOutput]] = Key("selections")
"""A function that renders a selection, given the name of the module that made it."""

HOST_KEYS = (STORE, RUNTIME, PROCESSES, EXCERPTER, SELECTIONS)
"""The keys that every host binds."""
