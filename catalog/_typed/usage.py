"""Arguments as a person reads of them, in `--help` and in the docs."""

from __future__ import annotations

from collections.abc import Sequence

from .parameter import Parameter


def synopsis(parameters: Sequence[Parameter]) -> str:
    """Such as `REF [--lines A-B | --tail N] [-n]`."""
    groups: dict[object, list[Parameter]] = {}
    for parameter in sorted(parameters, key=lambda parameter: (parameter.after_dashes, bool(parameter.flags))):
        groups.setdefault(parameter.group or parameter, []).append(parameter)
    parts: list[str] = []
    for group in groups.values():
        either = " | ".join(_spelling(parameter, parameter.flags[:1]) for parameter in group)
        part = either if group[0].required else f"[{either}]"
        parts.append(f"{part}..." if group[0].flags and group[0].container else part)
    return " ".join(parts)


def explanations(parameters: Sequence[Parameter]) -> list[tuple[str, str]]:
    """Each argument's spelling, and what it means."""
    return [(_spelling(parameter, parameter.flags), _meaning(parameter)) for parameter in parameters]


def table(rows: Sequence[tuple[str, str]], indent: str) -> list[str]:
    explained = [(spelling, meaning) for spelling, meaning in rows if meaning]
    width = max((len(spelling) for spelling, _ in explained), default=0)
    return [f"{indent}{spelling:<{width}}   {meaning}" for spelling, meaning in explained]


def _spelling(parameter: Parameter, flags: Sequence[str]) -> str:
    if flags:
        return ", ".join(flags) if parameter.is_switch else f"{', '.join(flags)} {parameter.metavar}"
    words = f"{parameter.metavar}..." if parameter.container else parameter.metavar
    return f"-- {words}" if parameter.after_dashes else words


def _meaning(parameter: Parameter) -> str:
    meaning = parameter.mark.help
    if parameter.is_switch:
        return f"Turn off: {meaning}" if parameter.default and meaning else meaning
    if parameter.default in (None, "") or (parameter.container and not parameter.default):
        return meaning
    return f"{meaning} (default {' '.join(parameter.words_of(parameter.default))})".strip()
