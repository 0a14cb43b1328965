"""Whose records a request sees, which processes it may end, and where they run."""

from ._lazy import lazy_exports

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ._cancellation import Cancellation
    from ._errors import Cancelled, OffcutError, RuntimeFailure, SpawnError, Unsupported, UsageError
    from ._process.blocking import Ending
    from ._process.invocation import ExitStatus, FarSide, Invocation
    from ._process.scope import ProcessScope
    from ._processes import Processes
    from ._retained import Retained
    from ._runtimes.adapter import NativeRuntime, RestrictedRuntime, RuntimeAdapter

__all__ = [
    "Cancellation",
    "Cancelled",
    "Ending",
    "ExitStatus",
    "FarSide",
    "Invocation",
    "NativeRuntime",
    "OffcutError",
    "ProcessScope",
    "Processes",
    "RestrictedRuntime",
    "Retained",
    "RuntimeAdapter",
    "RuntimeFailure",
    "SpawnError",
    "Unsupported",
    "UsageError",
]

__getattr__ = lazy_exports(
    __name__,
    {
        "_cancellation": "Cancellation",
        "_errors": "Cancelled OffcutError RuntimeFailure SpawnError Unsupported UsageError",
        "_process.blocking": "Ending",
        "_process.invocation": "ExitStatus FarSide Invocation",
        "_process.scope": "ProcessScope",
        "_processes": "Processes",
        "_retained": "Retained",
        "_runtimes.adapter": "NativeRuntime RestrictedRuntime RuntimeAdapter",
    },
)
