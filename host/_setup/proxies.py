"""Putting `offcut proxy` before an MCP server that a client has already, and taking it away again.

The entry itself says how to undo it, so it needs no ledger and survives being moved or committed. It starts the
proxy through a line of shell, which falls back on the server itself once Offcut is gone.
"""

from __future__ import annotations

import itertools
import os
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, cast

from ..._base.errors import OffcutError
from ..._base.quick_typing import NamedTuple
from .._core.installation import MISSING_SDK, has_sdk
from .._core.tools import PROXY_READ_TOOL
from .edits import Edit, read_file
from .parts import SetupOptions
from .settings import ClientSettings, KeyPath, LeftAlone

_HEADER_VARIABLE = "OFFCUT_HEADER_"
_URL_VARIABLE = "OFFCUT_URL"
# No `${...}`, which clients expand themselves.
_UNLESS_IT_IS_GONE = '"$0" --version >/dev/null 2>&1 && exec "$0" "$@"; echo "$0 is gone, so nothing is fitted" >&2; '
_THE_SERVER_ITSELF = 'while [ "$1" != -- ]; do shift; done; shift; exec "$@"'
_SHELL = ["/bin/sh", "-c"]
_NETWORK_VARIABLES = (
    *("HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY", "NO_PROXY", "https_proxy", "http_proxy", "all_proxy", "no_proxy"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR"),
)
"""By these the proxy and the bridge find their way to a URL, as the client did."""


class ServerDialect(NamedTuple):
    """How a client spells a server's entry."""

    url: str = "url"
    headers: str = "headers"
    env: str = "env"
    types: tuple[str, str] | None = None
    """The `type` of a program, and that of a Streamable HTTP server."""
    has_args: bool = True
    """Otherwise `command` is a list of all the words."""
    sign_in_keys: tuple[str, ...] = ("oauth",)
    """With these the client signs in, or works out headers, which the proxy cannot do in its place."""
    tool_lists: tuple[str, ...] = ()
    """The keys that list the only tools that the model gets."""
    allows_last_commas: bool = False
    passed_variables: str = ""
    """The key that names the variables that a program inherits, if the client keeps the others from it.

    Such a client refuses both this key and `env` in an entry with a URL.
    """


class ServerList(NamedTuple):
    path: Path
    key: KeyPath
    dialect: ServerDialect


class ServerEntry:
    """Edits stay in the settings' text. Every method may raise `OffcutError`."""

    def __init__(self, settings: ClientSettings, place: ServerList, name: str) -> None:
        self.name = name
        self._settings = settings
        self._key = (*place.key, name)
        self._dialect = place.dialect
        self._mark = ("proxy", f"--name={name}")

    @property
    def is_proxied(self) -> bool:
        """By set-up, whose mark is the name among the arguments."""
        entry = self._settings.get(self._key)
        fields = cast("dict[str, Any]", entry) if isinstance(entry, dict) else {}
        words = fields.get("args" if self._dialect.has_args else "command")
        first = cast("list[object]", words)[:6] if isinstance(words, list) else []
        return self._mark in itertools.pairwise(first)

    @property
    def needs_the_bridge(self) -> bool:
        return self.is_proxied and f"--url-variable={_URL_VARIABLE}" in self._words()

    @property
    def has_a_fallback(self) -> bool:
        """An earlier version put none in, and had a URL among the arguments."""
        return self._words()[:2] == _SHELL

    def wrap(self, options: SetupOptions, bridge: str) -> list[str]:
        """`bridge` is the path of `bridge.py` below the home folder. Gives notes for the user."""
        self._take_proxy_away()
        words = self._words()
        ours = [options.program, *self._mark, *([f"--max-tokens={options.max_tokens}"] if options.max_tokens else [])]
        if words and os.path.basename(words[0]) == "offcut":
            raise self._refusal("is Offcut already")
        notes = [
            f"Add {PROXY_READ_TOOL} to {self.name}'s {name}, or the model cannot read what is left out."
            for name in self._dialect.tool_lists
            if self._has(name) and PROXY_READ_TOOL not in self._settings.strings(self._field(name))
        ]
        if words:
            self._put_before([*_SHELL, _UNLESS_IT_IS_GONE + _THE_SERVER_ITSELF, *ours, "--"])
            return notes
        self._wrap_url([*_SHELL, f'{_UNLESS_IT_IS_GONE}exec python3 -I ~/{bridge} "$@"', *ours])
        return [*notes, f"The proxy cannot sign in with OAuth. If {self.name} asks for that, undo this with --remove."]

    def unwrap(self) -> None:
        if not self.is_proxied:
            return
        self._take_proxy_away()
        if self._dialect.passed_variables and not self._words():
            for name in (self._dialect.passed_variables, self._dialect.env):
                self._settings.remove(self._field(name))

    def fault(self) -> str:
        """Why the client would get no server. Nothing is started, since a repository may have named it."""
        words = self._words()
        for program in (
            words[words.index("proxy") - 1],
            *(words[words.index("--") + 1 :][:1] if "--" in words else []),
        ):
            # A client expands variables, and a server may have a PATH or a folder of its own.
            is_plain = program.isprintable() and not any(mark in program for mark in "${")
            is_ours_to_find = os.path.isabs(program) or not (
                self._has("cwd") or "PATH" in self._table(self._dialect.env)
            )
            if is_plain and is_ours_to_find and not shutil.which(program):
                return f"{program} is not there, or not on PATH"
        return "" if has_sdk() else MISSING_SDK

    def _take_proxy_away(self) -> None:
        """Variables that the user has added stay, so that setting up again keeps them."""
        if not self.is_proxied:
            return
        words = self._words()
        if "--" in words[:-1]:
            self._take_from_front(words.index("--") + 1)
        else:
            self._unwrap_url(words)

    def _refusal(self, reason: str) -> OffcutError:
        return OffcutError(f"{self._settings.path} was left alone: the server {self.name!r} {reason}")

    def _words(self) -> list[str]:
        return [*self._settings.strings(self._field("command")), *self._settings.strings(self._field("args"))]

    def _put_before(self, ours: list[str]) -> None:
        if self._dialect.has_args:
            self._settings.prepend(self._field("args"), [*ours[1:], *self._settings.strings(self._field("command"))])
            self._settings.set(self._field("command"), ours[0])
        else:
            self._settings.prepend(self._field("command"), ours)

    def _take_from_front(self, count: int) -> None:
        if self._dialect.has_args:
            self._settings.set(self._field("command"), self._words()[count])
        self._settings.remove_items(self._field("args" if self._dialect.has_args else "command"), 0, count)

    def _wrap_url(self, ours: list[str]) -> None:
        settings, dialect = self._settings, self._dialect
        kind = settings.string(self._field("type"))
        url_field = "url" if kind == "http" and not self._has(dialect.url) else dialect.url
        url = settings.string(self._field(url_field))
        if not url and not kind and self._has("url"):
            raise self._refusal('may use SSE; if it speaks Streamable HTTP, give its entry "type": "http"')
        if not url or kind not in ("", "http", "streamable-http", "remote"):
            raise self._refusal("is neither a program nor Streamable HTTP")
        if key := next((key for key in dialect.sign_in_keys if settings.get(self._field(key))), None):
            raise self._refusal(f"signs in by {key}, which the proxy cannot take over")
        # A header or the URL may hold a secret, and arguments are seen by every user of the machine.
        headers = self._table(dialect.headers)
        variables = {name: f"{_HEADER_VARIABLE}{number}" for number, name in enumerate(headers, 1)}
        given = [f"--header={name}={each}" for name, each in variables.items()]
        if dialect.passed_variables:
            self._pass_network_variables()
        self._put_before([*ours, f"--url-variable={_URL_VARIABLE}", *given])
        values = {_URL_VARIABLE: url} | {variables[name]: headers[name] for name in headers}
        self._set_table(dialect.env, self._table(dialect.env) | values)
        for name in (url_field, dialect.headers):
            settings.remove(self._field(name))
        self._set_type(is_remote=False)

    def _pass_network_variables(self) -> None:
        key = self._field(self._dialect.passed_variables)
        passed = self._settings.items(key)
        if missing := [name for name in _NETWORK_VARIABLES if name not in passed]:
            self._settings.prepend(key, missing)

    def _unwrap_url(self, words: list[str]) -> None:
        env = self._table(self._dialect.env)
        urls = [word.removeprefix("--url=") for word in words if word.startswith("--url=")]
        urls += [env.pop(_URL_VARIABLE)] if _URL_VARIABLE in env else []
        pairs = [word.removeprefix("--header=").partition("=") for word in words if word.startswith("--header=")]
        if len(urls) != 1 or any(variable not in env for _, _, variable in pairs):
            raise LeftAlone(
                self._settings.path, f"the proxy's arguments for {self.name!r} are not as set-up wrote them"
            )
        self._settings.set(self._field(self._dialect.url), urls[0])
        self._set_table(self._dialect.headers, {name: env.pop(variable) for name, _, variable in pairs})
        self._set_table(self._dialect.env, env)
        for name in ("command", "args"):
            self._settings.remove(self._field(name))
        self._set_type(is_remote=True)

    def _set_type(self, is_remote: bool) -> None:
        if self._dialect.types:
            self._settings.set(self._field("type"), self._dialect.types[is_remote])
        else:
            self._settings.remove(self._field("type"))

    def _set_table(self, name: str, table: dict[str, Any]) -> None:
        if table:
            self._settings.set(self._field(name), table)
        else:
            self._settings.remove(self._field(name))

    def _table(self, name: str) -> dict[str, Any]:
        return self._settings.table(self._field(name))

    def _has(self, name: str) -> bool:
        return self._settings.has(self._field(name))

    def _field(self, name: str) -> KeyPath:
        return (*self._key, name)


class RegisteredServers:
    """The servers of one client at one level. Writes nothing."""

    def __init__(self, lists: Iterable[ServerList]) -> None:
        self._files: dict[Path, ClientSettings] = {}
        self.entries = list(self._entries(lists))

    @staticmethod
    def with_proxies(lists: Iterable[ServerList]) -> RegisteredServers:
        """Only those in files that may have a proxy, so that no other file has to be sound."""
        return RegisteredServers(each for each in lists if "--name=" in (read_file(each.path) or ""))

    def edits(self, what: str) -> list[Edit]:
        changed = [each for each in self._files.values() if each.text != (each.original or "")]
        return [Edit(each.path, each.original, each.text, what) for each in changed]

    def _entries(self, lists: Iterable[ServerList]) -> Iterator[ServerEntry]:
        for place in lists:
            if place.path not in self._files:
                self._files[place.path] = ClientSettings(place.path, place.dialect.allows_last_commas)
            for name in self._files[place.path].table(place.key):
                yield ServerEntry(self._files[place.path], place, name)
