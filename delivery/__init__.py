"""Fitting output to a budget, and keeping the rest readable."""

from .._base.lazy import lazy_exports

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ._analysis.transcript import Transcript
    from ._capture.capture import Capture
    from ._pages.checks import check_plan
    from ._pages.notice import Remark
    from ._pages.page import Page
    from ._secrets.masker import SecretMasker
    from ._store.archive.conformance import check_archive
    from ._store.archive.protocol import Archive
    from ._store.backend import StoreError
    from ._store.limits import Limits
    from ._store.record import Record, StoredStream
    from ._stores import FileStore, MemoryStore, Store
    from ._values.budget import Budget
    from ._values.channel import Channel
    from ._values.output import (
        LONGEST_REFERENCE,
        OmittedOutput,
        Output,
        PendingDelivery,
        PreparedDelivery,
        RecoveryFailure,
        RecoveryOutput,
        Reference,
        Result,
    )
    from ._values.pattern import Pattern
    from ._values.progress import Progress
    from ._views.excerpt import Draft
    from ._views.registry import DefaultExcerpter, View
    from ._views.sheet import Sheet
    from ._views.style import Excerpter, Style

__all__ = [
    "LONGEST_REFERENCE",
    "Archive",
    "Budget",
    "Capture",
    "Channel",
    "DefaultExcerpter",
    "Draft",
    "Excerpter",
    "FileStore",
    "Limits",
    "MemoryStore",
    "OmittedOutput",
    "Output",
    "Page",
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
    "SecretMasker",
    "Sheet",
    "Store",
    "StoreError",
    "StoredStream",
    "Style",
    "Transcript",
    "View",
    "check_archive",
    "check_plan",
]

__getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "._analysis.transcript": "Transcript",
        "._capture.capture": "Capture",
        "._pages.checks": "check_plan",
        "._pages.notice": "Remark",
        "._pages.page": "Page",
        "._secrets.masker": "SecretMasker",
        "._store.archive.conformance": "check_archive",
        "._store.archive.protocol": "Archive",
        "._store.backend": "StoreError",
        "._store.record": "Record StoredStream",
        "._store.limits": "Limits",
        "._stores": "FileStore MemoryStore Store",
        "._values.budget": "Budget",
        "._values.channel": "Channel",
        "._values.output": "OmittedOutput Output PendingDelivery PreparedDelivery RecoveryFailure RecoveryOutput Reference Result LONGEST_REFERENCE",
        "._values.pattern": "Pattern",
        "._values.progress": "Progress",
        "._views.style": "Excerpter Style",
        "._views.excerpt": "Draft",
        "._views.registry": "DefaultExcerpter View",
        "._views.sheet": "Sheet",
    },
)
