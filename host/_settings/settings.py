"""The settings as a value. A leaf."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence

from ..._base.constants import CLIENTS_LIMIT
from ..._base.errors import UsageError
from ..._base.quick_typing import NamedTuple, final

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Literal

    from .reader import SettingsReader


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
        import warnings

        from .reader import SettingsReader

        reader = SettingsReader(cwd, os.environ if env is None else env)
        if faults := [fault.text for fault in reader.faults if fault.severity == "refuse"]:
            raise UsageError("; ".join(faults))
        for fault in reader.faults:
            warnings.warn(fault.text, stacklevel=2)
        return settings_of(reader)


def settings_of(reader: SettingsReader) -> Settings:
    rules = [(Rule(**fields), path) for fields, path in reader.rules]
    users_own = Settings(reader.users_tokens, rules=tuple(rule for rule, path in rules if path == reader.users_file))
    return Settings(
        **reader.values, rules=tuple(rule for rule, _ in rules), users_own=users_own if reader.projects_file else None
    )


def validated(settings: Settings | None) -> Settings:
    """Check settings that a program has made, and return them as they are used. Raises `UsageError`."""
    from .table import checked_rule, checked_setting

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
