"""A command's declared arguments, in every form that a frontend needs."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Collection, Generator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, final

from .._base.errors import CatalogError, UsageError, message, shell_advice
from .._base.quick_typing import NamedTuple
from ._introspection import Declared, declared_by
from ._parameters import Parameter, faults_of, parameter_of
from ._words import BadArguments, read_flags, values_of, words_of

if TYPE_CHECKING:
    from argparse import ArgumentParser
    from pathlib import Path


_VERB_KEY = "verb"


@final
class Form(NamedTuple):
    """One way to call a command. A command with verbs has one for each."""

    declared: Callable[..., Any]
    """A function or an attrs class, whose parameters are the arguments."""
    summary: str = ""
    skipped: Collection[str] = ()
    """The names of parameters that are no arguments."""
    parameters: Sequence[Declared] | None = None
    """What `declared_by` gives for `declared`, if that is known already."""


@final
class Arguments:
    """What a command takes. It parses words, writes them, explains them, and does the same for a tool's JSON.

    `command` makes one, so you need it only to write a frontend, or to parse words that are no command's.
    """

    def __init__(self, name: str, forms: Mapping[str, Form], default_verb: str = "") -> None:
        """`forms` are by verb; a command without verbs has one, under `""`. Raises `CatalogError`."""
        self.name = name
        self.verbs = {verb: form.summary for verb, form in forms.items()}
        """Each verb with its summary."""
        self._default_verb = default_verb
        self._parameters: dict[str, list[Parameter]] = {}
        faults: list[str] = []
        for verb, form in forms.items():
            try:
                declared = declared_by(form.declared) if form.parameters is None else form.parameters
                self._parameters[verb] = [parameter_of(each) for each in declared if each.name not in form.skipped]
            except (NameError, TypeError) as error:
                faults.append(f"command {self._title(verb)!r}: {error}")
            else:
                faults += [f"command {self._title(verb)!r}: {fault}" for fault in faults_of(self._parameters[verb])]
        self._all_parameters = [parameter for parameters in self._parameters.values() for parameter in parameters]
        self.takes_paths = any(parameter.is_a_path for parameter in self._all_parameters)
        """Whether `parse` has a use for a folder."""
        if faults := [*faults, *self._faults_among_verbs()]:
            raise CatalogError(faults)

    def parse(self, words: Sequence[str], cwd: Path | None = None) -> tuple[str, dict[str, Any]]:
        """Give the verb, and the values that are given, by their names in Python. Raises `UsageError`.

        With `cwd`, each path is joined to that folder, and the default paths are among the values too.
        """
        verb, words = "", list(words)
        if "" not in self.verbs:
            position = self._position_of_verb(words)
            verb = self._known_verb(None if position is None else words.pop(position))
        with self._as_usage_error(verb):
            values = values_of(words, self._parameters[verb], self._title(verb))
        return verb, values if cwd is None else values | _paths_from(cwd, values, self._parameters[verb])

    def structure(self, data: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
        """Do the same from a tool call's JSON, in which nothing is coerced. The `UsageError` names the field."""
        from ._tool_data import structure

        verb, data = "", dict(data)
        if "" not in self.verbs:
            verb = self._known_verb(data.pop(_VERB_KEY, None))
        try:
            return verb, structure(data, self._parameters[verb])
        except BadArguments as error:
            raise UsageError(f"{self._title(verb)}: {error}") from None

    def argv(self, verb: str, values: Mapping[str, Any], host_options: Sequence[str] = ()) -> list[str]:
        """Give the words from which `parse` gives this verb and these values again, with any words for the host."""
        if verb not in self.verbs:
            raise TypeError(f"{self.name} has no verb {verb!r}; it has {', '.join(filter(None, self.verbs)) or 'none'}")
        parameters = self._parameters[verb]
        if unknown := values.keys() - {parameter.name for parameter in parameters}:
            raise TypeError(f"{self._title(verb)} has no argument {min(unknown)!r}")
        with self._as_usage_error(verb):
            words = words_of(values, parameters, host_options)
        return [verb, *words] if verb else words

    def fields(self, verb: str, values: Mapping[str, Any]) -> dict[str, Any]:
        """Give the JSON from which `structure` gives this verb and these values again."""
        from ._tool_data import unstructure

        return ({_VERB_KEY: verb} if verb else {}) | unstructure(values, self._parameters[verb])

    def words_taken_by(self, word: str) -> int:
        """0 if `word` is none of the flags; 2 if it is one whose value is the next word; otherwise 1."""
        if not (flags := read_flags(word, self._all_parameters)):
            return 0
        return 2 if flags[-1].attached is None and not flags[-1].parameter.is_switch else 1

    def schema(self) -> dict[str, Any]:
        """A JSON Schema for `structure`. Verbs share one flat object, since model APIs refuse a `oneOf` at the top."""
        from ._tool_data import schema_of

        if "" in self.verbs:
            properties = {parameter.key: schema_of(parameter) for parameter in self._all_parameters}
            required = [parameter.key for parameter in self._all_parameters if parameter.required]
        else:
            properties = {_VERB_KEY: self._schema_of_verb()}
            required = [] if self._default_verb else [_VERB_KEY]
            for key in dict.fromkeys(parameter.key for parameter in self._all_parameters):
                schemas = [schema_of(parameter) for parameter in self._all_parameters if parameter.key == key]
                distinct = [schema for position, schema in enumerate(schemas) if schema not in schemas[:position]]
                properties[key] = distinct[0] if len(distinct) == 1 else {"anyOf": distinct}
        schema = {"type": "object", "properties": properties, "additionalProperties": False}
        return schema | {"required": required} if required else schema

    def synopsis(self, verb: str = "") -> str:
        """One line, such as `REF [--lines A-B | --tail N] [-n]`."""
        if verb in self.verbs:
            return f"{verb} {_synopsis(self._parameters[verb])}".strip()
        return f"[{'|'.join(self.verbs)} ...]" if self._default_verb else f"{'|'.join(self.verbs)} ..."

    def explanations(self, verb: str = "") -> list[tuple[str, str]]:
        """The spelling of each argument, and what it means."""
        return [(_spelling(parameter, parameter.flags), _meaning(parameter)) for parameter in self._parameters[verb]]

    def help(self) -> str:
        """An indented table of the arguments, or of each verb and those of its arguments that are new."""
        if "" in self.verbs:
            return "\n".join(_aligned(self.explanations(), "  "))
        lines: list[str] = []
        explained: set[tuple[str, str]] = set()
        for verb, summary in self.verbs.items():
            new = [row for row in self.explanations(verb) if row not in explained]
            explained.update(new)
            lines += [f"  {self.synopsis(verb)}", f"    {summary}", *_aligned(new, "      ")]
        return "\n".join(filter(str.strip, lines))

    def add_to(self, parser: ArgumentParser, verb: str = "") -> None:
        """Describe the arguments to an argparse parser, for tools that read one. A flag that it has already stays."""
        from argparse import ArgumentError  # Not at the top: only shell completion needs argparse.

        for parameter in self._parameters[verb]:
            settings: dict[str, Any] = {"help": parameter.mark.help.replace("%", "%%")}
            if parameter.is_switch:
                settings["action"] = "store_true"
            else:
                settings |= {"metavar": parameter.metavar, "choices": list(parameter.choices) or None}
                settings["type"] = parameter.item_type if parameter.is_a_path else str
            if not parameter.flags:
                parser.add_argument(parameter.key, nargs=_nargs(parameter), **settings)
                continue
            if parameter.container:
                settings["action"] = "append"
            with contextlib.suppress(ArgumentError):
                parser.add_argument(*parameter.flags, **settings)

    def _title(self, verb: str) -> str:
        return f"{self.name} {verb}".strip()

    @contextlib.contextmanager
    def _as_usage_error(self, verb: str) -> Generator[None]:
        try:
            yield
        except BadArguments as error:
            title, way_out = self._title(verb), " ".join(filter(None, ("offcut", self.name, "--help")))
            fault = f"{title}: {error}" if title else str(error)
            raise UsageError(message(fault, shell_advice(f"; see `{way_out}`"))) from None

    def _position_of_verb(self, words: Sequence[str]) -> int | None:
        position = 0
        while position < len(words) and (taken := self.words_taken_by(words[position])):
            position += taken
        return position if position < len(words) else None

    def _known_verb(self, given: object) -> str:
        verb = self._default_verb if given is None else given
        if not isinstance(verb, str) or verb not in self.verbs:
            fault = "a verb is required" if given is None else f"{given!r:.40} is no verb"
            raise UsageError(f"{self.name}: {fault}; use one of {', '.join(self.verbs)}")
        return verb

    def _schema_of_verb(self) -> dict[str, Any]:
        lines: list[str] = []
        for verb, parameters in self._parameters.items():
            keys = ", ".join(parameter.key if parameter.required else f"{parameter.key}?" for parameter in parameters)
            lines.append(f"{verb}({keys}): {self.verbs[verb]}")
        return {"type": "string", "enum": list(self.verbs), "description": "\n".join(lines)}

    def _faults_among_verbs(self) -> list[str]:
        if "" in self.verbs:
            return []
        faults: list[str] = []
        if self._default_verb and self._default_verb not in self.verbs:
            faults.append(f"its default verb {self._default_verb!r} is none of its verbs")
        if any(parameter.key == _VERB_KEY for parameter in self._all_parameters):
            faults.append(f"an argument is named {_VERB_KEY}, as a tool call names the verb itself; rename it")
        switches = {flag for parameter in self._all_parameters if parameter.is_switch for flag in parameter.flags}
        valued = {flag for parameter in self._all_parameters if not parameter.is_switch for flag in parameter.flags}
        faults += [f"{flag} takes a value after one verb and none after another" for flag in sorted(switches & valued)]
        return [f"command {self.name!r}: {fault}" for fault in faults]


