"""Modules from installed packages."""

from collections.abc import Iterable
from typing import NamedTuple, final

from ._catalog import Catalog
from ._faults import ModuleFault
from ._module import Module
from ._spec import CatalogError

ENTRY_POINT_GROUP = "offcut.modules"


@final
class Discovery(NamedTuple):
    """What `discover` found."""

    modules: list[Module]
    """They make a valid catalog."""
    faults: list[str]
    """One line for each module that was left out."""


def discover(base: Iterable[Module] = ()) -> Discovery:
    """Give `base`, then each module of the `offcut.modules` entry points that loads and agrees with the others."""
    from importlib.metadata import entry_points

    found = Discovery(list(base), [])
    loaded: dict[str, Module] = {}
    for point in sorted(entry_points(group=ENTRY_POINT_GROUP), key=lambda point: (point.name, point.value)):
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
    except Exception:  # Somebody is at fault: admit them one by one to find who.
        for origin, module in loaded.items():
            try:
                found.modules[:] = Catalog(_with_requirements([*found.modules, module])).modules
            except (CatalogError, TypeError, AttributeError) as error:
                found.faults.append(f"{origin} is left out: {error}")
    return found


def _with_requirements(modules: list[Module]) -> list[Module]:
    for module in modules:
        modules += [other for other in module.requires if isinstance(other, Module) and other not in modules]
    return modules
