"""A quick look at whether a text could hold what is masked by default.

A leaf: the launcher looks at every short output, and importing `re` would take longer than most commands do.
"""

from __future__ import annotations

from .formats import MARKED, PREFIXED
from .spellings import spellings_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

TELLING_PARTS = (
    "pass",
    "pw",
    "secret",
    "token",
    "key",
    "auth",
    "credential",
    "cookie",
    "sig",
    "psk",
    "salt",
    "sess",
    "dockerc",
)
"""Every secret name has one of these in it, in some letter case."""

HIDING = ("\x1b", "1b[", "1B[", "033[", "\0", "'\"'\"'", "'\\''")
"""What may stand inside a secret, and keep a plain search from finding it."""
_OF_PRIVATE_KEYS = ("PRIVATE", "SECRET", "Private-Lines:")
_FOLDERS = ("PWD", "OLDPWD")
_SHORTEST_TOKEN = 14
_WIDTH_OF_A_KEY = 64


def may_hold_a_secret(text: str, env: Mapping[str, str]) -> bool:
    """False only if a `SecretMasker` with this `env`, with `only_certain` and with no patterns would find nothing."""
    if any(map(text.__contains__, (*HIDING, *_OF_PRIVATE_KEYS))) or _may_hold_a_login(text):
        return True
    words = [word for word in text.split() if len(word) >= _SHORTEST_TOKEN]
    if any(len(word) >= _WIDTH_OF_A_KEY or has_a_telling_part(word.rpartition("=")[0]) for word in words):
        return True
    signs = (*(prefix for _, prefixes, _ in PREFIXED for prefix in prefixes.split()), *(mark for _, mark, _ in MARKED))
    if words and any(map(" ".join(words).__contains__, signs)):
        return True
    if any(map(_may_hold_a_login, env.values())):
        return True
    values = (value.strip() for name, value in env.items() if has_a_telling_part(name) and name not in _FOLDERS)
    return any(spelling in text for value in values for spelling, _ in spellings_of(value))


def has_a_telling_part(name: str) -> bool:
    return any(map(name.lower().__contains__, TELLING_PARTS))


def _may_hold_a_login(text: str) -> bool:
    return "@tcp(" in text or (("://" in text or ":\\/" in text) and ("@" in text or "assword=" in text))
