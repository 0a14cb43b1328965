"""Whose records a request sees, which processes it may end, and where they run."""

from .._base.lazy import lazy_exports

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .._base.errors import OffcutError, RuntimeFailure, Unsupported, UsageError
    from ._asynchronous import Connector, ExecExit, ExecLine, ExecResult, ProcessHandle, ShellConnector, open_process
    from ._blocking import CommandOutput, Ending, Processes, ProcessRunner, Runner
    from ._cancellation import Cancellation, ProcessScope
    from ._process.invocation import ExitStatus, FarSide, Invocation
    from ._retained import BadToken, Retained
    from ._runtime_checks import check_runtime
    from ._runtimes.adapter import RuntimeAdapter
    from ._runtimes.named import runtime_named
    from ._sessions.backends import SupervisorBackend, TmuxBackend
    from ._sessions.types import (
        Availability,
        CloseReason,
        ResourceProbe,
        SessionBackend,
        SessionRecord,
        SessionRef,
        SpawnSpec,
    )

__all__ = [
    "Availability",
    "BadToken",
    "Cancellation",
    "CloseReason",
    "CommandOutput",
    "Connector",
    "Ending",
    "ExecExit",
    "ExecLine",
    "ExecResult",
    "ExitStatus",
    "FarSide",
    "Invocation",
    "OffcutError",
    "ProcessHandle",
    "ProcessRunner",
    "ProcessScope",
    "Processes",
    "ResourceProbe",
    "Retained",
    "Runner",
    "RuntimeAdapter",
    "RuntimeFailure",
    "SessionBackend",
    "SessionRecord",
    "SessionRef",
    "ShellConnector",
    "SpawnSpec",
    "SupervisorBackend",
    "TmuxBackend",
    "Unsupported",
    "UsageError",
    "check_runtime",
    "open_process",
    "runtime_named",
]

__getattr__, __dir__ = lazy_exports(
    __name__,
    {
        ".._base.errors": "OffcutError RuntimeFailure Unsupported UsageError",
        "._asynchronous": "Connector ExecExit ExecLine ExecResult ShellConnector ProcessHandle open_process",
        "._blocking": "Ending CommandOutput Processes ProcessRunner Runner",
        "._cancellation": "Cancellation ProcessScope",
        "._process.invocation": "ExitStatus FarSide Invocation",
        "._retained": "BadToken Retained",
        "._runtime_checks": "check_runtime",
        "._runtimes.adapter": "RuntimeAdapter",
        "._runtimes.named": "runtime_named",
        "._sessions.backends": "SupervisorBackend TmuxBackend",
        "._sessions.types": "Availability CloseReason ResourceProbe SessionBackend SessionRecord SessionRef SpawnSpec",
    },
)
