"""Commands, the modules that bring them, and the catalog that checks them."""

from ._catalog import Catalog
from ._discovery import discover
from ._keys import EXCERPTER, PROCESSES, RUNTIME, SELECTIONS, STORE
from ._module import Contribution, Definition, Key, Module
from ._observation import ReadObservation
from ._request import Request
from ._spec import CatalogError, Needs, Spec

__all__ = [
    "EXCERPTER",
    "PROCESSES",
    "RUNTIME",
    "SELECTIONS",
    "STORE",
    "Catalog",
    "CatalogError",
    "Contribution",
    "Definition",
    "Key",
    "Module",
    "Needs",
    "ReadObservation",
    "Request",
    "Spec",
    "discover",
]
