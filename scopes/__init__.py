"""Whose records a request sees, which processes it may end, and where they run."""

from ._lazy import lazy_exports

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ._cancellation import Cancellation
    from ._conformance import expect, run_checks
    from ._connector import Connector, ExecExit, ExecLine, ExecResult, ShellConnector
    from ._errors import Cancelled, OffcutError, RuntimeFailure, SpawnError, TimedOut, Unsupported, UsageError
    from ._files import replacing, sync
    from ._handle import ProcessHandle, open_process
    from ._logbook import Logbook
    from ._process.blocking import Ending
    from ._process.caller import Caller
    from ._process.detached import BackgroundPipes
    from ._process.early import EarlyChild
    from ._process.invocation import ExitStatus, FarSide, Invocation
    from ._process.scope import ProcessScope
    from ._processes import Processes, ProcessRequest
    from ._retained import BadToken, Retained
    from ._roots import RootFolder
    from ._runner import CommandOutput, ProcessRunner, Runner
    from ._runtime_checks import check_runtime
    from ._runtimes.adapter import NativeRuntime, RestrictedRuntime, RuntimeAdapter
    from ._runtimes.container import ContainerRuntime
    from ._runtimes.named import runtime_named
    from ._runtimes.running import ExecRuntime
    from ._runtimes.sandbox import SandboxRuntime
    from ._runtimes.ssh import SshRuntime
    from ._screen.screen import Screen, ScreenText
    from ._sessions.supervisor import SupervisorBackend
    from ._sessions.tmux import TmuxBackend
    from ._sessions.types import (
        Availability,
        CloseReason,
        ResourceProbe,
        SessionBackend,
        SessionRecord,
        SessionRef,
        SpawnSpec,
    )
    from ._shell_text import commands_in, script_in
    from ._streams import Listener, Stream

__all__ = [
    "Availability",
    "BackgroundPipes",
    "BadToken",
    "Caller",
    "Cancellation",
    "Cancelled",
    "CloseReason",
    "CommandOutput",
    "Connector",
    "ContainerRuntime",
    "EarlyChild",
    "Ending",
    "ExecExit",
    "ExecLine",
    "ExecResult",
    "ExecRuntime",
    "ExitStatus",
    "FarSide",
    "Invocation",
    "Listener",
    "Logbook",
    "NativeRuntime",
    "OffcutError",
    "ProcessHandle",
    "ProcessRequest",
    "ProcessRunner",
    "ProcessScope",
    "Processes",
    "ResourceProbe",
    "RestrictedRuntime",
    "Retained",
    "RootFolder",
    "Runner",
    "RuntimeAdapter",
    "RuntimeFailure",
    "SandboxRuntime",
    "Screen",
    "ScreenText",
    "SessionBackend",
    "SessionRecord",
    "SessionRef",
    "ShellConnector",
    "SpawnError",
    "SpawnSpec",
    "SshRuntime",
    "Stream",
    "SupervisorBackend",
    "TimedOut",
    "TmuxBackend",
    "Unsupported",
    "UsageError",
    "check_runtime",
    "commands_in",
    "expect",
    "lazy_exports",
    "open_process",
    "replacing",
    "run_checks",
    "runtime_named",
    "script_in",
    "sync",
]

__getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "_cancellation": "Cancellation",
        "_conformance": "expect run_checks",
        "_connector": "Connector ExecExit ExecLine ExecResult ShellConnector",
        "_errors": "Cancelled OffcutError RuntimeFailure SpawnError TimedOut Unsupported UsageError",
        "_files": "replacing sync",
        "_handle": "ProcessHandle open_process",
        "_lazy": "lazy_exports",
        "_logbook": "Logbook",
        "_process.blocking": "Ending",
        "_process.caller": "Caller",
        "_process.detached": "BackgroundPipes",
        "_process.early": "EarlyChild",
        "_process.invocation": "ExitStatus FarSide Invocation",
        "_process.scope": "ProcessScope",
        "_processes": "ProcessRequest Processes",
        "_retained": "BadToken Retained",
        "_roots": "RootFolder",
        "_runner": "CommandOutput ProcessRunner Runner",
        "_runtime_checks": "check_runtime",
        "_runtimes.adapter": "NativeRuntime RestrictedRuntime RuntimeAdapter",
        "_runtimes.container": "ContainerRuntime",
        "_runtimes.named": "runtime_named",
        "_runtimes.running": "ExecRuntime",
        "_runtimes.sandbox": "SandboxRuntime",
        "_runtimes.ssh": "SshRuntime",
        "_screen.screen": "Screen ScreenText",
        "_sessions.supervisor": "SupervisorBackend",
        "_sessions.tmux": "TmuxBackend",
        "_sessions.types": "Availability CloseReason ResourceProbe SessionBackend SessionRecord SessionRef SpawnSpec",
        "_shell_text": "commands_in script_in",
        "_streams": "Listener Stream",
    },
)
