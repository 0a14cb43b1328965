"""The settings of this process, as every call of the `offcut` program, a wrapper or a hook gets them. A leaf.

Parsing and checking a file takes longer than all the rest of a short call, so the outcome is cached. The rules:

1. An entry is found by all that it was made from: the files' whole texts, the variables, and this installation.
2. Settings with a fault that must be reported are never cached.
3. The cache lies beside set-up's scripts, and only if there are some. Whoever can write there could change the wrapper
   itself, whereas a sandbox may let commands write the store or the usual cache folder.
"""

from __future__ import annotations

import marshal
import os

from .._surroundings import (
    LAUNCH_VARIABLE,
    SCRIPTS,
    TOKEN_VARIABLE,
    WRAPPER_VARIABLE,
    is_another_users,
    projects_file,
    text_of_own_file,
    users_file,
)
from .settings import Rule, Settings, settings_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from .reader import SettingsFault

CACHE_FILE = "settings.cache"
_MOST_ENTRIES = 20
_NOT_SETTINGS = (WRAPPER_VARIABLE, TOKEN_VARIABLE, LAUNCH_VARIABLE, "OFFCUT_HOME")


def current_settings() -> tuple[Settings, list[SettingsFault]]:
    """The settings of this folder and environment, and the faults among them that must be reported."""
    sources, path = _sources(), os.path.expanduser(f"~/{SCRIPTS}/{CACHE_FILE}")
    if sources == ():
        return Settings(), []
    cache = _load(path)
    if sources in cache:
        return _restored(cache[sources]), []
    from .reader import SettingsReader

    reader = SettingsReader(os.curdir, os.environ)
    settings, faults = settings_of(reader), [fault for fault in reader.faults if fault.is_reported]
    if sources and not faults and sources == _sources():  # A file may have changed while it was read.
        _save(path, dict([*cache.items(), (sources, _plain(settings))][-_MOST_ENTRIES:]))
    return settings, faults


def warning_of(faults: Sequence[SettingsFault]) -> bytes:
    """The line that a call prints if it goes ahead despite these, or nothing."""
    line = f"offcut: {' '.join(faults[0].text.split())} (ignored; see `offcut config`)\n" if faults else ""
    return line.encode(errors="backslashreplace")


def _sources() -> tuple[object, ...] | None:
    """All that the settings depend on. Empty if nothing sets any, and `None` if a file cannot be read."""
    variables = sorted(each for each in os.environ.items() if each[0].startswith("OFFCUT_"))
    variables = [(name, value) for name, value in variables if name not in _NOT_SETTINGS]
    try:
        users, path = text_of_own_file(users_file(os.environ)), projects_file(os.curdir)
        projects = (is_another_users(path) or text_of_own_file(path),) if path else ()
        return (os.stat(__file__).st_ctime_ns, users, projects, *variables) if users or path or variables else ()
    except (OSError, ValueError):
        return None


def _load(path: str) -> dict[object, Any]:
    try:
        with open(path, "rb") as file:
            return dict(marshal.loads(file.read())) if os.fstat(file.fileno()).st_uid == os.geteuid() else {}
    except (OSError, EOFError, ValueError, TypeError):
        return {}


def _save(path: str, cache: dict[object, Any]) -> None:
    import contextlib

    from ..._base.files import replacing

    with contextlib.suppress(OSError), replacing(path) as file:
        marshal.dump(cache, file)


def _plain(settings: Settings) -> dict[str, Any]:
    """In the built-in types that `marshal` can write."""
    users_own = settings.users_own and _plain(settings.users_own)
    return settings._asdict() | {"rules": [tuple(rule) for rule in settings.rules], "users_own": users_own}


def _restored(fields: dict[str, Any]) -> Settings:
    users_own = _restored(fields["users_own"]) if fields["users_own"] else None
    return Settings(**fields)._replace(rules=tuple(map(Rule._make, fields["rules"])), users_own=users_own)
