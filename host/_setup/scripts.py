"""The scripts that set-up installs outside the package, so that they outlast a broken or removed Offcut."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import sys
import sysconfig
from pathlib import Path

from ..._base.errors import SpawnError
from ...scopes._blocking import ProcessRunner

EXACT_SUCCESSES = "exact_successes=True"
"""A wrapper that leaves a successful command's output as it is holds these words."""

# One word, since Linux splits a `#!` line only once and macOS at every space.
_SAVING_OPTIONS = r"-S__offcut_shellopts=${SHELLOPTS}\___offcut_bashopts=${BASHOPTS}\_"

_PRINT_MAPS = "import sys; sys.stdout.buffer.write(open('/proc/self/maps', 'rb').read())"

# -S saves a quarter of Python's start-up. An editable install needs `site` after all, and any failure is silent.
_START = """\
import os
import sys
locale = sys.argv.pop(1)
os.environ.pop("LC_CTYPE", None)
if locale:
    os.environ["LC_CTYPE"] = locale[1:]
command = sys.argv[1:]
sys.path.append({packages!r})
try:
    try:
        from offcut.host._clients.wrapped import make_main
    except ImportError:
        import site
        site.main()
        sys.modules.pop("offcut", None)
        from offcut.host._clients.wrapped import make_main
    main = make_main({arguments})
except BaseException:
    import signal
    for ignored_by_python in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execvp(command[0], command)
main()
"""
_START_OF_HOOK = """\
import sys
sys.path.append({packages!r})
try:
    from offcut.host._clients.hooks import main
except ImportError:
    import site
    site.main()
    sys.modules.pop("offcut", None)
    from offcut.host._clients.hooks import main
main{arguments!r}
"""
_PACKAGES = str(Path(__file__).parents[3])
"""The folder that holds the `offcut` package."""


def offcut_program() -> str:
    """The console script of this installation."""
    started_as = os.path.abspath(sys.argv[0])
    return started_as if os.path.basename(started_as) == "offcut" else f"{sysconfig.get_path('scripts')}/offcut"


def template(beside: str, name: str, **values: str) -> str:
    """The file `name` in the folder of the file `beside`, with a value in place of each `@KEY@`."""
    text = Path(beside).with_name(name).read_text()
    return re.sub(r"@([A-Z]+)@", lambda mark: values[mark[1].lower()], text)


def wrapper(client: str, max_tokens: int | None, choose: str = "", exact_successes: bool = False) -> str:
    """`choose` is shell text that leaves the command in "$@", and may decide against wrapping it."""
    arguments = [repr(offcut_program()), repr(client), repr(max_tokens), *[EXACT_SUCCESSES] * exact_successes]
    start = _START.format(packages=_PACKAGES, arguments=", ".join(arguments))
    return template(
        __file__,
        "wrapper.sh",
        interpreter=_shebang(),
        choose=choose.strip(),
        python=shlex.quote(sys.executable),
        unchanged=_interpreter_is_unchanged(),
        library=shlex.quote(f"{sysconfig.get_path('stdlib')}/encodings"),
        start=shlex.quote(start),
    )


def hook_script(client: str, max_tokens: int | None) -> str:
    start = _START_OF_HOOK.format(packages=_PACKAGES, arguments=(offcut_program(), client, max_tokens))
    return template(__file__, "hook.sh", python=shlex.quote(sys.executable), start=shlex.quote(start))


def _interpreter_is_unchanged() -> str:
    """A condition in bash, which saves trying the interpreter: a fifth of the time that a short command takes."""
    program = shlex.quote(os.path.realpath(sys.executable))
    # Only Linux lists the libraries that a program has loaded.
    maps = ProcessRunner().run("/usr/bin/env", ["-i", sys.executable, "-I", "-S", "-c", _PRINT_MAPS])
    libraries = sorted(set(re.findall(r" (/.*\.so[.\d]*)$", os.fsdecode(maps.stdout), re.MULTILINE)))
    if maps.status:
        return '-n ""'
    present = (f"-e {shlex.quote(library)}" for library in libraries)
    return " &&\n    ".join([f"$__offcut_python -ef {program} && {program} -ot $0", *present])


def _shebang() -> str:
    """What follows `#!`. BusyBox's `env` has no -S, and then exported shell options do not reach the command."""
    bash = "/bin/bash" if os.access("/bin/bash", os.X_OK) else shutil.which("bash") or "/bin/bash"
    word = rf"{_SAVING_OPTIONS}{bash}\_-p"
    try:
        tried = ProcessRunner().run("/usr/bin/env", [word, "-c", "echo $__offcut_shellopts"], env={"SHELLOPTS": "a"})
    except SpawnError:
        return f"{bash} -p"
    return f"/usr/bin/env {word}" if tried.stdout == b"a\n" else f"{bash} -p"
