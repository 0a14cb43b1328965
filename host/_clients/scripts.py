"""The scripts that set-up installs outside the package, so that they outlast a broken or removed Offcut."""

from __future__ import annotations

import os
import re
import shlex
import sys
import sysconfig
from pathlib import Path
from typing import NamedTuple

from ...delivery import Budget

EXCERPT_BYTES = 10_000

# -S saves a quarter of Python's start-up. An editable install needs `site` after all, and any failure is silent.
_START = """\
import sys
sys.path.append({packages!r})
try:
    try:
        from offcut.host._clients.wrapped import main
    except ImportError:
        import site
        site.main()
        sys.modules.pop("offcut", None)
        from offcut.host._clients.wrapped import main
except BaseException:
    sys.exit(1)
main{arguments!r}
"""


class ClientLimits(NamedTuple):
    """The most bytes that a client passes to its model uncut."""

    success: int
    failure: int


def offcut_program() -> str:
    """The console script of this installation."""
    started_as = os.path.abspath(sys.argv[0])
    return started_as if os.path.basename(started_as) == "offcut" else f"{sysconfig.get_path('scripts')}/offcut"


def template(name: str, **values: str) -> str:
    text = Path(__file__).with_name(name).read_text()
    return re.sub(r"@([A-Z]+)@", lambda mark: values[mark[1].lower()], text)


def wrapper(limits: ClientLimits, max_tokens: int | None, choose: str = "") -> str:
    """`choose` is shell text that leaves the command in "$@", or runs it unwrapped."""
    budget = Budget(max(limits) if max_tokens is None else max_tokens)
    sizes = [min(budget.bytes, size) for size in (EXCERPT_BYTES, *limits)]
    packages = str(Path(__file__).parents[3])
    start = _START.format(packages=packages, arguments=(offcut_program(), budget.tokens, *sizes))
    return template("wrapper.sh", choose=choose.strip(), python=shlex.quote(sys.executable), start=shlex.quote(start))
