"""`offcut launch`: an agent with a scope of its own and a shim for each command."""

from __future__ import annotations

import os
import secrets
import shlex
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from ..._base.errors import OffcutError, SpawnError, UsageError
from ...catalog._catalog import Catalog
from ...scopes._blocking import Processes
from ...scopes._process.caller import Caller
from ...scopes._retained import Retained
from .._core.installation import installed
from .._core.stores import KEY_FILE
from .._surroundings import LAUNCH_VARIABLE, TOKEN_VARIABLE

_TOKEN_SECONDS = 90 * 86400
# Isolated, and with the launch's own module path, whatever the agent does to PYTHONPATH or PYTHONHOME.
_START = "import sys; sys.path[:] = {path!r}; from offcut.host._cli.launcher import main; main({folder!r})"


def launch(argv: Sequence[str], caller: Caller, enclosing: Retained) -> int:
    """`enclosing` is the scope that this process has."""
    if not argv[0]:
        raise UsageError("launch: give the agent after --, as in `offcut launch -- claude`")
    name = f"launch-{secrets.token_hex(8)}"
    scope = Retained(name) if enclosing == Retained.user() else enclosing.child(name)
    try:
        temporary = tempfile.TemporaryDirectory(prefix="offcut-launch-", ignore_cleanup_errors=True)
    except OSError as error:
        raise OffcutError(f"launch: cannot make a folder for the shims: {error.strerror}; set TMPDIR") from None
    with Processes.removing_if_killed(temporary.name), temporary as folder:
        key = secrets.token_bytes()
        Path(folder, KEY_FILE).touch(0o600)
        Path(folder, KEY_FILE).write_bytes(key)
        shims = Path(folder, "bin")
        shims.mkdir(0o700)
        _write_shim(shims / "offcut", "", [])
        for name in Catalog(installed().modules).commands:
            _write_shim(shims / f"oc-{name}", folder, [name])
        env = os.environ | {
            "PATH": os.pathsep.join([str(shims), *os.get_exec_path()]),
            LAUNCH_VARIABLE: folder,
            TOKEN_VARIABLE: scope.token(key, _TOKEN_SECONDS),
        }
        os.environ["PATH"] = env["PATH"]  # So that the program itself may be a shim.
        try:
            return caller.run_attached(argv, env)
        except OSError as error:
            raise SpawnError(argv[0], error) from None


def _write_shim(path: Path, folder: str, words: list[str]) -> None:
    start = _START.format(path=sys.path, folder=folder)
    path.write_bytes(os.fsencode(f'#!/bin/sh\nexec {shlex.join([sys.executable, "-I", "-c", start, *words])} "$@"\n'))
    path.chmod(0o700)
