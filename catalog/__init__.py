"""Commands, the modules that bring them, and the catalog that checks them."""

from .._base.errors import CatalogError
from ._catalog import Discovery, discover
from ._functions import command, command_group
from ._module import (
    EXCERPTER,
    PROCESSES,
    RUNTIME,
    SELECTIONS,
    STORE,
    Contribution,
    Definition,
    Key,
    Module,
    Needs,
    Spec,
)
from ._parameters import Option, Positional
from ._request import ReadObservation, Request

__all__ = [
    "EXCERPTER",
    "PROCESSES",
    "RUNTIME",
    "SELECTIONS",
    "STORE",
    "CatalogError",
    "Contribution",
    "Definition",
    "Discovery",
    "Key",
    "Module",
    "Needs",
    "Option",
    "Positional",
    "ReadObservation",
    "Request",
    "Spec",
    "command",
    "command_group",
    "discover",
]
