"""Our hook in Codex's `hooks.json`, which refuses a patch or a command that holds a marker.

Codex runs a hook only once its `config.toml` has the hook's hash, under a key that has the hook's place in its list.
So ours goes last, where it moves none of the user's.
"""

from __future__ import annotations

import hashlib
import json
from pathlib import Path

from .edits import Edit
from .hooks import HookList, scripts_of
from .settings import ClientSettings, KeyPath

_GUARD = HookList(("hooks", "PreToolUse"), "^(apply_patch|Bash|mcp__.*)$", is_before=True)

_WHAT = "the hook that refuses a marker"
_USUAL_TIMEOUT = 600


class HooksFile:
    """The one beside these settings. Writes nothing. Raises `OffcutError`."""

    def __init__(self, settings: Path) -> None:
        self._hooks = ClientSettings(settings.with_name("hooks.json"))

    @property
    def scripts(self) -> str:
        """The folder of our scripts that it leads to, if it does."""
        return _GUARD.scripts_named(self._hooks)

    def adding(self, scripts: str) -> Edit:
        hooks = self._hooks
        if hooks.original is None:
            return Edit(hooks.path, None, _ours_alone(scripts), _WHAT)
        if not self.scripts:
            hooks.append(_GUARD.key, _GUARD.entry(scripts))
        return Edit(hooks.path, hooks.original, hooks.text, _WHAT)

    def removing(self) -> Edit:
        hooks = self._hooks
        if hooks.original == _ours_alone(self.scripts):
            return Edit(hooks.path, hooks.original, None, _WHAT)
        if all(scripts_of(hooks.items(_GUARD.key)[self._place])):
            hooks.remove_items(_GUARD.key, self._place, 1)
        if hooks.get(_GUARD.key[:1]) == {}:
            hooks.remove(_GUARD.key[:1])
        return Edit(hooks.path, hooks.original, hooks.text, _WHAT)

    def trust(self, scripts: str) -> dict[KeyPath, str]:
        """The key of the user's settings that lets our hook run, with its value."""
        entry = _GUARD.entry(scripts)
        handlers = [handler | {"async": False, "timeout": _USUAL_TIMEOUT} for handler in entry["hooks"]]
        identity = json.dumps(
            entry | {"event_name": "pre_tool_use", "hooks": handlers}, sort_keys=True, separators=(",", ":")
        )
        key = ("hooks", "state", f"{self._hooks.path}:pre_tool_use:{self._place}:0", "trusted_hash")
        return {key: f"sha256:{hashlib.sha256(identity.encode()).hexdigest()}"}

    @property
    def _place(self) -> int:
        """Where ours is, or is going to be."""
        entries = self._hooks.items(_GUARD.key)
        return next((place for place, entry in enumerate(entries) if any(scripts_of(entry))), len(entries))


def _ours_alone(scripts: str) -> str:
    return json.dumps({"hooks": {_GUARD.key[1]: [_GUARD.entry(scripts)]}}, indent=2) + "\n"
