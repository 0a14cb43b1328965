"""Fitting output to a budget, and keeping the rest readable."""

from ..scopes import lazy_exports

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ._budget import Budget
    from ._checks import BrokenPlan, check_plan
    from ._excerpt.default import DefaultExcerpter
    from ._excerpt.sheet import Sheet
    from ._excerpt.style import Excerpter, Style
    from ._excerpt.terminal import clean_terminal
    from ._excerpt.transcript import Transcript
    from ._meter import estimate_tokens
    from ._notice import Remark
    from ._output import (
        OmittedOutput,
        Output,
        PendingDelivery,
        PreparedDelivery,
        RecoveryFailure,
        RecoveryOutput,
        Reference,
        Result,
    )
    from ._pattern import Pattern
    from ._progress import Progress
    from ._references import LONGEST_REFERENCE, BadReference
    from ._store.capture import Capture
    from ._store.limits import Limits
    from ._store.record import Record
    from ._store.shelf import StoreError
    from ._store.store import FileStore, MemoryStore, Store
    from ._store.stream import StoredStream
    from ._text import escape_controls, to_bytes, to_text
    from ._wire import to_json

__all__ = [
    "LONGEST_REFERENCE",
    "BadReference",
    "BrokenPlan",
    "Budget",
    "Capture",
    "DefaultExcerpter",
    "Excerpter",
    "FileStore",
    "Limits",
    "MemoryStore",
    "OmittedOutput",
    "Output",
    "Pattern",
    "PendingDelivery",
    "PreparedDelivery",
    "Progress",
    "Record",
    "RecoveryFailure",
    "RecoveryOutput",
    "Reference",
    "Remark",
    "Result",
    "Sheet",
    "Store",
    "StoreError",
    "StoredStream",
    "Style",
    "Transcript",
    "check_plan",
    "clean_terminal",
    "escape_controls",
    "estimate_tokens",
    "to_bytes",
    "to_json",
    "to_text",
]

__getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "_budget": "Budget",
        "_checks": "BrokenPlan check_plan",
        "_excerpt.default": "DefaultExcerpter",
        "_excerpt.sheet": "Sheet",
        "_excerpt.style": "Excerpter Style",
        "_excerpt.terminal": "clean_terminal",
        "_excerpt.transcript": "Transcript",
        "_meter": "estimate_tokens",
        "_notice": "Remark",
        "_output": "OmittedOutput Output PendingDelivery PreparedDelivery RecoveryFailure RecoveryOutput Reference Result",
        "_pattern": "Pattern",
        "_progress": "Progress",
        "_references": "LONGEST_REFERENCE BadReference",
        "_store.capture": "Capture",
        "_store.limits": "Limits",
        "_store.record": "Record",
        "_store.shelf": "StoreError",
        "_store.store": "FileStore MemoryStore Store",
        "_store.stream": "StoredStream",
        "_text": "escape_controls to_bytes to_text",
        "_wire": "to_json",
    },
)
