"""Reading the settings from the user's file, the project's file and the environment. The rules:

1. A later source prevails. The project's rules come before the user's, since the first that matches applies.
2. What is at fault is named and left out, and all the rest counts.
3. A project's file comes from whoever wrote the repository. It may set budgets within the user's, choose views, and
   add to masking. One that another user owns is not read.
4. If it is not clear whether full masking was asked for, it is on.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from ..._base.constants import MOST_TOKENS_FOR_A_PROJECT
from ..._base.quick_typing import NamedTuple
from .._surroundings import TRIAL_VARIABLE, is_another_users, projects_file, text_of_own_file, users_file
from .table import SETTINGS, Severity, checked_rule, checked_rules, checked_setting, variable_for

_SEEMS_TO_ASK_FOR_MASKING = r"(?im)^[^#\n]*mask.?secret\w*+(?!\W*false)"
"""The key, however it is spelled, outside a comment and with any value but `false`."""
_CANNOT_LIFT = "a project's file cannot lift your budget"
_FOR_A_PROJECT = "a project's file may only set budgets and views, and add to masking"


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

    def _read_projects_file(self) -> None:
        path, users_origin = self.projects_file, self.origins.get("max_tokens")
        if is_another_users(path):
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
            text = text_of_own_file(path)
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
