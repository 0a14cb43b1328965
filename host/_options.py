"""The options that belong to the host, whichever command they come with."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ..scopes import UsageError

_MAX_TIMEOUT = 30 * 86400
_SWITCHES = ("--json", "--raw", "--help")
_VALUED = ("--max-tokens", "--timeout", "--runtime")


class HostOptions(NamedTuple):
    max_tokens: int | None = None
    timeout: float | None = None
    runtime: str | None = None
    json: bool = False
    raw: bool = False
    help: bool = False


def take_options(
    args: Sequence[str], options: HostOptions | None = None, *, leading: bool = False
) -> tuple[HostOptions, list[str]]:
    """Take the host's options from before `--` or, with `leading`, from before the first other word."""
    options = options or HostOptions()
    rest: list[str] = []
    words = iter(args)
    for word in words:
        name, equals, value = word.partition("=")
        if word in _SWITCHES or (word == "-h" and not rest):
            options = options._replace(**{"help" if word == "-h" else word[2:]: True})  # pyright: ignore[reportArgumentType]
        elif name in _VALUED:
            options = _with_value(options, name, value if equals else next(words, ""))
        else:
            rest.append(word)
            if leading or word == "--":
                rest += words
    return options, rest


def _with_value(options: HostOptions, name: str, value: str) -> HostOptions:
    if name == "--runtime" and value:
        return options._replace(runtime=value)
    try:
        if name == "--max-tokens":
            return options._replace(max_tokens=int(value))
        if 0 < float(value) <= _MAX_TIMEOUT:
            return options._replace(timeout=float(value))
    except ValueError:
        pass
    wanted = {"--max-tokens": "a whole number", "--timeout": f"seconds, above 0 and up to {_MAX_TIMEOUT}"}
    raise UsageError(f"{name} takes {wanted.get(name, 'a name, such as sandbox')}, not {value[:40]!r}")
