"""How the settings apply to secrets: who has them hidden, and by which masker.

A leaf until a masker is needed, since the launcher and the hooks check every short output.
"""

from __future__ import annotations

import os

from ...delivery._secrets.signs import may_hold_a_secret, may_hold_any_secret, may_match

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

    from ...delivery._secrets.masker import SecretMasker
    from ...delivery._stores import Store
    from .settings import Settings

_KEY_LOGBOOK = "masking-key"
_KEY_OWNER = "@user"


def masks(settings: Settings | None, for_a_model: bool) -> bool:
    """Whether secrets are hidden from such a reader."""
    chosen = settings.mask_secrets if settings else None
    return for_a_model if chosen is None else chosen


def has_a_secret(text: str, settings: Settings | None) -> bool:
    may_hold = may_hold_any_secret if settings and settings.mask_secrets else may_hold_a_secret
    patterns = settings.secret_patterns if settings else ()
    if not text or not (may_hold(text, os.environ) or any(may_match(pattern, text) for pattern in patterns)):
        return False
    try:
        return bool(masker_for(settings, os.environ, None)(text))
    except Exception:  # The ordinary path tries again, and withholds the text if that fails too.
        return True


def masker_for(settings: Settings | None, env: Mapping[str, str], store: Store | None) -> SecretMasker:
    """The masker for a call. It reads the key of its markers from `store` when it first makes one.

    Without a `store` it writes nothing, and serves only to find out whether a text has a secret.
    """
    from ...delivery._secrets.masker import SecretMasker

    key = (lambda: _marker_key(store)) if store else b""
    patterns = settings.secret_patterns if settings else ()
    return SecretMasker(key, env, patterns, only_certain=not (settings and settings.mask_secrets))


def _marker_key(store: Store) -> bytes:
    keys = store.logbook(_KEY_LOGBOOK)
    if known := keys.lines():
        return known[0].encode()
    fresh = os.urandom(16).hex()
    keys.add(_KEY_OWNER, fresh)
    # Of several processes that have just added a key, all take the first.
    return next(iter(keys.lines()), fresh).encode()
