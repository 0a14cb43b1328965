"""Commands, the modules that bring them, and the catalog that checks them."""

from ._catalog import RESERVED_NAMES, Catalog, Entry
from ._discovery import Discovery, discover
from ._faults import ModuleFault
from ._functions import Traits, command, command_group
from ._keys import EXCERPTER, HOST_KEYS, PROCESSES, RUNTIME, SELECTIONS, STORE
from ._module import Command, Contribution, Definition, Key, Module
from ._observation import ReadObservation
from ._request import Request
from ._spec import CatalogError, Needs, Spec
from ._typed.arguments import Arguments, Form
from ._typed.marks import Option, Positional

__all__ = [
    "EXCERPTER",
    "HOST_KEYS",
    "PROCESSES",
    "RESERVED_NAMES",
    "RUNTIME",
    "SELECTIONS",
    "STORE",
    "Arguments",
    "Catalog",
    "CatalogError",
    "Command",
    "Contribution",
    "Definition",
    "Discovery",
    "Entry",
    "Form",
    "Key",
    "Module",
    "ModuleFault",
    "Needs",
    "Option",
    "Positional",
    "ReadObservation",
    "Request",
    "Spec",
    "Traits",
    "command",
    "command_group",
    "discover",
]
