"""What a backend hands to a session's keeper, which is another process."""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Mapping
from typing import Any

from .._errors import Unsupported
from .._process.invocation import FarSide, Invocation
from .._process.terminal import NO_PAGERS
from .._runtimes.adapter import RuntimeAdapter, invocation_for
from .._runtimes.named import description_of, runtime_named
from .types import SpawnSpec

_FAR_SIGNALS = (signal.SIGTERM, signal.SIGKILL)


def job_for(spec: SpawnSpec) -> dict[str, Any]:
    """As plain JSON. The keeper rebuilds a runtime from its description. The work of one that has none is done here."""
    runtime = runtime_named(spec.runtime) if isinstance(spec.runtime, str) else spec.runtime
    if not runtime.supports_long_running:
        raise Unsupported(f"the {runtime.name} runtime", "start a session", "it has no long-running processes")
    given = spec.env or {}
    unset = {name for name, value in given.items() if value is None}
    env = NO_PAGERS | {name: value for name, value in given.items() if value is not None}
    spec = spec._replace(cwd=os.path.abspath(spec.cwd), env=env)
    description = description_of(runtime)
    job: dict[str, Any] = {
        "spec": spec._replace(runtime=description)._asdict(),
        "environment": {name: value for name, value in os.environ.items() if name not in unset},
        "module_path": [os.path.abspath(folder) for folder in sys.path],
    }
    if not description:
        invocation = _checked_invocation(runtime, spec, env)
        far_side = invocation.far_side
        signals = [(number, far_side.signal_argv(number)) for number in _FAR_SIGNALS] if far_side else []
        job["invocation"] = [invocation.argv, invocation.cwd and os.fspath(invocation.cwd), signals]
    return job


def invocation_of(job: Mapping[str, Any]) -> tuple[Invocation, Mapping[str, str]]:
    """What the keeper starts, and with which whole environment."""
    spec = SpawnSpec(**job["spec"])
    if "invocation" in job:
        argv, cwd, signals = job["invocation"]
        argv_for: dict[int, tuple[str, ...]] = {number: tuple(words) for number, words in signals}
        far_side = FarSide(lambda: None, argv_for.__getitem__) if argv_for else None
        invocation = Invocation(tuple(argv), cwd, far_side)
    else:
        sys.path += job.get("module_path", [])  # The keeper ignores PYTHONPATH, by which a plug-in may have been found.
        invocation = _checked_invocation(runtime_named(job["spec"]["runtime"]), spec, job["spec"]["env"])
    # For a far side, the session's own variables are among the arguments.
    return invocation, job["environment"] | ({} if invocation.far_side else spec.env)


def _checked_invocation(runtime: RuntimeAdapter, spec: SpawnSpec, env: Mapping[str, str]) -> Invocation:
    invocation, _ = invocation_for(runtime, spec.command, spec.cwd, env, spec.pty)
    if invocation.far_side:
        invocation.far_side.check()
    return invocation
