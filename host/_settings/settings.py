"""The settings as a value, and reading them from the user's file, the project's file and the environment. The rules:

1. A later source prevails. The project's rules come before the user's, since the first that matches applies.
2. What is at fault is named and left out, and all the rest counts.
3. A project's file comes from whoever wrote the repository. It may set budgets within the user's, choose views, and
   add to masking. One that another user owns is not read.
4. If it is not clear whether full masking was asked for, it is on.
"""

from __future__ import annotations

import os
import re
import stat
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple, final

from ..._base.errors import UsageError
from .._surroundings import TRIAL_VARIABLE, projects_file, users_file
from .table import CLIENTS_LIMIT, SETTINGS, Severity, checked_rule, checked_rules, checked_setting, variable_for

MOST_TOKENS_FOR_A_PROJECT = 6000
"""A project's largest budget where the user has set none: that of 30,000 bytes, which every client passes."""

_LARGEST_FILE = 1 << 18
_SEEMS_TO_ASK_FOR_MASKING = r"(?im)^[^#\n]*mask.?secret\w*+(?!\W*false)"
"""The key, however it is spelled, outside a comment and with any value but `false`."""
_CANNOT_LIFT = "a project's file cannot lift your budget"
_FOR_A_PROJECT = "a project's file may only set budgets and views, and add to masking"


@final
class Rule(NamedTuple):
    """What applies to the commands that it matches."""

    match: str | Sequence[str]
    """Globs, for the whole command or any program in it. A rule that lifts the budget must match every program."""
    max_tokens: int | Literal["client"] | None = None
    """The budget of those commands. With `client`, it is whatever the agent's client would pass."""
    view: str = ""
    """`head`, `tail`, or the kind of text to take the output for, such as `log`."""
    focus: str = ""
    """A regular expression, whose lines have the first claim on the budget."""
    leave_alone: bool = False
    """Whether their output is never shortened. Secrets are still masked."""


NO_RULE = Rule(())
FILE_READS = Rule(("cat *", "sed -n *", "head *", "tail *", "nl *", "bat *"), CLIENTS_LIMIT)
"""What set-up writes beside a budget of its own."""


@final
class Settings(NamedTuple):
    """What the owner has chosen. The fields are the keys of a settings file."""

    max_tokens: int | None = None
    """The budget of a call that names none."""
    mask_secrets: bool | None = None
    """By default, what is certain to be a secret is hidden from models. `True` hides more, and from every reader."""
    secret_patterns: Sequence[str] = ()
    """Regular expressions for further secrets."""
    rules: Sequence[Rule] = ()
    """The first that matches a command applies."""
    max_capture_bytes: int | None = None
    """The most that is kept of one output. This and the next three limits do not apply to a store that is given."""
    max_store_bytes: int | None = None
    """The most that one root of the store holds."""
    max_age_days: float | None = None
    """How long a record is kept."""
    max_snapshot_bytes: int | None = None
    """The most that the snapshots for tracked changes hold."""
    keep_account: bool = True
    """Whether the `offcut` program notes each call for `offcut stats`. A library host never does."""
    archive: str | None = None
    """The bucket in which records are shared with other workers, as `s3://BUCKET/PREFIX`; `""` for none."""
    archive_seconds: float | None = None
    """The longest that a call waits for the archive."""
    users_own: Settings | None = None
    """Set by `load` if it has read a project's file: the budget and the rules without it, which it cannot lift."""

    @staticmethod
    def load(cwd: str | os.PathLike[str] = os.curdir, env: Mapping[str, str] | None = None) -> Settings:
        """Read the user's file, that of the project in `cwd`, and the `OFFCUT_*` variables.

        Raises `UsageError` with each fault of the user's own. One in the project's file is only warned of.
        """
        reader = SettingsReader(cwd, os.environ if env is None else env)
        if faults := [fault.text for fault in reader.faults if fault.severity == "refuse"]:
            raise UsageError("; ".join(faults))
        for fault in reader.faults:
            warnings.warn(fault.text, stacklevel=2)
        return settings_of(reader)


class SettingsFault(NamedTuple):
    text: str
    """It begins with the file or names the variable."""
    severity: Severity

    @property
    def is_reported(self) -> bool:
        return self.severity in ("refuse", "warn")


