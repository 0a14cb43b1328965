"""`offcut config`: each setting in force, and where it comes from."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence
from typing import Any

from ...delivery import Budget, Limits, Output, escape_controls
from .._settings.reading import SettingsReader

_DEFAULTS: Mapping[str, object] = {
    "max_tokens": Budget().tokens,
    "mask_secrets": None,
    "secret_patterns": (),
    "keep_account": True,
    "max_capture_bytes": Limits().capture_bytes,
    "max_store_bytes": Limits().root_bytes,
    "max_age_days": Limits().max_age_days,
    "max_snapshot_bytes": 1 << 30,
    "archive": "",
    "archive_seconds": 10,
}
_WIDEST_ALIGNED = 40


def describe_settings(flag: int | None) -> Output:
    """The text is a settings file. `flag` is the value of `--max-tokens`."""
    reader = SettingsReader(os.curdir, os.environ)
    values, origins = {**_DEFAULTS, **reader.values}, dict.fromkeys(_DEFAULTS, "default") | reader.origins
    if flag is not None:
        values["max_tokens"], origins["max_tokens"] = Budget(flag).tokens, "--max-tokens"
    files = [
        f"# The user's file: {reader.users_file}{'' if os.path.exists(reader.users_file) else ' (not there)'}",
        f"# The project's file: {reader.projects_file or '.offcut.toml (not there)'}",
    ]
    rows = [(_line_for(key, value), origins[key]) for key, value in values.items()]
    for fields, path in reader.rules:
        rows += [("", ""), ("[[rules]]", path), *((f"{key} = {_spelled(value)}", "") for key, value in fields.items())]
    data = {
        "settings": {key: {"value": value, "source": origins[key]} for key, value in values.items()},
        "rules": [fields | {"source": path} for fields, path in reader.rules],
        "faults": [fault.text for fault in reader.faults],
    }
    faults = "".join(f"offcut: {' '.join(fault.text.split())}\n" for fault in reader.faults)
    is_sound = all(fault.gravity == "ignore" for fault in reader.faults)
    return Output(
        escape_controls("".join(f"{line}\n" for line in (*files, *_aligned(rows)))),
        escape_controls(faults),
        *((0, "") if is_sound else (2, "usage")),
        data=json.loads(json.dumps(data, ensure_ascii=False).encode(errors="replace")),
    )


def _line_for(key: str, value: object) -> str:
    return f"# {key} is not set" if value is None else f"{key} = {_spelled(value)}"  # TOML has no value for that.


def _spelled(value: Any) -> str:
    """JSON spells these as TOML does."""
    return json.dumps(int(value) if isinstance(value, float) and value.is_integer() else value, ensure_ascii=False)


def _aligned(rows: Sequence[tuple[str, str]]) -> list[str]:
    width = min(_WIDEST_ALIGNED, max(len(text) for text, origin in rows if origin))
    return [f"{text:<{width}}  # {origin}" if origin else text for text, origin in rows]
