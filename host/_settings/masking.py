"""The masker for a call, with what the store keeps for it: the key of the markers, and the secrets seen so far."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING

from ...delivery import SecretMasker
from .settings import Settings

if TYPE_CHECKING:
    from ...delivery import Store

_KEY, _FINGERPRINTS = "masking-key", "masking-fingerprints"
_OWNER = "@user"
_MOST_REMEMBERED = 400


def masker_for(settings: Settings, env: Mapping[str, str], store: Store, *, reads_the_store: bool) -> SecretMasker:
    """It notes the secrets of `env`, since what this call stores may be read by a process that lacks them.

    Only such a reader recalls them. Otherwise a password such as `webshop`, used once, would mask that word for good.
    """
    key, fingerprints = _key_of(store), store.logbook(_FINGERPRINTS)
    remembered = fingerprints.lines()[-_MOST_REMEMBERED:]
    masker = SecretMasker(key.encode(), env, settings.secret_patterns, remembered if reads_the_store else ())
    for line in masker.fingerprints:
        if line not in remembered:
            fingerprints.add(_OWNER, line)
    return masker


def _key_of(store: Store) -> str:
    keys = store.logbook(_KEY)
    if known := keys.lines():
        return known[0]
    fresh = os.urandom(16).hex()
    keys.add(_OWNER, fresh)
    # Of several processes that have just added a key, all take the first.
    return next(iter(keys.lines()), fresh)


class SecretSearch:
    """For the launcher and the hooks, which pass on what has no secret. It writes nothing."""

    def __init__(self, settings: Settings) -> None:
        self._masker = SecretMasker(b"", os.environ, settings.secret_patterns)

    def may_find(self, text: str) -> bool:
        try:
            return bool(text and self._masker(text))
        except Exception:  # The ordinary path tries again, and withholds the text if that fails too.
            return True
