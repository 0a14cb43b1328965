"""Whose records a request sees, which processes it may end, and where they run."""

from ._lazy import lazy_exports

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ._cancellation import Cancellation
    from ._connector import Connector, ExecExit, ExecLine, ExecResult, ShellConnector
    from ._errors import Cancelled, OffcutError, RuntimeFailure, SpawnError, Unsupported, UsageError
    from ._handle import ProcessHandle, open_process
    from ._process.blocking import Ending
    from ._process.invocation import ExitStatus, FarSide, Invocation
    from ._process.scope import ProcessScope
    from ._processes import Processes
    from ._retained import Retained
    from ._runner import CommandOutput, ProcessRunner, Runner
    from ._runtimes.adapter import NativeRuntime, RestrictedRuntime, RuntimeAdapter
    from ._runtimes.container import ContainerRuntime
    from ._runtimes.named import runtime_named
    from ._runtimes.sandbox import SandboxRuntime
    from ._runtimes.ssh import SshRuntime
    from ._sessions.supervisor import SupervisorBackend
    from ._sessions.tmux import TmuxBackend
    from ._sessions.types import CloseReason, ResourceProbe, SessionBackend, SessionRecord, SessionRef, SpawnSpec

__all__ = [
    "Cancellation",
    "Cancelled",
    "CloseReason",
    "CommandOutput",
    "Connector",
    "ContainerRuntime",
    "Ending",
    "ExecExit",
    "ExecLine",
    "ExecResult",
    "ExitStatus",
    "FarSide",
    "Invocation",
    "NativeRuntime",
    "OffcutError",
    "ProcessHandle",
    "ProcessRunner",
    "ProcessScope",
    "Processes",
    "ResourceProbe",
    "RestrictedRuntime",
    "Retained",
    "Runner",
    "RuntimeAdapter",
    "RuntimeFailure",
    "SandboxRuntime",
    "SessionBackend",
    "SessionRecord",
    "SessionRef",
    "ShellConnector",
    "SpawnError",
    "SpawnSpec",
    "SshRuntime",
    "SupervisorBackend",
    "TmuxBackend",
    "Unsupported",
    "UsageError",
    "open_process",
    "runtime_named",
]

__getattr__ = lazy_exports(
    __name__,
    {
        "_cancellation": "Cancellation",
        "_connector": "Connector ExecExit ExecLine ExecResult ShellConnector",
        "_errors": "Cancelled OffcutError RuntimeFailure SpawnError Unsupported UsageError",
        "_handle": "ProcessHandle open_process",
        "_process.blocking": "Ending",
        "_process.invocation": "ExitStatus FarSide Invocation",
        "_process.scope": "ProcessScope",
        "_processes": "Processes",
        "_retained": "Retained",
        "_runner": "CommandOutput ProcessRunner Runner",
        "_runtimes.adapter": "NativeRuntime RestrictedRuntime RuntimeAdapter",
        "_runtimes.container": "ContainerRuntime",
        "_runtimes.named": "runtime_named",
        "_runtimes.sandbox": "SandboxRuntime",
        "_runtimes.ssh": "SshRuntime",
        "_sessions.supervisor": "SupervisorBackend",
        "_sessions.tmux": "TmuxBackend",
        "_sessions.types": "CloseReason ResourceProbe SessionBackend SessionRecord SessionRef SpawnSpec",
    },
)
