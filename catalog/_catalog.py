"""The catalog: finding installed modules, checking a set of them as a whole, and naming the one at fault."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any, final

from .._base.errors import CatalogError, OffcutError
from .._base.quick_typing import NamedTuple
from ._module import HOST_KEYS, Contribution, Definition, Key, Module

RESERVED_NAMES = ("commands", "completion", "config", "doctor", "launch", "mcp", "proxy", "setup", "show", "stats")
"""The words that the `offcut` program answers itself, and that no command may have as its name."""

_ENTRY_POINT_GROUP = "offcut.modules"


@final
class Entry(NamedTuple):
    """A command, and the module that provides it."""

    module: Module
    command: Definition[Any] | Contribution


@final
class Catalog:
    """A set of modules that has been checked as a whole.

    Making one builds no service, and raises one `CatalogError` with every fault that it finds.
    """

    def __init__(self, modules: Iterable[Module], *, keys: Collection[Key[Any]] = HOST_KEYS) -> None:
        """`keys` are those that the host will bind."""
        self.modules = tuple(dict.fromkeys(modules))
        faults = [*_name_faults(self.modules), *_cycles(self.modules)]
        for module in self.modules:
            faults += [f"module {module.name!r}: {fault}" for fault in _own_faults(module, self.modules, keys)]
        if faults:
            raise CatalogError(faults)
        entries = {c.spec.name: Entry(module, c) for module in self.modules for c in module.commands}
        self.commands: Mapping[str, Entry] = dict(sorted(entries.items()))
        """Every command, by its name."""


@final
class Discovery(NamedTuple):
    """What `discover` found."""

    modules: list[Module]
    """The modules that together make a valid catalog."""
    faults: list[str]
    """One line for each module that was left out."""


def discover(base: Iterable[Module] = ()) -> Discovery:
    """Give `base`, then each module of the `offcut.modules` entry points that loads and agrees with the others."""
    from importlib.metadata import entry_points

    found = Discovery(list(base), [])
    loaded: dict[str, Module] = {}
    for point in sorted(entry_points(group=_ENTRY_POINT_GROUP), key=lambda point: (point.name, point.value)):
        origin = f"{point.name} = {point.value}"
        try:
            module = point.load()
            if not isinstance(module, Module):
                raise TypeError(f"it is a {type(module).__name__}, not a Module")
            loaded[origin] = module
        except (Exception, SystemExit) as error:
            found.faults.append(str(ModuleFault.logged("", f"{origin} does not load", error)))
    try:
        return found._replace(modules=list(Catalog(_with_requirements([*found.modules, *loaded.values()])).modules))
    except Exception:  # Add the modules one by one, to find those at fault.
        for origin, module in loaded.items():
            try:
                found.modules[:] = Catalog(_with_requirements([*found.modules, module])).modules
            except (CatalogError, TypeError, AttributeError) as error:
                found.faults.append(f"{origin} is left out: {error}")
    return found


class ModuleFault(OffcutError):
    """A module's own code failed. The caller gets one line, and the log gets the traceback."""

    failure_class = "module"

    @staticmethod
    def logged(module: str, what: str, error: BaseException) -> ModuleFault:
        """Log `error` with its traceback to the logger `offcut`, and give the fault that names it in one line."""
        import logging  # Not at the top: a call that goes well would pay for it.

        detail = str(error) if isinstance(error, OffcutError) else f"{type(error).__name__}: {error}"
        fault = ModuleFault(f"module {module!r}: {what}: {detail}" if module else f"{what}: {detail}")
        logger = logging.getLogger("offcut")
        if logger.hasHandlers():  # Otherwise `logging` would print it on stderr, which may be the reader's.
            logger.error("%s", fault, exc_info=error)
        return fault


def _name_faults(modules: Iterable[Module]) -> Iterator[str]:
    module_names: set[str] = set()
    providers: dict[str, str] = {}
    for module in modules:
        if module.name.lower() in module_names:
            yield f"two modules are named {module.name!r}; rename one"
        module_names.add(module.name.lower())
        for name in (c.spec.name for c in module.commands if _is_command(c)):
            # Names become file names, and some file systems ignore letter case.
            if name.lower() in providers:
                owner = providers[name.lower()]
                yield f"module {module.name!r}: command {name!r} is already provided by {owner!r}; rename one"
            elif name.lower() in RESERVED_NAMES:
                yield f"module {module.name!r}: the name {name!r} is reserved for the host; rename the command"
            providers.setdefault(name.lower(), module.name)


def _is_command(value: object) -> bool:
    return isinstance(value, Definition | Contribution)


def _own_faults(module: Module, modules: Collection[Module], keys: Collection[Key[Any]]) -> Iterator[str]:
    if not module.name.strip():
        yield "it has no name"
    if module.service is not None and not callable(module.service):
        yield "its service is not callable; pass the class or a factory, not an instance"
    for required in module.requires:
        if required not in modules and required not in keys:
            yield f"it requires {getattr(required, 'name', required)!r}, which this host does not have"
    for command in module.commands:
        if not _is_command(command):
            yield f"{command!r} is neither a Definition nor a Contribution"
            continue
        try:
            command.spec.validate()
        except CatalogError as error:
            yield from error.faults
        if not callable(command.run):
            yield f"command {command.spec.name!r} has nothing to call"
        if isinstance(command, Definition) and module.service is None:
            yield f"command {command.spec.name!r} takes a service, but there is none; use a Contribution"


def _cycles(modules: Iterable[Module]) -> Iterator[str]:
    checked: set[Module] = set()

    def visit(module: Module, path: list[Module]) -> Iterator[str]:
        if module in path:
            cycle = [*path[path.index(module) :], module]
            yield f"modules require each other in a cycle: {' -> '.join(member.name for member in cycle)}"
        elif module not in checked:
            for required in module.requires:
                if isinstance(required, Module):
                    yield from visit(required, [*path, module])
            checked.add(module)

    for module in modules:
        yield from visit(module, [])


def _with_requirements(modules: list[Module]) -> list[Module]:
    for module in modules:
        modules += [other for other in module.requires if isinstance(other, Module) and other not in modules]
    return modules
