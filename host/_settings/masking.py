"""The masker for a call, with the key of its markers, which the store keeps."""

from __future__ import annotations

import functools
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING

from ...delivery._secrets.masker import SecretMasker

if TYPE_CHECKING:
    from ...delivery._stores import Store
    from .settings import Settings

_KEY = "masking-key"
_OWNER = "@user"


def masker_for(settings: Settings | None, env: Mapping[str, str], store: Store | None) -> SecretMasker:
    """Without a `store` it writes nothing, and serves only to find out whether a text has a secret."""
    key = functools.partial(_key_of, store) if store else b""
    patterns = settings.secret_patterns if settings else ()
    return SecretMasker(key, env, patterns, only_certain=not (settings and settings.mask_secrets))


def _key_of(store: Store) -> bytes:
    keys = store.logbook(_KEY)
    if known := keys.lines():
        return known[0].encode()
    fresh = os.urandom(16).hex()
    keys.add(_OWNER, fresh)
    # Of several processes that have just added a key, all take the first.
    return next(iter(keys.lines()), fresh).encode()