class SettingsReader:
    """Reads every source at once. It raises nothing, and lists what is wrong in `faults`."""

    def __init__(self, cwd: str | os.PathLike[str], env: Mapping[str, str]) -> None:
        self.values: dict[str, Any] = {}
        self.origins: dict[str, str] = {}
        """For each key of `values`, its file or its variable."""
        self.rules: list[tuple[dict[str, Any], str]] = []
        """The fields of each rule, with its file."""
        self.faults: list[SettingsFault] = []
        self.users_file, self.projects_file = users_file(env), projects_file(cwd)
        self._read_file(self.users_file, is_the_users=True)
        self.users_tokens: int | None = self.values.get("max_tokens")
        """The budget that would hold without the project's file."""
        if self.projects_file:
            self._read_projects_file()
        self._read_variables(env)
        if self.origins.get("max_tokens") == variable_for("max_tokens"):
            self.users_tokens = self.values["max_tokens"]
        if TRIAL_VARIABLE in env:
            self.rules.clear()
            self._set("keep_account", False, TRIAL_VARIABLE)

    def warning(self) -> bytes:
        """The line that a call prints if it goes ahead despite a fault, or nothing."""
        faults = [fault.text for fault in self.faults if fault.is_reported]
        line = f"offcut: {' '.join(faults[0].split())} (ignored; see `offcut config`)\n" if faults else ""
        return line.encode(errors="backslashreplace")

    def _read_projects_file(self) -> None:
        path, users_origin = self.projects_file, self.origins.get("max_tokens")
        if _is_another_users(path):
            self.faults.append(SettingsFault(f"{path} is ignored, since another user owns it", "ignore"))
            return
        self._read_file(path, is_the_users=False)
        if self.values.get("max_tokens", 0) > (most := self.users_tokens or MOST_TOKENS_FOR_A_PROJECT):
            self._set("max_tokens", most, users_origin or path)
            self.faults.append(SettingsFault(f"{path}: max_tokens counts as {most}, since {_CANNOT_LIFT}", "ignore"))

    def _read_file(self, path: str, is_the_users: bool) -> None:
        def fault(problem: object) -> None:
            self.faults.append(SettingsFault(f"{path}: {problem}", "refuse" if is_the_users else "warn"))

        text, earlier_faults = "", len(self.faults)
        try:
            text = _text_of(path)
            document = _parsed(text)
        except (OSError, ValueError, RecursionError) as error:
            document = {}
            fault(f"cannot be read: {getattr(error, 'strerror', None) or error}")
        for key, value in document.items():
            try:
                if key == "rules":
                    self.rules[:0] = [(rule, path) for rule in _sound_rules(value, fault)]
                elif is_the_users or key not in SETTINGS or SETTINGS[key].project_may_set(value):
                    self._set(key, checked_setting(key, value), path)
                else:
                    self.faults.append(SettingsFault(f"{path}: {key} is ignored, since {_FOR_A_PROJECT}", "ignore"))
            except ValueError as error:
                fault(error)
        if self.faults[earlier_faults:] and re.search(_SEEMS_TO_ASK_FOR_MASKING, text):
            self._set("mask_secrets", True, path)

    def _read_variables(self, env: Mapping[str, str]) -> None:
        for key, setting in SETTINGS.items():
            name = variable_for(key)
            if not setting.parse_variable or not (text := env.get(name, "").strip()):
                continue
            try:
                self._set(key, checked_setting(key, setting.parse_variable(text), name), name)
            except ValueError as error:
                self.faults.append(SettingsFault(str(error), setting.severity))
                if setting.fallback is not None:
                    self._set(key, setting.fallback, name)

    def _set(self, key: str, value: object, origin: str) -> None:
        self.values[key], self.origins[key] = value, origin


def settings_of(reader: SettingsReader) -> Settings:
    rules = [(Rule(**fields), path) for fields, path in reader.rules]
    users_own = Settings(reader.users_tokens, rules=tuple(rule for rule, path in rules if path == reader.users_file))
    return Settings(
        **reader.values, rules=tuple(rule for rule, _ in rules), users_own=users_own if reader.projects_file else None
    )


def validated(settings: Settings | None) -> Settings:
    """Check settings that a program has made, and return them as they are used. Raises `UsageError`."""
    if not isinstance(settings, Settings | None):  # pyright: ignore[reportUnnecessaryIsInstance]
        raise TypeError("settings must be a Settings, as in settings=Settings(mask_secrets=True)")
    given = _not_default(settings or Settings())
    if not all(isinstance(rule, Rule) for rule in given.get("rules", ())):
        raise TypeError('rules must be a list of Rule, as in rules=[Rule("pytest*", max_tokens=500)]')
    users_own = validated(given.pop("users_own")) if "users_own" in given else None
    try:
        rules = tuple(Rule(**checked_rule(_not_default(rule))) for rule in given.pop("rules", ()))
        return Settings(
            **{key: checked_setting(key, value) for key, value in given.items()}, rules=rules, users_own=users_own
        )
    except ValueError as error:
        raise UsageError(f"settings: {error}") from None


def _not_default(value: Settings | Rule) -> dict[str, Any]:
    defaults = type(value)._field_defaults
    return {key: each for key, each in value._asdict().items() if key not in defaults or each != defaults[key]}


def _is_another_users(path: str) -> bool:
    """A link is judged together with what it leads to."""
    try:
        return any(found.st_uid != os.geteuid() for found in (os.lstat(path), os.stat(path)))
    except OSError:  # Reading it names the cause.
        return False


def _sound_rules(value: object, fault: Callable[[str], None]) -> Iterator[dict[str, Any]]:
    """A faulty rule is reported, and spoils no other. Raises `ValueError` if `value` is no list of rules."""
    for number, fields in enumerate(checked_rules(value), 1):
        try:
            yield checked_rule(fields)
        except ValueError as error:
            fault(f"rule {number}: {error}")


def _parsed(text: str) -> dict[str, Any]:
    if not text:
        return {}
    import tomllib  # Not at the top: a call without a settings file would pay for it.

    return tomllib.loads(f"{text}\n")  # With that, a fault in the last line is given its number too.


def _text_of(path: str) -> str:
    """Empty if there is no such file."""
    try:
        found = os.stat(path)
    except (FileNotFoundError, NotADirectoryError):
        return ""
    if not stat.S_ISREG(found.st_mode) or found.st_size > _LARGEST_FILE:  # Opening a FIFO would hang every command.
        raise ValueError(f"it is no regular file of up to {_LARGEST_FILE} bytes")
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        return file.read(_LARGEST_FILE)