def _paths_from(cwd: Path, values: Mapping[str, Any], parameters: Sequence[Parameter]) -> dict[str, Any]:
    """Join each path to the caller's folder, which need not be this process's."""
    paths: dict[str, Any] = {}
    for parameter in parameters:
        value = values.get(parameter.name, parameter.default)
        if parameter.is_a_path and value is not None:
            paths[parameter.name] = (
                parameter.container(cwd / each for each in value) if parameter.container else cwd / value
            )
    return paths


def _synopsis(parameters: Sequence[Parameter]) -> str:
    groups: dict[object, list[Parameter]] = {}
    for parameter in sorted(parameters, key=lambda parameter: (parameter.after_dashes, bool(parameter.flags))):
        groups.setdefault(parameter.group or parameter, []).append(parameter)
    parts: list[str] = []
    for group in groups.values():
        either = " | ".join(_spelling(parameter, parameter.flags[:1]) for parameter in group)
        part = either if group[0].required else f"[{either}]"
        parts.append(f"{part}..." if group[0].flags and group[0].container else part)
    return " ".join(parts)


def _aligned(rows: Sequence[tuple[str, str]], indent: str) -> list[str]:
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


def _nargs(parameter: Parameter) -> Any:
    if parameter.container or parameter.joins_words:
        return "+" if parameter.required else "*"
    return None if parameter.required else "?"
